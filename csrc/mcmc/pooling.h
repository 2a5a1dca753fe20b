#pragma once
// Many chains learn a metric faster than one, but some of them always stray or stick, and their
// huge gradients would wreck it for all.

#include <vector>

#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/settings.h"

namespace bayesgpu::sampling {

/// How the chains fared in a window. The lists are in order.
struct Health {
  std::vector<int64_t> healthy;
  std::vector<int64_t> unhealthy;
  /// The chains, healthy or not, that moved and stayed finite.
  std::vector<int64_t> moving;
  /// Whether the healthy chains' log density has stopped drifting.
  bool level = false;
  /// Whether it is so far from level that they must still have a long way to go.
  bool travelling = false;
};

/// A chain is healthy if it moves, and its neighbourhood holds nearly as much mass as the best
/// chain's. Judging by the density alone would erase wide modes.
Health check_health(const Trace& trace);

/// The centred draws and gradients of all healthy chains, or enough of them, as
/// `[1 or 2, draw, dim]`.
at::Tensor pool_healthy(const Trace& trace, const Health& health, MetricKind kind);

/// Likewise of all moving chains, each shrunk until its gradients under `scales` are no larger than
/// a typical healthy chain's.
at::Tensor pool_moving(const Trace& trace, const Health& health, MetricKind kind,
                       const at::Tensor& scales);

/// Moves each unhealthy chain to a recent draw of a healthy one, in its own superchain if possible.
void restart_unhealthy(Chains& chains, const Trace& trace, const Health& health,
                       const Settings& settings);

double median(std::vector<double> values);

}  // namespace bayesgpu::sampling
