#include <algorithm>
#include <numeric>

#include "csrc/compiler/record/rules.h"

namespace bayesgpu::compiler {
namespace {

using In = const Operands&;
using Terms = std::vector<Term>;

// Elimination is not blocked for the cache, so a library wins sooner.
constexpr int64_t kLargestElimination = 64;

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

int64_t side(Term matrices) { return matrices.shape().back(); }
int64_t row_count(Term matrices) { return matrices.shape()[matrices.shape().size() - 2]; }
int64_t batch_size(Term matrices) {
  return element_count(matrices.shape()) / row_count(matrices) / side(matrices);
}

Shape with_last(Shape shape, int64_t rows, int64_t columns) {
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

// Broadcasts the batch axes, by way of a product that is never computed.
Terms in_one_batch(Term a, Term b) {
  const auto corner = [](Term matrices) {
    return matrices.reduce(Op::kAdd, with_last(matrices.shape(), 1, 1));
  };
  const Shape batch = (corner(a) * corner(b)).shape();
  Graph& graph = a.graph();
  const auto spread = [&](Term matrices) {
    return Term(graph, graph.broadcast(matrices.node(graph),
                                       with_last(batch, row_count(matrices), side(matrices))));
  };
  return {spread(a), spread(b)};
}

// Each row of `sides` is a right side, and likewise for the solutions.
Term substitute(Term matrices, Term sides, bool upper, bool unit_diagonal = false) {
  const Terms inputs = in_one_batch(matrices, sides);
  const int64_t n = side(matrices);
  const int64_t count = row_count(sides);
  return call(inputs, {inputs[1].shape()},
              {"solve_triangular",
               batch_size(inputs[0]),
               {n, count, upper ? 1 : 0, unit_diagonal ? 1 : 0},
               n * n * count + 8 * n})[0];
}

Terms cholesky(In x) {
  const bool upper = x.number("upper", 0) != 0;
  const Term matrices = transposed_if(upper, x[0]);
  const int64_t n = side(matrices);
  const int64_t count = batch_size(matrices);
  const Terms results =
      call({matrices}, {matrices.shape(), {count}}, {"cholesky", count, {n}, n * n * (n + 8) / 3});
  return {transposed_if(upper, results[0]), results[1]};
}

Terms cholesky_inverse(In x) {
  const Term factors = transposed_if(x.number("upper", 0) != 0, x[0]);
  const int64_t n = side(factors);
  return {call({factors}, {factors.shape(), factors.shape()},
               {"cholesky_inverse", batch_size(factors), {n}, n * n * (n + 8) * 2 / 3})[0]};
}

Terms cholesky_solve(In x) {
  const Term lower = transposed_if(x.number("upper", 0) != 0, x[1]);
  const Term halfway = substitute(lower, transposed_if(true, x[0]), /*upper=*/false);
  return {transposed_if(true, substitute(transposed_if(true, lower), halfway, /*upper=*/true))};
}

// X A = B is solved as A' X' = B'.
Terms solve_triangular(In x) {
  const bool right = x.number("left", 1) == 0;
  const Term solutions =
      substitute(transposed_if(right, x[0]), transposed_if(!right, x[1]),
                 (x.number("upper", 0) != 0) != right, x.number("unitriangular", 0) != 0);
  return {transposed_if(!right, solutions)};
}

struct Elimination {
  Term factors;
  /// One row for each matrix.
  Term pivots;

  /// Of the matrix or its transpose, with the sides and solutions as rows.
  Term solve(Term sides, bool transposed) const {
    const auto exchanged = [&](Term vectors) {
      const Terms inputs = in_one_batch(pivots, vectors);
      const int64_t n = side(vectors);
      return call(inputs, {inputs[1].shape()},
                  {"apply_pivots",
                   batch_size(inputs[0]),
                   {n, row_count(vectors), transposed ? 1 : 0},
                   n * n * row_count(vectors)})[0];
    };
    const Term matrices = transposed_if(transposed, factors);
    const Term halfway =
        substitute(matrices, transposed ? sides : exchanged(sides), /*upper=*/false, !transposed);
    const Term solutions = substitute(matrices, halfway, /*upper=*/true, transposed);
    return transposed ? exchanged(solutions) : solutions;
  }

  /// Numbers whose product is the determinant.
  Term signed_diagonal() const {
    Graph& graph = factors.graph();
    IndexMap diagonal{pivots.shape(), contiguous_strides(factors.shape())};
    diagonal.strides.back() = side(factors) + 1;
    std::vector<double> own_rows(side(factors));
    std::iota(own_rows.begin(), own_rows.end(), 1);
    const Term entries(graph, graph.read(factors.node(graph), diagonal));
    return where(equal(pivots, Term(graph, graph.constant(own_rows, {side(factors)}))), entries,
                 -entries);
  }
};

// The factors, the pivots and the status.
Terms eliminate(Term matrices) {
  const Shape& shape = matrices.shape();
  const int64_t n = side(matrices);
  const int64_t count = batch_size(matrices);
  return call({matrices}, {shape, with_last(shape, 1, n), {count}},
              {"lu_factor", count, {n}, n * n * (n + 8)});
}

Terms solve(In x) {
  const bool right = x.number("left", 1) == 0;
  const Terms parts = eliminate(x[0]);
  Term sides = x[1];
  const Shape& shape = x[0].shape();
  const bool vectors =
      sides.shape().size() == 1 || sides.shape() == Shape(shape.begin(), shape.end() - 1);
  if (vectors) {
    Shape as_columns = sides.shape();
    as_columns.push_back(1);
    sides = sides.reshape(as_columns);
  }
  const Term solutions = Elimination{parts[0], parts[1]}.solve(transposed_if(!right, sides), right);
  return {transposed_if(!right, solutions), parts[0], parts[1], parts[2]};
}

Terms lu_solve(In x) {
  const bool right = x.number("left", 1) == 0;
  const Elimination elimination{x[0], x[1].reshape(with_last(x[0].shape(), 1, side(x[0])))};
  return {transposed_if(!right, elimination.solve(transposed_if(!right, x[2]),
                                                  (x.number("adjoint", 0) != 0) != right))};
}

Terms invert(In x) {
  const Terms parts = eliminate(x[0]);
  const int64_t n = side(x[0]);
  std::vector<double> identity(n * n);
  for (int64_t i = 0; i < n; ++i) identity[i * n + i] = 1;
  Graph& graph = x[0].graph();
  return {Elimination{parts[0], parts[1]}.solve(Term(graph, graph.constant(identity, {n, n})),
                                                /*transposed=*/true),
          parts[2]};
}

// ATen factorises the transpose of a contiguous matrix, and its backward pass counts on that.
Terms determinant(In x, bool as_logarithm) {
  const Terms parts = eliminate(transposed_if(x.is_contiguous(0), x[0]));
  const Term entries = Elimination{parts[0], parts[1]}.signed_diagonal();
  const Shape shape = with_last(entries.shape(), 1, 1);
  if (!as_logarithm) return {entries.reduce(Op::kMul, shape), parts[0], parts[1]};
  return {((entries > 0) - (entries < 0)).reduce(Op::kMul, shape),
          log(abs(entries)).reduce(Op::kAdd, shape), parts[0], parts[1]};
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

// Declines unless argument number `place` holds square matrices of at most this side.
ListRule up_to(int64_t largest, ListRule rule, int place = 0) {
  return [=, rule = std::move(rule)](In x) {
    const Term matrices = x[place];
    const bool suits = side(matrices) > 0 && side(matrices) <= largest &&
                       row_count(matrices) == side(matrices) && x.number("check_errors", 0) == 0 &&
                       x.number("pivot", 1) != 0;
    return suits ? rule(x) : Terms();
  };
}

}  // namespace

ListRules routine_rules(int64_t largest_matrix) {
  const int64_t largest_general = std::min(largest_matrix, kLargestElimination);
  return {{"linalg_cholesky_ex", up_to(largest_matrix, cholesky)},
          {"cholesky_inverse", up_to(largest_matrix, cholesky_inverse)},
          {"cholesky_solve", up_to(largest_matrix, cholesky_solve, 1)},
          {"linalg_solve_triangular", up_to(largest_matrix, solve_triangular)},
          {"linalg_lu_factor_ex", up_to(largest_general, [](In x) { return eliminate(x[0]); })},
          {"linalg_lu_solve", up_to(largest_general, lu_solve)},
          {"_linalg_solve_ex", up_to(largest_general, solve)},
          {"linalg_inv_ex", up_to(largest_general, invert)},
          {"_linalg_det", up_to(largest_general, [](In x) { return determinant(x, false); })},
          {"_linalg_slogdet", up_to(largest_general, [](In x) { return determinant(x, true); })},
          {"cumsum", cumsum}};
}

}  // namespace bayesgpu::compiler
