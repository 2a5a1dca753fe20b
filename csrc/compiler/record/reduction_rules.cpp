#include <array>

#include "csrc/compiler/record/rules.h"

namespace bayesgpu::compiler {
namespace {

using In = const Operands&;

// `shape` with 1 on the axes in the `dim` argument, or on all if it names none.
Shape reduced_shape(In x, Shape shape) {
  const Shape axes = x.integers("dim");
  if (axes.empty() || shape.empty()) return Shape(shape.size(), 1);
  for (const int64_t axis : axes) shape[(axis + std::ssize(shape)) % std::ssize(shape)] = 1;
  return shape;
}

Term reduce(In x, Op op, Term term) { return term.reduce(op, reduced_shape(x, term.shape())); }
Term sum(In x, Term term) { return reduce(x, Op::kAdd, term); }

double reduced_count(In x, Term term) {
  return static_cast<double>(element_count(term.shape())) /
         static_cast<double>(element_count(reduced_shape(x, term.shape())));
}

Term mean(In x, Term term) { return sum(x, term) / reduced_count(x, term); }

Term variance(In x) {
  const Term centred = x[0] - mean(x, x[0]);
  const double freedom = reduced_count(x, centred) - x.number("correction", 1);
  return sum(x, centred * centred) / std::max(freedom, 0.0);
}

Rule extreme(Op op, bool has_indices_with_dim) {
  return [=](In x) -> std::optional<Term> {
    if (has_indices_with_dim && x.find("dim")) return std::nullopt;
    // The backward pass finds the winner by comparing for equality.
    const Term source = x[0];
    source.graph().pin(source.node(source.graph()));
    return reduce(x, op, source);
  };
}

Term all_true(In x) { return reduce(x, Op::kMin, differs(x[0], 0)); }
Term any_true(In x) { return reduce(x, Op::kMax, differs(x[0], 0)); }

Term log_sum_exp(In x) {
  const Term largest = reduce(x, Op::kMax, x[0]);
  const Term shift = where(equal(abs(largest), kInfinity), 0, largest);
  return log(sum(x, exp(x[0] - shift))) + shift;
}

Term softmax(In x) {
  const Term weights = exp(x[0] - reduce(x, Op::kMax, x[0]));
  return weights * (1 / sum(x, weights));
}

Term log_softmax(In x) {
  const Term shifted = x[0] - reduce(x, Op::kMax, x[0]);
  return shifted - log(sum(x, exp(shifted)));
}

std::optional<Term> norm(In x) {
  if (x.number("ord", x.number("p", 2)) != 2) return std::nullopt;
  return sqrt(sum(x, x[0] * x[0]));
}

// A product with one long side streams through a fused loop, beside the work on its result. With
// more, a library's tiling wins.
bool is_large_product(std::array<int64_t, 3> sides, int64_t widest_row) {
  std::ranges::sort(sides);
  return sides[0] * sides[1] * sides[2] >= (1 << 16) && sides[0] * sides[1] > widest_row;
}

// `left` is `[batch?, rows?, depth]` and `right` is `[batch?, depth, columns?]`.
std::optional<Term> product(Term left, Term right, int64_t widest_row) {
  const int64_t batch = left.shape().size() == 3 ? left.shape()[0] : 1;
  const int64_t depth = left.shape().back();
  const int64_t rows = left.shape().size() == 1 ? 1 : left.shape()[left.shape().size() - 2];
  const int64_t columns = right.shape().size() == 1 ? 1 : right.shape().back();
  if (is_large_product({rows, depth, columns}, widest_row)) return std::nullopt;
  return (left.reshape({batch, rows, depth, 1}) * right.reshape({batch, 1, depth, columns}))
      .reduce(Op::kAdd, {batch, rows, 1, columns});
}

std::optional<Term> add_product(In x, int64_t widest_row) {
  const Term left = x[1];
  const Term right = x[2];
  const auto result = product(left, right, widest_row);
  if (!result) return std::nullopt;
  Shape shape = {left.shape().front()};
  if (right.shape().size() == 2) shape.push_back(right.shape().back());
  const Term scaled = x.number("alpha", 1) * result->reshape(shape);
  const double beta = x.number("beta", 1);
  return beta == 0 ? scaled : beta * x[0] + scaled;
}

}  // namespace

Rules reduction_rules(int64_t widest_row) {
  const Rule multiply = [=](In x) { return product(x[0], x[1], widest_row); };
  const Rule multiply_and_add = [=](In x) { return add_product(x, widest_row); };
  return {
      {"sum", [](In x) { return sum(x, x[0]); }},
      {"mean", [](In x) { return mean(x, x[0]); }},
      {"prod", [](In x) { return reduce(x, Op::kMul, x[0]); }},
      {"var", variance},
      {"std", [](In x) { return sqrt(variance(x)); }},
      {"norm", norm},
      {"linalg_vector_norm", norm},

      {"max", extreme(Op::kMax, true)},
      {"min", extreme(Op::kMin, true)},
      {"amax", extreme(Op::kMax, false)},
      {"amin", extreme(Op::kMin, false)},
      {"all", all_true},
      {"any", any_true},
      {"_is_all_true", all_true},
      {"_is_any_true", any_true},
      {"logsumexp", log_sum_exp},
      {"_softmax", softmax},
      {"_softmax_backward_data", [](In x) { return x[1] * (x[0] - sum(x, x[0] * x[1])); }},
      {"_log_softmax", log_softmax},
      {"_log_softmax_backward_data", [](In x) { return x[0] - exp(x[1]) * sum(x, x[0]); }},
      {"dot", multiply},
      {"mv", multiply},
      {"mm", multiply},
      {"bmm", multiply},
      {"addmv", multiply_and_add},
      {"addmm", multiply_and_add},
  };
}

}  // namespace bayesgpu::compiler
