#include "csrc/mcmc/tuning.h"

#include <algorithm>
#include <cmath>

#include "csrc/mcmc/pooling.h"

namespace bayesgpu::sampling {
namespace {

/// Well-tuned steps change the energy by less than this, in any dimension. Refining at a smaller
/// change ends more trajectories than it saves.
constexpr double kEnergyTolerance = 3;
/// Matched steps are accepted at any size if the target is normal. Three of this size are the most
/// that NUTS can put to use.
constexpr double kLargestTreeStep = 1.3;

double usual_acceptance(Method method, int64_t dim) {
  switch (method) {
    case Method::kNuts:
      return 0.8;
    case Method::kHmc:
      return 0.88;  // A rejection costs it a whole trajectory, and it rejects most in the tails.
    case Method::kRandomWalk:
      return 0.234 + 0.21 / dim;
    case Method::kSlice:
      return 0.4;
  }
  return 0;
}

}  // namespace

Window Transition::tuning(const Settings& settings, int64_t dim, int64_t draws) const {
  Window window = sampling(settings, draws);
  window.thin = 1;
  // Refined steps are accepted whatever their size, which would leave nothing to tune it by.
  window.tolerance = 0;
  window.target_accept = usual_acceptance(method, dim);
  if (settings.target_accept && (uses_gradients(method) || method == settings.method)) {
    window.target_accept = *settings.target_accept;
  }
  if (method == Method::kHmc) {
    window.largest_step = std::min(lengths.longest, whitened ? kLargestMatchedStep : kLargestStep);
  } else if (window.matched) {
    window.largest_step = kLargestTreeStep;
  }
  return window;
}

Window Transition::sampling(const Settings& settings, int64_t draws) const {
  return {.draws = static_cast<int>(draws),
          .thin = settings.thin,
          .max_depth = settings.max_depth,
          .method = method,
          .matched = whitened && uses_gradients(method),
          .tolerance = kEnergyTolerance,
          .length = lengths.longest,
          .log_length_range = std::log(lengths.ratio)};
}

void tune_step_size(Chains& chains, const Transition& transition, const Settings& settings,
                    int64_t length, bool search, Progress& progress) {
  Window window = transition.tuning(settings, chains.dim(), length > 0 ? 1 : 0);
  window.thin = std::max<int64_t>(length, 1);
  window.search = search;
  if (length == 0) window.target_accept = 0;
  progress.expect(length);
  chains.run(window);

  // The median is steadier than a chain's own step size, but would strand one that needs a far
  // smaller, as in the neck of a funnel.
  std::vector<double> step_sizes = chains.step_sizes();
  const double typical = median(step_sizes);
  for (double& step_size : step_sizes) step_size = std::min(typical, 2 * step_size);
  chains.set_step_sizes(step_sizes);
}

bool gets_stuck(const Trace& trace) {
  constexpr double kHopelessAcceptance = 0.01;
  constexpr double kLargestShare = 0.004;
  const at::Tensor failed = trace.statistics[kAcceptance].lt(kHopelessAcceptance);
  const at::Tensor twice = failed.slice(1, 1).logical_and(failed.slice(1, 0, -1));
  return twice.count_nonzero().item<double>() > kLargestShare * twice.numel();
}

void shorten_steps(Chains& chains) {
  constexpr double kFactor = 0.65;
  std::vector<double> step_sizes = chains.step_sizes();
  for (double& step_size : step_sizes) step_size *= kFactor;
  chains.set_step_sizes(step_sizes);
}

bool has_uneven_steps(const Chains& chains) {
  constexpr double kLargestRatio = 3;
  std::vector<double> step_sizes = chains.step_sizes();
  std::ranges::sort(step_sizes);
  const size_t outliers = step_sizes.size() / 16;
  return step_sizes.rbegin()[outliers] > kLargestRatio * step_sizes[outliers];
}

}  // namespace bayesgpu::sampling
