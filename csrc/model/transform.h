#pragma once
#include <bayesgpu/distribution.h>

// The smooth maps from the real line onto each continuous support, entry by entry.

namespace bayesgpu {

struct Transformed {
  Variate variate;
  /// Of each entry. Undefined for the identity.
  at::Tensor log_jacobian;
};

Transformed transform(const Support& support, const at::Tensor& position);

/// The value that `transform` gives, for less work.
at::Tensor constrain(const Support& support, const at::Tensor& position);

/// The inverse of `constrain`. Not finite for a value on or outside a bound.
at::Tensor unconstrain(const Support& support, const at::Tensor& value);

}  // namespace bayesgpu
