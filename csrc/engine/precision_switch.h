#pragma once
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "csrc/scope/log_density.h"

namespace bayesgpu {

/// Chooses between the float64 and the float32 form of a compiled program.
///
/// The kernel holds both, and its arguments say which to run. They are changed in place, so tiles
/// and captured graphs follow.
class PrecisionSwitch {
 public:
  /// Runs the program at some positions: values `[n]` and gradients `[n, dim]`.
  using Evaluate = c10::function_ref<ValueAndGradient()>;

  /// `arguments` are the ones in use, and select float64.
  PrecisionSwitch(at::Tensor arguments, at::Tensor float32_arguments);

  bool is_float32() const { return is_float32_; }
  /// See Engine::review_precision.
  void review(Evaluate evaluate);
  ValueAndGradient in_float64(Evaluate evaluate);

 private:
  void select(bool float32);

  at::Tensor arguments_;
  at::Tensor float64_arguments_;
  at::Tensor float32_arguments_;
  bool is_float32_ = false;
  bool given_up_ = false;
};

}  // namespace bayesgpu
