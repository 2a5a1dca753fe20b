#include "csrc/model/transform.h"

#include <limits>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/formulas.h"
#include "csrc/model/structures.h"

namespace bayesgpu {
namespace {

// Measured from the nearer bound, so that a value close to either keeps its digits.
at::Tensor in_interval(const at::Tensor& lower, const at::Tensor& upper, const FoldedLogit& u) {
  const at::Tensor fraction = u.odds / (u.odds + 1);
  return at::where(u.positive, upper, lower) + (upper - lower) * u.sign * fraction;
}

}  // namespace

std::vector<int64_t> position_shape(Structure structure, at::IntArrayRef shape) {
  std::vector<int64_t> result = shape.vec();
  if (structure == Structure::kSimplex || structure == Structure::kSumToZero) --result.back();
  if (axes_of(structure) == 2) {
    const bool has_scales =
        structure == Structure::kCovariance || structure == Structure::kCovarianceCholesky;
    result.pop_back();
    result.back() = shape.back() * (shape.back() + (has_scales ? 1 : -1)) / 2;
  }
  return result;
}

at::Tensor constrain(const Support& support, const at::Tensor& position) {
  const auto& lower = support.lower;
  const auto& upper = support.upper;
  if (support.structure != Structure::kNone)
    return transform_structure(support, position).variate.value;
  if (lower && upper) return in_interval(lower->tensor(), upper->tensor(), FoldedLogit(position));
  if (lower) return lower->is(0) ? position.exp() : lower->tensor() + position.exp();
  return upper ? upper->tensor() - position.exp() : position;
}

Transformed transform(const Support& support, const at::Tensor& position) {
  const auto& lower = support.lower;
  const auto& upper = support.upper;
  if (support.structure != Structure::kNone) return transform_structure(support, position);
  if (lower && upper) {
    const FoldedLogit u(position);
    const at::Tensor normaliser = u.odds.log1p();
    const at::Tensor log_far = (upper->tensor() - lower->tensor()).log() - normaliser;
    const at::Tensor log_near = log_far + u.log_odds;
    return {{in_interval(lower->tensor(), upper->tensor(), u),
             at::where(u.positive, log_far, log_near), at::where(u.positive, log_near, log_far)},
            log_near - normaliser};
  }
  Transformed result{{constrain(support, position)}};
  if (lower) result.log_jacobian = result.variate.log_above_lower = position;
  if (upper) result.log_jacobian = result.variate.log_below_upper = position;
  return result;
}

at::Tensor unconstrain(const Support& support, const at::Tensor& value) {
  const auto& lower = support.lower;
  const auto& upper = support.upper;
  if (support.structure != Structure::kNone) {
    const at::Tensor outside = any_in_event(support.excludes(value), axes_of(support.structure));
    at::Tensor position = unconstrain_structure(support, value);
    if (!outside.defined()) return position;
    return at::where(outside.unsqueeze(-1), std::numeric_limits<double>::quiet_NaN(), position);
  }
  if (lower && upper) return (value - lower->tensor()).log() - (upper->tensor() - value).log();
  if (lower) return (value - lower->tensor()).log();
  return upper ? (upper->tensor() - value).log() : value;
}

}  // namespace bayesgpu
