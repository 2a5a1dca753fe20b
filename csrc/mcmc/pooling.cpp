#include "csrc/mcmc/pooling.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "csrc/mcmc/host_vectors.h"

namespace bayesgpu::sampling {
namespace {

/// The draws at the end of a window that a chain is judged on.
constexpr int64_t kRecentDraws = 10;

/// Evenly spaced `chains`, as few as give a metric all the draws it can use.
std::vector<int64_t> enough_of(const std::vector<int64_t>& chains, const Trace& trace,
                               MetricKind kind) {
  const int64_t dim = trace.points.size(3);
  const int64_t draws = std::max<int64_t>(2048, kind == MetricKind::kDense ? 8 * dim : 0);
  const int64_t count = std::clamp<int64_t>(draws / trace.points.size(2), 1, std::ssize(chains));
  std::vector<int64_t> some(count);
  for (int64_t i = 0; i < count; ++i) some[i] = chains[i * std::ssize(chains) / count];
  return some;
}

at::Tensor points_of(const std::vector<int64_t>& chains, const Trace& trace) {
  if (std::ssize(chains) == trace.points.size(1)) return trace.points;
  return trace.points.index_select(1, to_tensor(chains, trace.points.device()));
}

/// The root mean square of each chain's scaled gradients, for centred `[2, chain, draw, dim]`.
at::Tensor roughness(const at::Tensor& centred, const at::Tensor& scales) {
  return (centred[1] * scales).square().mean({1, 2}).sqrt();
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

Health check_health(const Trace& trace) {
  const int64_t chains = trace.points.size(1);
  const int64_t draws = trace.points.size(2);
  const double dim = trace.points.size(3);
  const int64_t recent = std::min(draws, kRecentDraws);
  const int64_t half = draws / 2;
  const at::Tensor lp = trace.statistics[kLp];
  const at::Tensor positions = trace.points[0];
  const at::Tensor last = trace.points[-1].narrow(1, draws - recent, recent);
  const at::Tensor spread = trace.has_gradients() ? last : centre(last);
  const std::vector<double> summaries = to_vector(
      at::stack({lp.narrow(1, draws - recent, recent).sum(1),
                 (spread * spread).sum(1).clamp_min_(1e-40).log_().sum(1),
                 (positions.select(1, -1) - positions.select(1, draws - recent)).abs_().sum(1),
                 (lp.narrow(1, draws - half, half) - lp.narrow(1, 0, half)).sum(1)},
                1));

  // The log of a mass is that of a density plus that of a width, which the gradients or the
  // draws give.
  constexpr double kHopeless = -std::numeric_limits<double>::infinity();
  std::vector<double> scores(chains, kHopeless);
  Health health;
  for (int64_t chain = 0; chain < chains; ++chain) {
    const double* summary = &summaries[4 * chain];
    const double score = summary[0] / recent + summary[1] / (trace.has_gradients() ? -2 : 2);
    if (!std::isfinite(score + summary[2] + summary[3]) || summary[2] == 0) continue;
    scores[chain] = score;
    health.moving.push_back(chain);
  }
  const double pass_mark = std::ranges::max(scores) - (20 + dim / 2);
  double drift = 0;
  for (int64_t chain = 0; chain < chains; ++chain) {
    const bool healthy = scores[chain] != kHopeless && scores[chain] >= pass_mark;
    (healthy ? health.healthy : health.unhealthy).push_back(chain);
    if (healthy) drift += summaries[4 * chain + 3] / half;
  }
  // Half the standard deviation that the log density of a normal has.
  const double slight = health.healthy.size() * std::sqrt(dim / 2) / 2;
  health.level = std::abs(drift) < slight;
  health.travelling = drift > 30 * slight;
  return health;
}

at::Tensor pool_healthy(const Trace& trace, const Health& health, MetricKind kind) {
  const at::Tensor points = points_of(enough_of(health.healthy, trace, kind), trace);
  // While some chains stray, the others may be far apart too.
  return health.unhealthy.empty() ? centre(points.flatten(1, 2)) : centre(points).flatten(1, 2);
}

at::Tensor pool_moving(const Trace& trace, const Health& health, MetricKind kind,
                       const at::Tensor& scales) {
  const at::Tensor healthy = centre(points_of(enough_of(health.healthy, trace, kind), trace));
  const at::Tensor moving = centre(points_of(enough_of(health.moving, trace, kind), trace));
  const double typical = median(to_vector(roughness(healthy, scales).nan_to_num()));
  const at::Tensor weights = (typical / roughness(moving, scales)).nan_to_num(1).clamp_max(1);
  return (moving * weights.view({-1, 1, 1})).flatten(1, 2);
}

void restart_unhealthy(Chains& chains, const Trace& trace, const Health& health,
                       const Settings& settings) {
  const int64_t draws = trace.points.size(2);
  const auto group_of = [&](int64_t chain) { return settings.group_of(chain); };
  std::vector<double> step_sizes = chains.step_sizes();
  std::vector<int64_t> rows;
  for (const int64_t chain : health.unhealthy) {
    auto donors = std::ranges::equal_range(health.healthy, group_of(chain), {}, group_of);
    if (donors.empty()) {
      // One donor group for the whole superchain, so that nested R-hat can still tell modes apart.
      const int64_t other = health.healthy[group_of(chain) * 7919 % health.healthy.size()];
      donors = std::ranges::equal_range(health.healthy, group_of(other), {}, group_of);
    }
    const int64_t donor = donors[chain % std::ssize(donors)];
    const int64_t age = std::ssize(rows) % std::min(draws, kRecentDraws);
    rows.push_back(donor * draws + draws - 1 - age);
    step_sizes[chain] = step_sizes[donor];
  }
  const at::Device device = trace.points.device();
  chains.positions().index_copy_(
      0, to_tensor(health.unhealthy, device),
      trace.points[0].flatten(0, 1).index_select(0, to_tensor(rows, device)));
  chains.set_step_sizes(step_sizes);
}

}  // namespace bayesgpu::sampling
