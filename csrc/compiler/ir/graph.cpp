#include "csrc/compiler/ir/graph.h"

#include <algorithm>
#include <bit>

namespace bayesgpu::compiler {
namespace {

using Kind = Node::Kind;

// Bounds the recursion of later passes, and the size of one generated function.
constexpr int kMaxHeight = 200;
// Merging copies the list of pieces, so long lists would take quadratic time.
constexpr size_t kMaxMergedPieces = 64;
// Far past what compiles in a minute; it stops an endless model before memory runs out.
constexpr size_t kMaxNodes = 1'000'000;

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
  const auto reach = [&](NodeId id) { node.height = std::max(node.height, nodes_[id].height + 1); };
  std::ranges::for_each(node.args, reach);
  if (node.kind == Kind::kPlace) {
    // Passes walk a chain of places without recursion, and only a small one is read in place.
    --node.height;
    for (const Piece& piece : node.pieces) reach(piece.source);
    if (element_count(node.shape) > kMaxUnrolled) node.height = 0;
  }
  // Storing a read could blow a broadcast up, so the cut waits for the next computed node.
  if (node.height >= kMaxHeight && node.kind != Kind::kRead) {
    node.stored = true;
    node.height = 0;
  }
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(nodes_.size() - 1);
}

bool Graph::is_zero(NodeId id) const {
  return nodes_[id].kind == Kind::kUniform && nodes_[id].value == 0;
}

std::pair<NodeId, int64_t> Graph::origin(NodeId id, int64_t position) const {
  while (nodes_[id].kind == Kind::kPlace && !nodes_[id].stored) {
    const Node& node = nodes_[id];
    id = node.args[0];
    for (const Piece& piece : node.pieces) {
      if (const auto element = piece.map.find(position, tables_)) {
        id = piece.source;
        position = *element;
        break;
      }
    }
  }
  return {id, position};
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

// Autograd builds a gradient as a sum of slices padded with zeros. Taken literally, each of them
// would be a pass over the whole vector.
std::optional<NodeId> Graph::simplify_sum(NodeId left, NodeId right) {
  if (is_zero(left)) return right;
  if (is_zero(right)) return left;
  if (const auto merged = merge_places(left, right)) return merged;
  if (nodes_[left].kind == Kind::kMap && nodes_[left].op == Op::kAdd && !nodes_[left].stored) {
    const NodeId rest = nodes_[left].args[0];
    if (const auto merged = merge_places(nodes_[left].args[1], right)) {
      return map(Op::kAdd, {rest, *merged});
    }
  }
  // The backward pass of `s[t]` adds to one element, once for each step of a recurrence.
  for (const auto& [total, addend] : {std::pair(left, right), std::pair(right, left)}) {
    const Node& node = nodes_[addend];
    if (node.kind != Kind::kPlace || !is_zero(node.args[0]) || node.pieces.size() != 1) continue;
    const auto& [source, where] = node.pieces.front();
    if (element_count(where.shape) != 1 || nodes_[total].kind != Kind::kPlace) continue;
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

NodeId Graph::read(NodeId source, const IndexMap& map) {
  const Node& node = nodes_[source];
  if (node.kind == Kind::kUniform) return uniform(node.value, map.shape);
  if (node.kind == Kind::kPlace && !node.stored && element_count(map.shape) == 1) {
    const auto [id, position] = origin(source, map.positions(tables_).front());
    return read(id, {map.shape, Shape(map.shape.size()), position});
  }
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
  return append(
      {.kind = Kind::kPlace, .shape = shape, .args = {base}, .pieces = std::move(pieces)});
}

const Call& Graph::call(std::vector<NodeId> inputs, const std::vector<Shape>& result_shapes) {
  Call call{std::move(inputs), {}};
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

void Graph::pin(NodeId id) {
  while (nodes_[id].kind == Kind::kRead) id = nodes_[id].args[0];
  nodes_[id].stored = true;
}

}  // namespace bayesgpu::compiler
