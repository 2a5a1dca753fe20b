#pragma once
#include <ATen/core/Tensor.h>

#include <vector>

#include "csrc/approximate/evaluator.h"

namespace bayesgpu::approximate {

/// The shape of the log density around an optimum.
struct Curvature {
  /// `[count, dim]`: steps of one standard deviation, in independent directions. The sum of their
  /// outer products is the inverse of the Hessian, over the directions in which it has one.
  at::Tensor axes;
  /// Of `axes`, if none is `loose`.
  double log_determinant = 0;
  /// `[dim - count, dim]`: directions in which the density does not fall like a normal one, as at
  /// a bound or along a ridge. Each is about as long as the scales of its coordinates.
  at::Tensor loose;
  /// For each of those, the coordinates that take part in it.
  std::vector<std::vector<int64_t>> involved;
  /// What Newton's method could still gain.
  double gain = 0;
};

/// Takes the Hessian by central differences of gradients, and tests it against the density. Newton
/// steps meanwhile move `optimum` to the top, to within rounding.
Curvature measure_curvature(Evaluator& evaluator, Point& optimum, uint64_t seed);

}  // namespace bayesgpu::approximate
