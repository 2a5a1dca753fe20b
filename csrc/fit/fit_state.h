#pragma once
#include <bayesgpu/run_info.h>
#include <bayesgpu/variable.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "csrc/fit/draw_group.h"
#include "csrc/fit/origin.h"

namespace bayesgpu {

/// Where `optimize` puts each variable's standard errors, as one draw.
inline constexpr const char* kStandardErrorGroup = "standard_error";

/// Everything behind a Fit. Without a posterior, `values` is undefined and all draws are in
/// `groups`.
struct FitState {
  /// Parameters and deterministics, in the order of their sites.
  std::vector<Variable> variables;
  /// The parameters' entries, `[chain, draw, value]`, with any strides, on the fit's device.
  at::Tensor values;
  /// Computes the named deterministic, `[n, shape...]`, from values `[n, value]`.
  std::function<at::Tensor(const std::string&, const at::Tensor&)> derive;
  /// Deterministics that need no `derive`, as in a loaded fit.
  std::map<std::string, DrawSource> stored;
  /// Only `lp`, unless Markov chains made the draws.
  SampleStats stats;
  RunInfo info;
  Origin origin;
  /// Besides the sampler's own two.
  std::vector<DrawGroup> groups;

  bool was_sampled() const { return values.defined(); }
  /// Whether the posterior is a sampler's, and not an approximation or an optimum.
  bool has_chains() const { return stats.diverging.defined(); }
  /// "posterior" and "sample_stats" if a sampler ran, and then `groups`.
  std::vector<DrawGroup> all_groups() const;
};

struct SampleStatistic {
  const char* name;
  at::Tensor SampleStats::* member;
  at::ScalarType dtype;
};

/// The variables of "sample_stats".
inline constexpr auto kSampleStatistics = std::to_array<SampleStatistic>({
    {"lp", &SampleStats::lp, at::kDouble},
    {"acceptance_rate", &SampleStats::acceptance_rate, at::kDouble},
    {"step_size", &SampleStats::step_size, at::kDouble},
    {"energy", &SampleStats::energy, at::kDouble},
    {"tree_depth", &SampleStats::tree_depth, at::kLong},
    {"n_steps", &SampleStats::n_steps, at::kLong},
    {"diverging", &SampleStats::diverging, at::kBool},
    {"reached_max_treedepth", &SampleStats::reached_max_treedepth, at::kBool},
});

}  // namespace bayesgpu
