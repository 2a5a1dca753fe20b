#pragma once
#include <bayesgpu/distribution.h>

#include <vector>

// The smooth maps from unconstrained positions onto each continuous support. A structure takes its
// coordinates from the position's last axis; all other axes are a batch.

namespace bayesgpu {

struct Transformed {
  Variate variate;
  /// Of each entry, or of each vector or matrix of a structure. Undefined if it is 0.
  at::Tensor log_jacobian;
};

/// The shape of the position that gives a value of `shape`.
std::vector<int64_t> position_shape(Structure structure, at::IntArrayRef shape);

Transformed transform(const Support& support, const at::Tensor& position);

/// The value that `transform` gives, for less work.
at::Tensor constrain(const Support& support, const at::Tensor& position);

/// The inverse of `constrain`. Not finite for a value outside the support or on its edge.
at::Tensor unconstrain(const Support& support, const at::Tensor& value);

}  // namespace bayesgpu
