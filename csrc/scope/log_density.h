#pragma once
#include <ATen/core/Tensor.h>

#include <exception>
#include <functional>
#include <string>

namespace bayesgpu {

class CallObserver;
class ConstantCache;

/// The log density of one chain on the unconstrained scale: all that engines know of a model.
struct LogDensity {
  /// Maps a float64 `[dim]` tensor to a scalar. Must be called under a ModelScope.
  std::function<at::Tensor(const at::Tensor&)> function;
  /// A CPU position at which `function` does not throw, and is finite if such a one was found.
  at::Tensor example;
  /// Whether `function` writes into tensors, which the scope then has to make safe.
  bool writes_in_place = true;

  int64_t dim() const { return example.numel(); }
};

struct ValueAndGradient {
  at::Tensor value;
  at::Tensor gradient;
};

/// One chain by plain autograd, under a ModelScope, whatever the caller's grad or inference mode.
/// The function's argument shares `position`'s storage. Exceptions from the model pass through.
ValueAndGradient differentiate(const LogDensity& density, const at::Tensor& position,
                               CallObserver* observer = nullptr);

/// The same for positions `[n, dim]` at once, under vmap. Throws if the model cannot be batched.
ValueAndGradient differentiate_batch(const LogDensity& density, const at::Tensor& positions,
                                     ConstantCache* constants, CallObserver* observer = nullptr);

/// Whether an exception from a model means that the position is outside its domain, and so has
/// density zero, rather than that something is broken.
bool is_rejection(const std::exception& error);

/// An exception's message, without the C++ backtrace that LibTorch adds to its own.
std::string message_of(const std::exception& error);

}  // namespace bayesgpu
