#include <numeric>

#include "csrc/compiler/record/rules.h"

namespace bayesgpu::compiler {
namespace {

using In = const Operands&;
using Terms = std::vector<Term>;

// Beyond this, exchanging rows by selection costs more than a library's call.

constexpr int64_t kLargestInverse = 32;

Terms call(const Terms& inputs, const std::vector<Shape>& result_shapes, Routine routine) {
  Graph& graph = inputs.front().graph();
  std::vector<NodeId> nodes;
  for (const Term& input : inputs) nodes.push_back(input.node(graph));
  Terms results;
  for (const NodeId id : graph.call(nodes, result_shapes, std::move(routine)).results) {
    results.emplace_back(graph, id);
  }
  return results;
}

Term transposed_if(bool wanted, Term matrices) {
  if (!wanted) return matrices;
  Shape order(matrices.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return {matrices.graph(), matrices.graph().permute(matrices.node(matrices.graph()), order)};
}

Terms cholesky(In x, int64_t largest) {
  const bool upper = x.number("upper", 0) != 0;
  const Term matrices = transposed_if(upper, x[0]);
  const int64_t n = matrices.shape().back();
  if (n > largest || x.number("check_errors", 0) != 0) return {};
  const int64_t count = element_count(matrices.shape()) / (n * n);
  const Terms results =
      call({matrices}, {matrices.shape(), {count}}, {"cholesky", count, {n}, n * n * (n + 8) / 3});
  return {transposed_if(upper, results[0]), results[1]};
}

Terms cholesky_inverse(In x, int64_t largest) {
  const Term factors = transposed_if(x.number("upper", 0) != 0, x[0]);
  const Shape& shape = factors.shape();
  const int64_t n = shape.back();
  if (n > largest) return {};
  const int64_t count = element_count(shape) / (n * n);
  return {call({factors}, {shape, shape},
               {"cholesky_inverse", count, {n}, n * n * (n + 8) * 2 / 3})[0]};
}

Terms invert(In x) {
  const Term matrices = x[0];
  const Shape& shape = matrices.shape();
  const int64_t n = shape.back();
  if (n > kLargestInverse || x.number("check_errors", 0) != 0) return {};
  const int64_t count = element_count(shape) / (n * n);
  // The third result is the routine's scratch space.
  const Terms results =
      call({matrices}, {shape, {count}, shape}, {"invert", count, {n}, 4 * n * n * n});
  return {results[0], results[1]};
}

// X A = B is solved as A' X' = B'. The routine takes each right side as a row.
Terms solve_triangular(In x, int64_t largest) {
  const bool right = x.number("left", 1) == 0;
  const bool upper = (x.number("upper", 0) != 0) != right;
  const bool unit = x.number("unitriangular", 0) != 0;
  const Term a = transposed_if(right, x[0]);
  const Term b = transposed_if(!right, x[1]);
  const int64_t n = a.shape().back();
  const int64_t sides = b.shape()[b.shape().size() - 2];
  if (n > largest) return {};

  // Broadcasts the batch axes, by way of a product that is never computed.
  const auto corner = [](Term matrices) {
    Shape shape = matrices.shape();
    shape[shape.size() - 2] = shape.back() = 1;
    return matrices.reduce(Op::kAdd, shape);
  };
  Shape shape = (corner(a) * corner(b)).shape();
  const int64_t count = element_count(shape);
  const auto batched = [&](Term matrices, int64_t rows) {
    shape[shape.size() - 2] = rows;
    shape.back() = n;
    return Term(a.graph(), a.graph().broadcast(matrices.node(a.graph()), shape));
  };
  const Terms inputs = {batched(a, n), batched(b, sides)};
  const Routine routine{
      "solve_triangular", count, {n, sides, upper ? 1 : 0, unit ? 1 : 0}, n * n * sides + 8 * n};
  return {transposed_if(!right, call(inputs, {shape}, routine)[0])};
}

Terms cumsum(In x) {
  const Term source = x[0];
  const Shape& shape = source.shape();
  if (shape.empty()) return {source};
  const int64_t axis = (x.integers("dim")[0] + std::ssize(shape)) % std::ssize(shape);
  const int64_t length = shape[axis];
  const int64_t inner = contiguous_strides(shape)[axis];
  const int64_t outer = element_count(shape) / length / inner;
  if (length > kMaxUnrolled) {
    return call({source}, {shape}, {"running_sum", outer, {length, inner}, length * inner});
  }
  // A short one is a triangular product, which fuses with its neighbours.
  std::vector<double> triangle(length * length);
  for (int64_t i = 0; i < std::ssize(triangle); ++i) triangle[i] = i % length <= i / length ? 1 : 0;
  const Term included(source.graph(), source.graph().constant(triangle, {length, length, 1}));
  return {where(included, source.reshape({outer, 1, length, inner}), 0)
              .reduce(Op::kAdd, {outer, length, 1, inner})};
}

}  // namespace

ListRules routine_rules(int64_t largest_matrix) {
  return {{"linalg_cholesky_ex", [=](In x) { return cholesky(x, largest_matrix); }},
          {"cholesky_inverse", [=](In x) { return cholesky_inverse(x, largest_matrix); }},
          {"linalg_solve_triangular", [=](In x) { return solve_triangular(x, largest_matrix); }},
          {"linalg_inv_ex", invert},
          {"cumsum", cumsum}};
}

}  // namespace bayesgpu::compiler
