#include "csrc/distributions/support.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>

#include "csrc/distributions/axes.h"

namespace bayesgpu {
namespace {

// Wide enough for values that were computed in float32, or written with seven digits.
constexpr double kTolerance = 1e-6;

at::Tensor differs(const at::Tensor& value, double from) {
  return (value - from).abs() > kTolerance;
}

at::Tensor diagonal_of(const at::Tensor& matrix) { return matrix.diagonal(0, -2, -1); }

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
  if (lower) add_to_mask(mask, value < lower->tensor());
  if (upper) add_to_mask(mask, value > upper->tensor());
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
  if (!support.lower) return support.upper ? support.upper->tensor() - 1 : Operand(0).tensor();
  const at::Tensor& lower = support.lower->tensor();
  if (support.integer) return lower;
  return support.upper ? (lower + support.upper->tensor()) / 2 : lower + 1;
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
