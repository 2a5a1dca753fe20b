#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/run_info.h>
#include <bayesgpu/summary.h>
#include <bayesgpu/variable.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu {

struct Assessment;
struct FitState;

/// Posterior draws and their diagnostics. Immutable, cheap to copy and safe to share among threads.
class Fit {
 public:
  explicit Fit(FitState state);
  /// Reuses the statistics in `assessment`, which must be of the same draws.
  Fit(FitState state, Assessment assessment);

  /// Every parameter and deterministic, "lp", and the verdict.
  Summary summary() const;
  /// The same with the named variables only. The verdict still covers every parameter.
  Summary summary(const std::vector<std::string>& names) const;

  /// A copy of the draws of a parameter, a deterministic or "lp", as `[chain, draw, shape...]` on
  /// the fit's device. Throws std::invalid_argument, listing the names, for an unknown one.
  at::Tensor draws(std::string_view name) const;
  /// A copy of what the sampler reported of each draw.
  SampleStats stats() const;

  bool converged() const;
  /// Why the fit has not converged, and what to try next. Empty if it has.
  const std::vector<std::string>& warnings() const;

  int64_t chain_count() const;
  /// Of each chain.
  int64_t draw_count() const;
  /// Parameters and deterministics, in the order of their sites.
  const std::vector<Variable>& variables() const;
  const RunInfo& info() const;

 private:
  struct Shared;
  std::shared_ptr<const Shared> shared_;
};

}  // namespace bayesgpu
