#include "csrc/engine/precision_switch.h"

#include <ATen/TensorOperators.h>

#include <utility>

namespace bayesgpu {
namespace {

// Of the energy, as a root mean square over chains. An error this size changes a draw's weight by
// 5%, which is well below the leapfrog's own. Half of it is asked for at first, so that chance
// seldom ends float32 once it has begun.
constexpr double kLargestEnergyError = 0.05;
// Of most chains' gradients, relative to their length.
constexpr double kLargestGradientError = 0.05;

}  // namespace

PrecisionSwitch::PrecisionSwitch(at::Tensor arguments, at::Tensor float32_arguments)
    : arguments_(std::move(arguments)),
      float64_arguments_(arguments_.clone()),
      float32_arguments_(std::move(float32_arguments)) {}

void PrecisionSwitch::review(Evaluate evaluate) {
  if (given_up_) return;
  const bool was_float32 = is_float32_;
  select(false);
  const ValueAndGradient exact = evaluate();
  select(true);
  const ValueAndGradient rounded = evaluate();

  const double margin = was_float32 ? 1 : 0.5;
  const at::Tensor energy_error = (rounded.value - exact.value).square().mean().sqrt();
  const at::Tensor gradient_error = (rounded.gradient - exact.gradient).norm(2, 1);
  const bool accurate =
      energy_error.item<double>() <= margin * kLargestEnergyError &&
      (gradient_error <= margin * kLargestGradientError * exact.gradient.norm(2, 1))
              .to(at::kDouble)
              .mean()
              .item<double>() >= 0.5;
  select(accurate);
  given_up_ = was_float32 && !accurate;
}

ValueAndGradient PrecisionSwitch::in_float64(Evaluate evaluate) {
  const bool was_float32 = is_float32_;
  select(false);
  ValueAndGradient result = evaluate();
  select(was_float32);
  return result;
}

void PrecisionSwitch::select(bool float32) {
  if (std::exchange(is_float32_, float32) == float32) return;
  arguments_.copy_(float32 ? float32_arguments_ : float64_arguments_);
}

}  // namespace bayesgpu
