#pragma once
#include "csrc/model/transform.h"

// The transforms of supports that have a structure. docs/multivariate.md gives their formulas.

namespace bayesgpu {

Transformed transform_structure(const Support& support, const at::Tensor& position);

/// For a value that has the structure.
at::Tensor unconstrain_structure(const Support& support, const at::Tensor& value);

}  // namespace bayesgpu
