#pragma once
#include "csrc/approximate/mixture.h"

// From an approximation to draws, and to the verdict on them.

namespace bayesgpu::approximate {

/// A mode whose log mass is this far below another's changes no summary much.
inline constexpr double kNegligibleLogMass = 5;

/// Draws from the mixture, and compares it with the posterior by Pareto-smoothed
/// importance sampling. With `resample`, the draws are then corrected by their weights, if enough
/// of them count. Sets the session's Pareto k, and warns if the result cannot be relied on.
Outcome draw_and_judge(const Session& session, Mixture parts, int64_t draws, bool resample);

/// Draws from the mixture as it is.
Outcome draw_plainly(const Session& session, const Mixture& parts, int64_t draws);

/// For an approximation of one mode, where another was found that may matter.
void warn_of_modes(const Session& session);

}  // namespace bayesgpu::approximate
