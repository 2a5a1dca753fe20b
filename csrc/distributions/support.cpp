#include "csrc/distributions/support.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/where.h>

#include <array>
#include <cmath>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/matrix.h"

namespace bayesgpu {
namespace {

// Wide enough for values that were computed in float32, or written with seven digits.
constexpr double kTolerance = 1e-6;

at::Tensor differs(const at::Tensor& value, double from) {
  return (value - from).abs() > kTolerance;
}

at::Tensor asymmetric(const at::Tensor& matrix) {
  const at::Tensor variances = diagonal_of(matrix);
  const at::Tensor scale = (variances.unsqueeze(-1) * variances.unsqueeze(-2)).abs();
  return (matrix - matrix.mT()).square() > scale * (kTolerance * kTolerance);
}

at::Tensor breaks_inequalities(Structure structure, const at::Tensor& value) {
  switch (structure) {
    case Structure::kNone:
    case Structure::kSumToZero:
      break;
    case Structure::kOrdered:
      if (value.dim() == 0 || value.size(-1) < 2) break;
      return (value.slice(-1, 1) < value.slice(-1, 0, -1)).any(-1, true);
    case Structure::kSimplex:
      return value < 0;
    case Structure::kCovariance:
    case Structure::kCorrelation:
      return (std::get<1>(at::linalg_cholesky_ex(value.detach())) != 0).unsqueeze(-1).unsqueeze(-1);
    case Structure::kCovarianceCholesky:
    case Structure::kCorrelationCholesky:
      return (diagonal_of(value) <= 0).unsqueeze(-1);
  }
  return {};
}

}  // namespace

int64_t axes_of(Structure structure) {
  if (structure == Structure::kNone) return 0;
  return structure < Structure::kCovariance ? 1 : 2;
}

at::Tensor breaks_equations(Structure structure, const at::Tensor& value) {
  switch (structure) {
    case Structure::kNone:
    case Structure::kOrdered:
      break;
    case Structure::kSimplex:
      return differs(value.sum(-1, true), 1);
    case Structure::kSumToZero:
      return value.sum(-1, true).abs() > kTolerance * value.abs().sum(-1, true);
    case Structure::kCovariance:
      return asymmetric(value);
    case Structure::kCorrelation:
      return asymmetric(value).logical_or(differs(diagonal_of(value), 1).unsqueeze(-1));
    case Structure::kCovarianceCholesky:
      return value.triu(1) != 0;
    case Structure::kCorrelationCholesky:
      return (value.triu(1) != 0).logical_or(differs(value.square().sum(-1, true), 1));
  }
  return {};
}

at::Tensor Support::excludes(const at::Tensor& value) const {
  at::Tensor mask;
  if (lower && !periodic) add_to_mask(mask, value < lower->tensor());
  if (upper && !periodic) add_to_mask(mask, value > upper->tensor());
  if (integer) add_to_mask(mask, value > value.floor());
  if (total) add_to_mask(mask, value.sum(-1, true) != total->tensor());
  add_to_mask(mask, breaks_equations(structure, value));
  add_to_mask(mask, breaks_inequalities(structure, value));
  return mask;
}

at::Tensor interior(const Support& support, const at::Tensor& like) {
  if (axes_of(support.structure) == 2) return at::eye(like.size(-1), like.options());
  if (support.structure == Structure::kSimplex) {
    return Operand(1.0 / static_cast<double>(like.size(-1))).tensor();
  }
  // A bound that is a tensor may be infinite in some entries.
  const auto or_else = [](const Operand& bound, const at::Tensor& point,
                          const at::Tensor& instead) {
    return std::isfinite(bound.number().value_or(NAN))
               ? point
               : at::where(bound.tensor().isinf(), instead, point);
  };
  const double margin = support.integer ? 0 : 1;
  at::Tensor point = Operand(0).tensor();
  if (const auto& upper = support.upper) point = or_else(*upper, upper->tensor() - margin, point);
  if (!support.lower) return point;
  const at::Tensor& lower = support.lower->tensor();
  at::Tensor above = lower + margin;
  if (const auto& upper = support.upper; upper && !support.integer) {
    above = or_else(*upper, (lower + upper->tensor()) / 2, above);
  }
  return or_else(*support.lower, above, point);
}

const char* describe(Structure structure) {
  constexpr std::array kTexts{"",
                              "in increasing order",
                              "numbers from 0 to 1 that sum to 1 along the last axis",
                              "numbers that sum to 0 along the last axis",
                              "symmetric and positive definite",
                              "symmetric and positive definite, with a diagonal of 1",
                              "lower triangular with a positive diagonal",
                              "lower triangular with a positive diagonal, and rows of length 1"};
  return kTexts.at(static_cast<size_t>(structure));
}

const char* describe(Domain domain) {
  constexpr std::array kTexts{"a number", "positive and finite", "0 or more and finite",
                              "from 0 to 1", "a whole number, 0 or more"};
  const Structure structure = structure_of(domain);
  return structure != Structure::kNone ? describe(structure)
                                       : kTexts.at(static_cast<size_t>(domain));
}

at::Tensor is_invalid(Domain domain, const at::Tensor& value) {
  // A real argument may be infinite: a log rate, or the bound that Flat lacks.
  at::Tensor invalid = domain == Domain::kReal ? value.isnan() : ~value.isfinite();
  add_to_mask(invalid, excludes(domain, value));
  return invalid;
}

Structure structure_of(Domain domain) {
  switch (domain) {
    case Domain::kSimplex:
      return Structure::kSimplex;
    case Domain::kOrdered:
      return Structure::kOrdered;
    case Domain::kPositiveDefinite:
      return Structure::kCovariance;
    case Domain::kCholeskyFactor:
      return Structure::kCovarianceCholesky;
    default:
      return Structure::kNone;
  }
}

at::Tensor excludes(Domain domain, const at::Tensor& value) {
  switch (domain) {
    case Domain::kPositive:
      return value <= 0;
    case Domain::kNonNegative:
      return value < 0;
    case Domain::kProbability:
      return Support{.lower = 0, .upper = 1}.excludes(value);
    case Domain::kCount:
      return Support{.lower = 0, .integer = true}.excludes(value);
    default:
      return Support{.structure = structure_of(domain)}.excludes(value);
  }
}

}  // namespace bayesgpu
