#include "csrc/compiler/ir/scalarize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bayesgpu::compiler {
namespace {

using Kind = Node::Kind;

Index flatten(const Shape& strides, const std::vector<Index>& point, int64_t offset = 0) {
  Index position{offset};
  for (size_t axis = 0; axis < point.size(); ++axis) position.add(point[axis], strides[axis]);
  return position;
}

// The source's shape with 1 on the axes that a reduction keeps.
Shape reduced_axes(const Shape& source, const Shape& result) {
  Shape shape = source;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (result[axis] != 1) shape[axis] = 1;
  }
  return shape;
}

// Whether a reduction runs over the longest axis, which is the one to spread over threads.
bool reduces_rows(const Shape& source, const Shape& result) {
  const Shape reduced = reduced_axes(source, result);
  return element_count(reduced) > kMaxUnrolled &&
         (element_count(result) <= kMaxUnrolled ||
          std::ranges::max(reduced) > std::ranges::max(result));
}

}  // namespace

Scalarizer::Nest Scalarizer::nest(const Shape& shape, int first_loop) {
  // Longest first, whatever the axis order, so that a matrix and its transpose share their loops.
  std::vector<size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater<>(), [&](size_t axis) { return shape[axis]; });

  Nest result{{}, {Point(shape.size())}};
  int64_t remaining = element_count(shape);
  for (const size_t axis : axes) {
    if (remaining > kMaxUnrolled) {
      const int loop = first_loop + static_cast<int>(result.loops.size());
      result.points[0][axis] = Index::of(expressions_.variable(loop, shape[axis]));
      result.loops.push_back(shape[axis]);
      remaining /= shape[axis];
      continue;
    }
    const size_t known = result.points.size();
    for (size_t i = known; i < known * shape[axis]; ++i) {
      result.points.push_back(result.points[i - known]);
      ++result.points.back()[axis].offset;
    }
  }
  return result;
}

template <class WriteAt>
Statement Scalarizer::statement(BufferId buffer, const Shape& shape, WriteAt write_at) {
  auto [loops, points] = nest(shape, 0);
  Statement result{buffer, expressions_.segment(), loops.empty() ? 1 : loops.front()};
  if (!loops.empty()) loops.erase(loops.begin());
  for (const Point& point : points) {
    auto [target, value] = write_at(point);
    result.writes.push_back({loops, std::move(target), value});
  }
  return result;
}

std::vector<Statement> Scalarizer::store(NodeId id, BufferId buffer) {
  const Node& node = graph_[id];
  const Shape layout = contiguous_strides(node.shape);
  require_addressable(element_count(node.shape));
  expressions_.enter_segment(node.segment);
  if (node.kind == Kind::kPlace) return store_place(id, buffer);
  if (buffer != id) return {store_piece({id, IndexMap::contiguous(node.shape)}, buffer)};

  const auto accumulate = [&](const IndexMap& target) {
    Statement result = statement(buffer, target.shape, [&](const Point& point) {
      return std::pair(position(target, point), element(node.args[0], point));
    });
    result.accumulate = node.op;
    std::erase_if(result.writes, [&](const Write& write) {
      const Expr& term = expressions_[write.value];
      return term.kind == Expr::Kind::kLiteral && term.value() == identity(node.op);
    });

    return result;
  };
  if (node.kind == Kind::kScatter) {
    const bool invert = options_.invert_scatters && element_count(node.shape) > kMaxLocalSize;
    return {invert ? store_inverted_scatter(node, buffer) : accumulate(node.map)};
  }
  if (node.kind == Kind::kReduce && reduces_rows(graph_[node.args[0]].shape, node.shape)) {
    IndexMap target{graph_[node.args[0]].shape, layout};
    for (size_t axis = 0; axis < layout.size(); ++axis) {
      if (node.shape[axis] == 1) target.strides[axis] = 0;
    }
    return {accumulate(target)};
  }
  return {statement(buffer, node.shape, [&](const Point& point) {
    return std::pair(flatten(layout, point), compute(id, point));
  })};
}

Statement Scalarizer::store_piece(const Piece& piece, BufferId buffer) {
  return statement(buffer, piece.map.shape, [&](const Point& point) {
    return std::pair(position(piece.map, point), element(piece.source, point));
  });
}

std::vector<Statement> Scalarizer::store_place(NodeId id, BufferId buffer) {
  std::vector<int32_t> uncovered(element_count(graph_[id].shape));
  std::iota(uncovered.begin(), uncovered.end(), 0);
  const auto count_uncovered = [&](const Piece& piece) {
    return std::ranges::count_if(piece.map.positions(graph_.tables()),
                                 [&](int32_t position) { return uncovered[position] >= 0; });
  };
  const auto partly_covered = [&](const Piece& piece) {
    const int64_t count = count_uncovered(piece);
    return count != 0 && count != element_count(piece.map.shape);
  };

  // A run of in-place writes fills one buffer, each element from its last write.
  std::vector<Statement> statements;
  NodeId base = id;
  do {
    for (const Piece& piece : graph_[base].pieces) {
      if (count_uncovered(piece) == 0) continue;
      // A step of a loop writes its own piece, although they are stacked only at the end.
      const NodeId source = graph_.behind_reads(piece.source);
      const bool is_computed = !graph_.operands(source).empty();
      expressions_.enter_segment(
          graph_[is_computed && graph_[base].pieces.size() > 1 ? source : base].segment);
      statements.push_back(store_piece(piece, buffer));
      for (const int32_t covered : piece.map.positions(graph_.tables())) uncovered[covered] = -1;
    }
    base = graph_[base].args[0];
  } while (graph_[base].kind == Kind::kPlace && !graph_[base].stored &&
           std::ranges::none_of(graph_[base].pieces, partly_covered));

  expressions_.enter_segment(graph_[id].segment);
  const bool callers_memory = buffer < 0;
  if (graph_.is_zero(base) && !callers_memory) return statements;
  std::erase(uncovered, -1);
  if (uncovered.empty()) return statements;
  const IndexMap rest = IndexMap::fit({std::ssize(uncovered)}, uncovered, graph_.tables());
  statements.push_back(statement(buffer, rest.shape, [&](const Point& point) {
    const Index target = position(rest, point);
    return std::pair(target, flat_element(base, target));
  }));
  return statements;
}

Statement Scalarizer::store_inverted_scatter(const Node& node, BufferId buffer) {
  const std::vector<int32_t> targets = node.map.positions(graph_.tables());
  const int64_t size = element_count(node.shape);
  std::vector<int32_t> starts(size + 1);
  for (const int32_t target : targets) ++starts[target + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int32_t> sources(targets.size());
  std::vector<int32_t> next = starts;
  for (int32_t i = 0; i < std::ssize(targets); ++i) sources[next[targets[i]]++] = i;

  const int64_t start_table = graph_.tables().add(starts);
  const int64_t source_table = graph_.tables().add(sources);
  return statement(buffer, {size}, [&](const Point& point) {
    // The extent only prices the loop: the mean length of a segment.
    const ExprId member = expressions_.variable(1, 1 + std::ssize(targets) / size);
    const ExprId source = expressions_.lookup({source_table, {{member, 1}}});
    const ExprId value = flat_element(node.args[0], Index::of(source));
    const ExprId begin = expressions_.lookup({start_table, point[0].terms});
    const ExprId end = expressions_.lookup({start_table + 1, point[0].terms});
    return std::pair(point[0], expressions_.fold(Op::kAdd, {value, member, begin, end}));
  });
}

ExprId Scalarizer::element(NodeId id, const Point& point) {
  const Node& node = graph_[id];
  if (inlines(node, point)) return compute(id, point);
  return expressions_.load(id, flatten(contiguous_strides(node.shape), point));
}

ExprId Scalarizer::flat_element(NodeId id, const Index& position) {
  const Node& node = graph_[id];
  if (node.kind == Kind::kUniform) return uniform(node);
  if (node.kind == Kind::kConstant) {
    return expressions_.data({node.slot + position.offset, position.terms});
  }
  if (const auto point = unflatten(node.shape, position)) return element(id, *point);
  if (node.kind == Kind::kRead && node.map.is_identity()) {
    return flat_element(node.args[0], position);
  }
  return expressions_.load(id, position);
}

bool Scalarizer::inlines(const Node& node, const Point& point) const {
  if (node.kind == Kind::kUniform || node.kind == Kind::kConstant || node.kind == Kind::kRead) {
    return true;
  }
  const uint32_t loops = loops_of(point);
  const bool skips_a_loop = (loops & (loops + 1)) != 0;
  const bool gathered = std::ranges::any_of(point, [&](const Index& index) {
    return std::ranges::any_of(index.terms, [&](const auto& term) {
      return expressions_[term.first].kind == Expr::Kind::kLookup;
    });
  });
  if (node.stored || skips_a_loop || gathered) return false;
  if (node.kind == Kind::kPlace) return element_count(node.shape) <= kMaxUnrolled && loops == 0;
  if (node.segment != expressions_.segment()) return false;

  if (node.kind == Kind::kReduce) {
    const Shape& source = graph_[node.args[0]].shape;
    return element_count(reduced_axes(source, node.shape)) <= kMaxUnrolled ||
           (loops != 0 && !reduces_rows(source, node.shape));
  }
  return node.kind == Kind::kMap;
}

ExprId Scalarizer::compute(NodeId id, const Point& point) {
  const std::tuple key(expressions_.segment(), id, point);
  if (const auto known = computed_.find(key); known != computed_.end()) return known->second;
  const Node& node = graph_[id];
  const ExprId result = [&] {
    if (node.kind == Kind::kRead) return flat_element(node.args[0], position(node.map, point));
    if (node.kind == Kind::kReduce) return fold(node, point);
    if (node.kind == Kind::kMap) {
      std::vector<ExprId> args(node.args.size());
      std::ranges::transform(node.args, args.begin(),
                             [&](NodeId arg) { return element(arg, point); });
      return expressions_.apply(node.op, std::move(args));
    }
    const Index flat = flatten(contiguous_strides(node.shape), point);
    if (node.kind != Kind::kPlace) return flat_element(id, flat);
    const auto [source, offset] = graph_.origins(id)[flat.offset];
    return flat_element(source, {offset});
  }();
  computed_[key] = result;
  return result;
}

// Only values that simplify the code enter the source; the rest may change with the data.
ExprId Scalarizer::uniform(const Node& node) {
  if (node.slot >= 0) return expressions_.data({node.slot});
  const double value = node.value;
  constexpr double kLiterals[] = {0, 0.5, 1, 2, 3, kInfinity};
  if (std::ranges::count(kLiterals, std::abs(value)) != 0) return expressions_.literal(value);
  return expressions_.data({graph_.constants().add({&value, 1})});
}

ExprId Scalarizer::fold(const Node& node, const Point& point) {
  const int first_loop = std::bit_width(loops_of(point));
  auto [loops, points] = nest(reduced_axes(graph_[node.args[0]].shape, node.shape), first_loop);
  std::optional<ExprId> unrolled;
  for (Point& inner : points) {
    for (size_t axis = 0; axis < inner.size(); ++axis) inner[axis].add(point[axis], 1);
    const ExprId value = element(node.args[0], inner);
    unrolled = unrolled ? expressions_.apply(node.op, {*unrolled, value}) : value;
  }
  ExprId result = unrolled.value_or(0);
  for (int loop = static_cast<int>(loops.size()) - 1; loop >= 0; --loop) {
    result =
        expressions_.fold(node.op, {result, expressions_.variable(first_loop + loop, loops[loop])});
  }
  return result;
}

Index Scalarizer::position(const IndexMap& map, const Point& point) {
  Index result = flatten(map.strides, point, map.offset);
  if (map.table != IndexMap::kNoTable) {
    result.add(Index::of(expressions_.lookup(flatten(map.table_strides, point, map.table))), 1);
  }
  return result;
}

// Splits a flat position into one index an axis, unless some step would carry into the next axis.
std::optional<Scalarizer::Point> Scalarizer::unflatten(const Shape& shape,
                                                       const Index& position) const {
  Point point(shape.size());
  const auto is_long = [](int64_t size) { return size != 1; };
  if (std::ranges::count_if(shape, is_long) <= 1) {
    const auto axis = std::ranges::find_if(shape, is_long);
    if (axis != shape.end()) point[axis - shape.begin()] = position;
    return point;
  }
  if (position.offset < 0) return std::nullopt;
  const Shape layout = contiguous_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto digit = [&](int64_t number) { return number / layout[axis] % shape[axis]; };
    int64_t last = point[axis].offset = digit(position.offset);
    for (const auto& [term, factor] : position.terms) {
      if (factor < 0 || expressions_[term].kind != Expr::Kind::kVariable) return std::nullopt;
      point[axis].add(Index::of(term), digit(factor));
      last += digit(factor) * (expressions_[term].extent - 1);
    }
    if (last >= shape[axis]) return std::nullopt;
  }
  return point;
}

uint32_t Scalarizer::loops_of(const Point& point) const {
  uint32_t loops = 0;
  for (const Index& index : point) loops |= expressions_.loops_of(index);
  return loops;
}

}  // namespace bayesgpu::compiler
