#pragma once
#include <bayesgpu/distribution.h>

namespace bayesgpu {

/// A point of the support at which the formulas and their gradients are finite. It broadcasts
/// against `like`, whose last axes give a structure its size.
at::Tensor interior(const Support& support, const at::Tensor& like);

/// The structure that an argument of the domain has.
Structure structure_of(Domain domain);

/// What something must be, such as "from 0 to 1".
const char* describe(Domain domain);
const char* describe(Structure structure);

/// Marks what `excludes` does, and also NaN and the infinities that the domain does not allow.
at::Tensor is_invalid(Domain domain, const at::Tensor& value);

/// Marks the vectors or matrices that break an equation of the structure, such as a sum of 1 or
/// symmetry, beyond rounding. The mask broadcasts to `value`, and is undefined if none can.
at::Tensor breaks_equations(Structure structure, const at::Tensor& value);

}  // namespace bayesgpu
