#include "csrc/compiler/ir/graph.h"

#include <algorithm>
#include <bit>

namespace bayesgpu::compiler {
namespace {

using Kind = Node::Kind;

// Stops an endless model before memory runs out.
constexpr size_t kMaxNodes = 4'000'000;

Shape broadcast_shapes(Shape left, Shape right) {
  if (left.size() < right.size()) std::swap(left, right);
  const size_t skipped = left.size() - right.size();
  for (size_t axis = 0; axis < right.size(); ++axis) {
    if (right[axis] != 1) left[skipped + axis] = right[axis];
  }
  return left;
}

bool is_injective(std::vector<int32_t> positions) {
  std::ranges::sort(positions);
  return std::ranges::adjacent_find(positions) == positions.end();
}

}  // namespace

Graph::Graph(int64_t dim) { append({.kind = Kind::kPosition, .shape = {dim}}); }

NodeId Graph::append(Node node) {
  if (nodes_.size() >= kMaxNodes) throw CompileError("it makes too many tensor calls");
  if (node.kind != Kind::kMap && node.kind != Kind::kRead && node.kind != Kind::kUniform) {
    require_addressable(element_count(node.shape));
  }
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(nodes_.size() - 1);
}

bool Graph::is_zero(NodeId id) const {
  return nodes_[id].kind == Kind::kUniform && nodes_[id].value == 0;
}

NodeId Graph::uniform(double value, const Shape& shape) {
  return append({.kind = Kind::kUniform, .shape = shape, .value = value});
}

NodeId Graph::constant(std::span<const double> values, const Shape& shape) {
  if (values.empty()) return uniform(0, shape);
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  if (std::ranges::all_of(values, [&](double value) { return bits(value) == bits(values[0]); })) {
    return uniform(values[0], shape);
  }
  return append({.kind = Kind::kConstant, .shape = shape, .slot = constants_.add(values)});
}

NodeId Graph::map(Op op, std::vector<NodeId> args) {
  Shape shape;
  for (const NodeId arg : args) shape = broadcast_shapes(shape, nodes_[arg].shape);
  for (NodeId& arg : args) arg = broadcast(arg, shape);
  if (op == Op::kAdd) {
    if (const auto sum = simplify_sum(args[0], args[1])) return *sum;
  }
  return append({.kind = Kind::kMap, .shape = shape, .args = std::move(args), .op = op});
}

NodeId Graph::read(NodeId source, const IndexMap& map) {
  const Node& node = nodes_[source];
  if (node.kind == Kind::kUniform) return uniform(node.value, map.shape);
  if (const auto direct = read_from_origins(source, map)) return *direct;
  if (map.is_identity() && element_count(map.shape) == element_count(node.shape)) {
    if (map.shape == node.shape) return source;
    if (node.kind == Kind::kPlace && !node.stored && is_zero(node.args[0])) {
      Node reshaped = node;
      reshaped.shape = map.shape;
      return append(std::move(reshaped));
    }
  }
  return append({.kind = Kind::kRead, .shape = map.shape, .args = {source}, .map = map});
}

NodeId Graph::reduce(Op op, NodeId source, const Shape& shape) {
  if (element_count(nodes_[source].shape) == 0) return uniform(identity(op), shape);
  if (nodes_[source].shape == shape) return source;
  return append({.kind = Kind::kReduce, .shape = shape, .args = {source}, .op = op});
}

NodeId Graph::scatter(NodeId source, const IndexMap& map, const Shape& shape) {
  if (is_injective(map.positions(tables_))) return place(uniform(0, shape), {{source, map}});
  return append({.kind = Kind::kScatter, .shape = shape, .args = {source}, .map = map});
}

NodeId Graph::place(NodeId base, std::vector<Piece> pieces) {
  const Shape shape = nodes_[base].shape;
  std::erase_if(pieces, [](const Piece& piece) { return element_count(piece.map.shape) == 0; });
  if (pieces.empty()) return base;
  const Piece& first = pieces.front();
  if (first.map.is_identity() && element_count(first.map.shape) == element_count(shape)) {
    return reshape(first.source, shape);
  }
  return append({.kind = Kind::kPlace,
                 .shape = shape,
                 .args = {behind_reshapes(base)},
                 .pieces = std::move(pieces)});
}

const Call& Graph::call(std::vector<NodeId> inputs, const std::vector<Shape>& result_shapes,
                        std::optional<Routine> routine) {
  // A routine reads only the working memory.
  for (NodeId& input : inputs) {
    input = routine ? behind_reshapes(input) : input;
    if (!routine || input != position()) continue;
    const Shape& shape = nodes_[input].shape;
    input = append(
        {.kind = Kind::kRead, .shape = shape, .args = {input}, .map = IndexMap::contiguous(shape)});
  }
  Call call{std::move(inputs), {}, std::move(routine)};
  for (const Shape& shape : result_shapes) {
    call.results.push_back(
        append({.kind = Kind::kResult, .shape = shape, .slot = std::ssize(calls_)}));
  }
  return calls_.emplace_back(std::move(call));
}

NodeId Graph::reshape(NodeId source, const Shape& shape) {
  return read(source, IndexMap::contiguous(shape));
}

NodeId Graph::broadcast(NodeId source, const Shape& shape) {
  const Shape& from = nodes_[source].shape;
  const Shape layout = contiguous_strides(from);
  IndexMap map{shape, Shape(shape.size())};
  for (size_t back = 1; back <= std::min(from.size(), shape.size()); ++back) {
    if (from[from.size() - back] != 1)
      map.strides[shape.size() - back] = layout[from.size() - back];
  }
  return read(source, map);
}

NodeId Graph::permute(NodeId source, const Shape& order) {
  const Shape& from = nodes_[source].shape;
  const Shape layout = contiguous_strides(from);
  IndexMap map;
  for (const int64_t axis : order) {
    map.shape.push_back(from[axis]);
    map.strides.push_back(layout[axis]);
  }
  return read(source, map);
}

std::vector<NodeId> Graph::operands(NodeId id) const {
  const Node& node = nodes_[id];
  std::vector<NodeId> result = node.kind == Kind::kResult ? calls_[node.slot].inputs : node.args;
  for (const Piece& piece : node.pieces) result.push_back(piece.source);
  return result;
}

NodeId Graph::behind_reads(NodeId id) const {
  while (nodes_[id].kind == Kind::kRead) id = nodes_[id].args[0];
  return id;
}

void Graph::pin(NodeId id) { nodes_[behind_reads(id)].stored = true; }

void Graph::give_own_slot(NodeId id) {
  Node& node = nodes_[id];
  if (node.kind == Kind::kUniform) {
    node.slot = constants_.append({&node.value, 1});
  } else if (element_count(node.shape) <= kMaxUnrolled) {
    const auto first = constants_.values().begin() + node.slot;
    node.slot = constants_.append(std::vector(first, first + element_count(node.shape)));
  }
}

void Graph::set_segments(const std::vector<NodeId>& starts) {
  for (NodeId id = 0; id < size(); ++id) {
    nodes_[id].segment = static_cast<int>(std::ranges::upper_bound(starts, id) - starts.begin());
  }
}

}  // namespace bayesgpu::compiler
