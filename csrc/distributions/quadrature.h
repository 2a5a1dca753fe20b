#pragma once
#include <ATen/core/Tensor.h>

#include <functional>

// Integrals with a fixed number of nodes, which lie along a new last axis. The nodes are constants
// to autograd, so the gradient is the same rule applied to the integrand's gradient.

namespace bayesgpu {

/// Gets the nodes, and so must unsqueeze the tensors that it captures.
using Integrand = std::function<at::Tensor(const at::Tensor&)>;

/// From 0 to `length`, by Gauss-Legendre.
at::Tensor integrate(const at::Tensor& length, int nodes, const Integrand& integrand);

/// From 0 to infinity, of a function that starts like exp(-slope s - curvature s^2 / 2) and then
/// falls at least exponentially. The relative error is below 1e-11.
at::Tensor integrate_tail(const at::Tensor& slope, const at::Tensor& curvature,
                          const Integrand& integrand);

}  // namespace bayesgpu
