#pragma once
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <vector>

namespace c10 {
class OperatorHandle;
}

namespace bayesgpu {

/// Sees every leaf ATen call of a model's forward and backward pass: composites are already
/// decomposed and operands already promoted.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  /// The call's arguments are the last entries of `stack`. They must be replaced with its results,
  /// as `run` does. ATen calls made from here bypass the model scope.
  virtual void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
                       c10::function_ref<void()> run) = 0;
};

}  // namespace bayesgpu
