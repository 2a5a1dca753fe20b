#pragma once
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

// Recurrences for models. Their functions may capture parameters, and declare no sites.

namespace bayesgpu {

/// Applies `state = step(state, inputs[t])` for each t along the inputs' first axis, and returns
/// the state after every step, stacked on a new first axis. The state keeps its shape.
at::Tensor scan(const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& step,
                const at::Tensor& initial, const at::Tensor& inputs);

/// The same for a state of several tensors, and inputs of one length.
std::vector<at::Tensor> scan(
    const std::function<std::vector<at::Tensor>(const std::vector<at::Tensor>&,
                                                const std::vector<at::Tensor>&)>& step,
    const std::vector<at::Tensor>& initial, const std::vector<at::Tensor>& inputs);

struct OdeOptions {
  /// The time of the initial state.
  double start = 0;
  /// Equal steps from each time to the next. The error falls with their fourth power.
  int64_t steps = 10;
};

/// Solves `d state / dt = slope(t, state)` by the classical Runge-Kutta method, and returns the
/// state at each of the `times`, which are data and must not decrease, as `[time, ...]`.
at::Tensor ode(const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& slope,
               const at::Tensor& initial, const at::Tensor& times, const OdeOptions& options = {});

}  // namespace bayesgpu
