// Keeps work on a part of a tensor in proportion to that part. Autograd builds a gradient as a sum
// of slices padded with zeros, and a recurrence writes one slice a step: taken literally, each of
// them would be a pass over the whole tensor.

#include <algorithm>
#include <map>

#include "csrc/compiler/ir/graph.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Node::Kind;

// Merging copies the list of pieces, so long lists would take quadratic time.
constexpr size_t kMaxMergedPieces = 64;

bool is_open_place(const Node& node) { return node.kind == Kind::kPlace && !node.stored; }

}  // namespace

NodeId Graph::behind_reshapes(NodeId id) const {
  while (nodes_[id].kind == Kind::kRead && nodes_[id].map.is_identity() &&
         element_count(nodes_[id].shape) == element_count(nodes_[nodes_[id].args[0]].shape)) {
    id = nodes_[id].args[0];
  }
  return id;
}

const std::vector<Graph::Origin>& Graph::origins(NodeId id) {
  if (const auto known = origins_.find(id); known != origins_.end()) return known->second;
  std::vector<NodeId> links = {id};
  NodeId base = nodes_[id].args[0];
  for (; is_open_place(nodes_[base]) && !origins_.contains(base); base = nodes_[base].args[0]) {
    links.push_back(base);
  }
  const int64_t size = element_count(nodes_[id].shape);
  std::vector<Origin> result;
  if (!origins_.contains(base)) {
    for (int32_t position = 0; position < size; ++position) result.push_back({base, position});
  } else {
    // An earlier state of a large tensor is seldom read again.
    result = size > kMaxUnrolled ? std::move(origins_.extract(base).mapped()) : origins_[base];
  }
  for (; !links.empty(); links.pop_back()) {
    for (const Piece& piece : nodes_[links.back()].pieces) {
      int32_t element = 0;
      for (const int32_t to : piece.map.positions(tables_)) result[to] = {piece.source, element++};
    }
  }
  return origins_[id] = std::move(result);
}

std::optional<NodeId> Graph::read_from_origins(NodeId source, const IndexMap& map) {
  source = behind_reshapes(source);
  const int64_t count = element_count(map.shape);
  if (!is_open_place(nodes_[source]) || count == 0 ||
      count >= element_count(nodes_[source].shape)) {
    return std::nullopt;
  }
  std::map<NodeId, Transfer> transfers;
  const std::vector<Origin>& all = origins(source);
  int32_t to = 0;
  for (const int32_t position : map.positions(tables_)) {
    Transfer& transfer = transfers[all[position].node];
    transfer.source = all[position].node;
    transfer.from.push_back(all[position].position);
    transfer.to.push_back(to++);
  }
  if (transfers.size() == 1) {
    const Transfer& only = transfers.begin()->second;
    return read(only.source, IndexMap::fit(map.shape, only.from, tables_));
  }
  if (transfers.size() > kMaxMergedPieces) return std::nullopt;
  std::vector<Piece> pieces;
  pieces.reserve(transfers.size());
  for (const auto& [id, transfer] : transfers) pieces.push_back(piece_of(transfer));
  return place(uniform(0, map.shape), std::move(pieces));
}

Piece Graph::piece_of(const Transfer& transfer) {
  // If each element arrives once, the source keeps its shape, and so its place in a fused loop.
  const Shape& shape = nodes_[transfer.source].shape;
  if (std::ssize(transfer.from) == element_count(shape)) {
    std::vector<int32_t> targets(transfer.from.size(), -1);
    for (size_t i = 0; i < targets.size(); ++i) targets[transfer.from[i]] = transfer.to[i];
    if (std::ranges::count(targets, -1) == 0) {
      return {transfer.source, IndexMap::fit(shape, targets, tables_)};
    }
  }
  const Shape flat = {std::ssize(transfer.from)};
  return {read(transfer.source, IndexMap::fit(flat, transfer.from, tables_)),
          IndexMap::fit(flat, transfer.to, tables_)};
}

std::optional<NodeId> Graph::simplify_sum(NodeId left, NodeId right) {
  if (is_zero(left)) return right;
  if (is_zero(right)) return left;
  if (const auto sum = add_places(left, right)) return sum;
  const Node& node = nodes_[left];
  if (node.kind == Kind::kMap && node.op == Op::kAdd && !node.stored) {
    if (const auto sum = add_places(node.args[1], right)) {
      return map(Op::kAdd, {node.args[0], *sum});
    }
  }
  return std::nullopt;
}

std::optional<NodeId> Graph::add_places(NodeId left, NodeId right) {
  if (const auto merged = merge_places(left, right)) return merged;
  for (const auto& [total, addend] : {std::pair(left, right), std::pair(right, left)}) {
    const Node& node = nodes_[addend];
    if (node.kind != Kind::kPlace || !is_zero(node.args[0]) || node.pieces.size() != 1 ||
        nodes_[behind_reshapes(total)].kind != Kind::kPlace) {
      continue;
    }
    const auto& [source, where] = node.pieces.front();
    if (2 * element_count(where.shape) > element_count(node.shape)) continue;
    return place(total, {{map(Op::kAdd, {read(total, where), source}), where}});
  }
  return std::nullopt;
}

std::optional<NodeId> Graph::merge_places(NodeId left, NodeId right) {
  for (const NodeId id : {left, right}) {
    if (nodes_[id].kind != Kind::kPlace || !is_zero(nodes_[id].args[0])) return std::nullopt;
  }
  std::vector<Piece> pieces = nodes_[left].pieces;
  const std::vector<Piece> added = nodes_[right].pieces;
  if (pieces.size() + added.size() > kMaxMergedPieces) return std::nullopt;

  std::vector<std::vector<int32_t>> regions;
  std::vector<bool> taken(element_count(nodes_[left].shape));
  for (const Piece& piece : pieces) {
    regions.push_back(piece.map.positions(tables_));
    for (const int32_t position : regions.back()) taken[position] = true;
  }
  for (const Piece& piece : added) {
    const std::vector<int32_t> region = piece.map.positions(tables_);
    if (const auto same = std::ranges::find(regions, region); same != regions.end()) {
      Piece& known = pieces[same - regions.begin()];
      known.source = map(Op::kAdd, {known.source, reshape(piece.source, known.map.shape)});
    } else if (std::ranges::any_of(region, [&](int32_t position) { return taken[position]; })) {
      return std::nullopt;
    } else {
      pieces.push_back(piece);
    }
  }
  return place(uniform(0, nodes_[left].shape), std::move(pieces));
}

}  // namespace bayesgpu::compiler
