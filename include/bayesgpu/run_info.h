#pragma once
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

/// What the sampler reported of each kept draw. Every tensor is `[chain, draw]`.
struct SampleStats {
  at::Tensor lp;  ///< The log density on the unconstrained scale.
  at::Tensor acceptance_rate;
  at::Tensor step_size;
  at::Tensor energy;
  at::Tensor tree_depth;             ///< int64
  at::Tensor n_steps;                ///< int64
  at::Tensor diverging;              ///< bool
  at::Tensor reached_max_treedepth;  ///< bool
};

/// Wall-clock seconds.
struct Seconds {
  double compile = 0;   ///< Opening the device, tracing, recording, compiling and checking.
  double warmup = 0;    ///< Initialisation included.
  double sampling = 0;  ///< Diagnostics and discarded draws included.
  double total = 0;
};

/// How a fit was made.
struct RunInfo {
  std::string status = "finished";
  std::string engine;
  std::string device;
  std::string metric;
  /// Of the inverse metric that warm-up left: variances on the unconstrained scale.
  std::vector<double> inverse_metric_diagonal;
  uint64_t seed = 0;
  int64_t warmup = 0;     ///< Iterations of each chain.
  int64_t gradients = 0;  ///< Of all chains, warm-up included.
  /// Groups of neighbouring chains, equal in size to within one, that shared a start; 0 if none.
  int64_t superchains = 0;
  int64_t max_depth = 10;
  double target_accept = 0.8;
  /// The bulk and tail ESS that the verdict asks for.
  double target_ess = 400;
  Seconds seconds;
  /// Things worth knowing that do not put the result in doubt.
  std::vector<std::string> notices;
  /// Trouble that the sampler itself saw. Any entry denies a clean verdict.
  std::vector<std::string> warnings;
  /// The sampler or approximation that made the draws, by the name of its option or function.
  std::string method = "nuts";
  /// Of the arithmetic on rows of data.
  std::string precision = "float64";
  /// Of "hmc".
  std::optional<double> trajectory_length;
  /// Of an approximation: the shape of its importance ratios' tail. Above 0.7 it is unreliable.
  std::optional<double> pareto_k;
};

}  // namespace bayesgpu
