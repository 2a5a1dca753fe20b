#pragma once
#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <bayesgpu/distribution.h>

#include "csrc/distributions/catalogue.h"

// What the families share. Gradients are autograd's, so a `where` masks the input of a singular
// function and never its output: the branch not taken would give 0 * inf.

namespace bayesgpu {

using Arguments = Family::Arguments;

/// weight * log(x), which is 0 where both are.
inline at::Tensor times_log(const at::Tensor& weight, const at::Tensor& x) {
  return weight * at::where((weight == 0).logical_and(x == 0), 1.0, x).log();
}

/// weight * log(1 - x), which is 0 where the weight and 1 - x both are.
inline at::Tensor times_log_complement(const at::Tensor& weight, const at::Tensor& x) {
  return weight * (-at::where((weight == 0).logical_and(x == 1), 0.0, x)).log1p();
}

/// A logit reflected onto the side where exp cannot overflow. A formula in these terms is smooth
/// on each side, so its gradient is right at 0 too, which that of abs() is not.
struct FoldedLogit {
  explicit FoldedLogit(const at::Tensor& logit)
      : positive(logit > 0),
        sign(at::where(positive, -1.0, 1.0)),
        log_odds(logit * sign),
        odds(log_odds.exp()) {}

  at::Tensor positive;
  at::Tensor sign;
  /// Of the less likely outcome.
  at::Tensor log_odds;
  at::Tensor odds;
};

}  // namespace bayesgpu
