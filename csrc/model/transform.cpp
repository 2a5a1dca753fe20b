#include "csrc/model/transform.h"

#include "csrc/distributions/formulas.h"

namespace bayesgpu {
namespace {

// Measured from the nearer bound, so that a value close to either keeps its digits.
at::Tensor in_interval(const at::Tensor& lower, const at::Tensor& upper, const FoldedLogit& u) {
  const at::Tensor fraction = u.odds / (u.odds + 1);
  return at::where(u.positive, upper, lower) + (upper - lower) * u.sign * fraction;
}

}  // namespace

at::Tensor constrain(const Support& support, const at::Tensor& position) {
  const auto& [lower, upper, integer, structure, total] = support;
  if (lower && upper) return in_interval(lower->tensor(), upper->tensor(), FoldedLogit(position));
  if (lower) return lower->is(0) ? position.exp() : lower->tensor() + position.exp();
  return upper ? upper->tensor() - position.exp() : position;
}

Transformed transform(const Support& support, const at::Tensor& position) {
  const auto& [lower, upper, integer, structure, total] = support;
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
  const auto& [lower, upper, integer, structure, total] = support;
  if (lower && upper) return (value - lower->tensor()).log() - (upper->tensor() - value).log();
  if (lower) return (value - lower->tensor()).log();
  return upper ? (upper->tensor() - value).log() : value;
}

}  // namespace bayesgpu
