#pragma once
#include <bayesgpu/options.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "csrc/mcmc/metric.h"
#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// A run that sets its own length keeps at least this many draws of each chain.
constexpr int64_t kFewestDraws = 50;

/// Throws std::invalid_argument, naming the option, for one that is wrong whatever the model.
void validate(const Options& options);

/// For a run that was given none.
uint64_t fresh_seed();

/// Valid options with every default filled in.
struct Settings {
  at::Device device = at::kCPU;
  int64_t chains = 16;
  /// Groups of neighbouring chains that start together; 0 if all start apart.
  int64_t superchains = 0;
  std::optional<int64_t> warmup;
  int thin = 1;
  uint64_t seed = 0;
  MetricKind metric_kind = MetricKind::kAuto;
  std::optional<Metric> metric;
  /// Whether a gradient costs far more than a metric of many directions does.
  bool costly_gradient = false;
  /// What keeping and judging a draw costs, in gradients.
  double draw_cost = 0.5;
  std::optional<double> step_size;

  /// None if warm-up is to choose between NUTS and HMC.
  std::optional<Method> method;
  std::optional<double> trajectory_length;
  std::optional<double> target_accept;
  int max_depth = 10;
  double target_ess = 1000;
  std::optional<int64_t> draws;
  int64_t max_draws = 10000;

  bool gradients() const { return uses_gradients(method.value_or(Method::kNuts)); }

  /// Numbers the groups of chains that start together.
  int64_t group_of(int64_t chain) const {
    return superchains > 0 ? chain * superchains / chains : chain;
  }
};

/// The sizes of a model that defaults and memory depend on.
struct ModelSize {
  int64_t dim;
  int64_t values;
  int64_t data_entries;
};

/// A GPU wants many chains, but each pays for its own warm-up, so fewer as the model grows.
int64_t default_chains(at::Device device, const ModelSize& model);

/// Throws std::invalid_argument if the options do not suit the model or need more memory than the
/// device has, and std::runtime_error if the device cannot be used.
Settings resolve(const Options& options, const ModelSize& model);

/// As the option spells it.
std::string name_of(Method method);

/// "chain 3" or "chains 0, 5, 8 and 12 more".
std::string name_chains(const std::vector<int64_t>& chains);

}  // namespace bayesgpu::sampling
