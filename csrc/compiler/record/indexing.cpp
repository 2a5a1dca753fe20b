#include "csrc/compiler/record/indexing.h"

#include <ATen/core/List.h>
#include <ATen/ops/arange.h>

#include <algorithm>
#include <map>
#include <numeric>

// Where elements go is found by running the operator itself on their numbers, so that one rule
// serves all of these operators, with every corner of their indexing.

namespace bayesgpu::compiler {
namespace {

// The places of the arguments whose elements an operator moves.
const std::map<std::string_view, std::vector<int>>& moved_arguments() {
  // clang-format off
  static const std::map<std::string_view, std::vector<int>> table = {
      {"index", {0}}, {"index_select", {0}}, {"gather", {0}}, {"take", {0}}, {"embedding", {0}},
      {"masked_select", {0}}, {"flip", {0}}, {"roll", {0}}, {"repeat", {0}}, {"tril", {0}},
      {"triu", {0}}, {"diag_embed", {0}}, {"constant_pad_nd", {0}}, {"cat", {0}}, {"stack", {0}},
      {"block_diag", {0}}, {"select_backward", {0}}, {"slice_backward", {0}},
      {"diagonal_backward", {0}}, {"select_scatter", {0, 1}}, {"slice_scatter", {0, 1}},
      {"diagonal_scatter", {0, 1}}, {"masked_scatter", {0, 2}}, {"index_put", {0, 2}},
      {"_index_put_impl", {0, 2}}, {"index_copy", {0, 3}}, {"scatter", {0, 3}}};
  // clang-format on
  return table;
}

at::Tensor numbered(at::IntArrayRef shape, int64_t first) {
  const int64_t end = first + element_count(shape.vec());
  require_addressable(end);
  return at::arange(first, end, at::kLong).view(shape);
}

std::vector<int32_t> entries(const at::Tensor& numbers) {
  const at::Tensor flat = numbers.to(at::kInt).contiguous();
  return {flat.const_data_ptr<int32_t>(), flat.const_data_ptr<int32_t>() + flat.numel()};
}

NodeId lower_move(AtenCall call, const std::vector<int>& moved, Memory& memory, Graph& graph) {
  // Numbers start at 1, since operators pad with 0.
  std::vector<int64_t> firsts = {1};
  std::vector<Transfer> transfers;
  for (const int place : moved) {
    replace_all_tensors(call.arguments[place], [&](const at::Tensor& tensor) {
      transfers.push_back({memory.read(tensor)});
      firsts.push_back(firsts.back() + tensor.numel());
      return numbered(tensor.sizes(), firsts.back() - tensor.numel());
    });
  }
  const at::Tensor result = call.run().front();
  const Shape shape = result.sizes().vec();
  const std::vector<int32_t> numbers = entries(result);
  for (int32_t i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] == 0) continue;
    const auto source = std::ranges::upper_bound(firsts, numbers[i]) - firsts.begin() - 1;
    transfers[source].from.push_back(numbers[i] - firsts[source]);
    transfers[source].to.push_back(i);
  }

  NodeId base = graph.uniform(0, shape);
  std::vector<Piece> pieces;
  for (const Transfer& transfer : transfers) {
    if (transfer.to.size() == numbers.size()) {
      return graph.read(transfer.source, IndexMap::fit(shape, transfer.from, graph.tables()));
    }
    const bool overwritten = moved.size() == 2 && &transfer == &transfers.front();
    if (overwritten) {
      base = transfer.source;
    } else if (!transfer.to.empty()) {
      pieces.push_back(graph.piece_of(transfer));
    }
  }
  return graph.place(base, std::move(pieces));
}

// Each adding operator is the transpose of a reading one, which tells where its values go.
std::optional<NodeId> lower_accumulation(const AtenCall& call, Memory& memory, Graph& graph) {
  const auto& arguments = call.arguments;
  const bool puts = call.name() == "index_put" || call.name() == "_index_put_impl";
  const at::Tensor& self = arguments[0].toTensor();
  const at::Tensor slots = numbered(self.sizes(), 0);
  at::Tensor values = arguments[puts ? 2 : 3].toTensor();
  at::Tensor targets;
  if (puts) {
    targets = slots.index(arguments[1].toOptionalTensorList());
    values = values.expand_as(targets);
  } else if (call.name() == "index_add") {
    targets = slots.index_select(arguments[1].toInt(), arguments[2].toTensor());
    if (arguments[4].toScalar().toDouble() != 1) return std::nullopt;
  } else {
    targets = slots.gather(arguments[1].toInt(), arguments[2].toTensor());
  }
  if (values.sizes() != targets.sizes()) return std::nullopt;
  const IndexMap map = IndexMap::fit(targets.sizes().vec(), entries(targets), graph.tables());
  return graph.map(
      Op::kAdd, {memory.read(self), graph.scatter(memory.read(values), map, self.sizes().vec())});
}

}  // namespace

std::optional<NodeId> lower_indexing(const AtenCall& call, Memory& memory, Graph& graph) {
  const std::string_view name = call.name();
  const auto& arguments = call.arguments;
  const auto rule = moved_arguments().find(name);
  const bool puts = name == "index_put" || name == "_index_put_impl";
  const bool adds = name == "index_add" || name == "scatter_add" || (puts && arguments[3].toBool());
  if (rule == moved_arguments().end() && !adds) return std::nullopt;
  if (name == "constant_pad_nd" && arguments[2].toScalar().toDouble() != 0) return std::nullopt;
  if (name == "scatter" && (arguments.size() != 4 || !arguments[3].isTensor())) return std::nullopt;

  const std::vector<int> moved = adds && !puts ? std::vector{0, 3} : rule->second;
  for (int place = 0; place < std::ssize(arguments); ++place) {
    if (std::ranges::count(moved, place) != 0) continue;
    for (const at::Tensor& index : tensors_in(arguments[place])) {
      if (memory.varies(index)) return std::nullopt;
    }
  }
  return adds ? lower_accumulation(call, memory, graph) : lower_move(call, moved, memory, graph);
}

}  // namespace bayesgpu::compiler
