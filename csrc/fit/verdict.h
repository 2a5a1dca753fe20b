#pragma once
#include <memory>
#include <string>
#include <vector>

#include "csrc/fit/fit_state.h"

namespace bayesgpu {

inline constexpr double kRhatLimit = 1.01;

inline bool is_gradient_free(const RunInfo& info) {
  return info.method == "rwmh" || info.method == "slice";
}

/// The statistics that a verdict rests on.
struct Evidence;

/// The verdict on a fit's parameters and lp.
struct Assessment {
  /// Whether `warnings` is empty.
  bool converged = false;
  /// Whether R-hat and ESS pass and no chain stands apart. Further draws cannot cure what else
  /// denies `converged` (divergences, the sampler's own warnings), so this is the stopping rule.
  bool mixed = false;
  /// Those of `info.warnings`, then the diagnostics' own.
  std::vector<std::string> warnings;
  /// Over the entries that move. An ESS that cannot be estimated counts as 0, and such an R-hat as
  /// infinite. R-hat is the nested one if there are superchains.
  double min_ess_bulk = 0;
  double min_ess_tail = 0;
  double max_rhat = 0;

  std::shared_ptr<const Evidence> evidence;
};

/// Reads `variables`, `values`, `stats` and `info`. With superchains, chain c of C must be in
/// superchain `c * info.superchains / C`.
Assessment assess(const FitState& state);

/// The verdict from `evidence` of the same draws, under the present `state.info`.
Assessment judge(const FitState& state, std::shared_ptr<const Evidence> evidence);

}  // namespace bayesgpu
