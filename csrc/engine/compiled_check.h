#pragma once
#include <optional>
#include <string>

#include "csrc/scope/log_density.h"

namespace bayesgpu {

/// Positions `[n, dim]` around the density's example, none of them the example itself.
at::Tensor check_points(const LogDensity& density);

/// Describes how a value and gradient at one position (all on the CPU) differ from autograd's, if
/// by more than rounding and the model's conditioning explain.
std::optional<std::string> compare_with_autograd(const LogDensity& density,
                                                 const at::Tensor& position,
                                                 const ValueAndGradient& compiled);

}  // namespace bayesgpu
