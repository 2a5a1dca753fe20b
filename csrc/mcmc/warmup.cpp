#include "csrc/mcmc/warmup.h"

#include <ATen/TensorOperators.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "csrc/mcmc/pooling.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::sampling {
namespace {

constexpr int64_t kSoloWindows = 4;
constexpr int64_t kSoloLength = 10;
constexpr int kSoloDepth = 5;
/// Stray chains build the deepest trees, and everyone waits for them at the end of a window.
constexpr int kUnhealthyDepth = 6;
constexpr int kMostPooledWindows = 25;
constexpr int64_t kStepSizeLength = 30;
/// Less than this teaches nothing about the metric.
constexpr int64_t kShortestMetricWarmup = 20;
/// A window is calm only if no scale changed by more than this factor.
constexpr double kCalmChange = 1.5;

/// A few chains need longer windows to pool as many draws.
int64_t pooled_length(const Settings& settings) {
  return std::clamp<int64_t>(320 / settings.chains, 20, 80);
}

/// Two windows' worth, or what a long explicit warm-up can put to use.
int64_t longest_window(const Settings& settings) {
  const int64_t useful = std::min(settings.warmup.value_or(0), 2048 / settings.chains);
  return std::max(2 * pooled_length(settings), useful);
}

/// Gives all chains the median step size, which is steadier than their own. A chain that needs a
/// far smaller one, as in the neck of a funnel, would be stranded by that.
void share_step_size(Chains& chains) {
  std::vector<double> step_sizes = chains.step_sizes();
  const double typical = median(step_sizes);
  for (double& step_size : step_sizes) step_size = std::min(typical, 2 * step_size);
  chains.set_step_sizes(step_sizes);
}

/// Runs `length` iterations that tune nothing but the step size.
void tune_step_size(Chains& chains, int64_t length, Window window, Progress& progress) {
  window.draws = length > 0 ? 1 : 0;
  window.thin = std::max<int64_t>(length, 1);
  progress.expect(length);
  chains.run(window);
  share_step_size(chains);
}

class Warmup {
 public:
  Warmup(Chains& chains, const Settings& settings, Progress& progress, RunInfo& info)
      : chains_(chains),
        settings_(settings),
        progress_(progress),
        info_(info),
        search_(!settings.step_size) {}

  void run(const at::Tensor& gradients) {
    if (settings_.metric) chains_.set_metric(*settings_.metric);
    if (settings_.step_size) {
      chains_.set_step_sizes(std::vector<double>(chains_.count(), *settings_.step_size));
    }
    int64_t last = kStepSizeLength;
    if (!settings_.warmup) {
      adapt_alone(gradients, kSoloWindows);
      adapt_until_settled();
    } else if (const int64_t total = *settings_.warmup; total < kShortestMetricWarmup) {
      last = total;
    } else {
      last = std::min(std::max(kStepSizeLength, total / 10), total / 4);
      adapt_alone(gradients,
                  std::clamp<int64_t>((total - last) / 2 / kSoloLength, 1, kSoloWindows));
      adapt_until(total - last);
    }
    tune_step_size(chains_, last,
                   {.max_depth = settings_.max_depth,
                    .search = search_,
                    .target_accept = last > 0 ? settings_.target_accept : 0},
                   progress_);
    info_.warmup = iterations_ + last;
    info_.metric = chains_.metric().name();
    if (!restarted_.empty()) {
      info_.notices.push_back(
          c10::str("Warm-up restarted ", name_chains({restarted_.begin(), restarted_.end()}),
                   " from other chains' draws, for being stuck or far from the posterior's mass."));
    }
  }

 private:
  Trace run_window(int64_t length, int depth) {
    progress_.expect(length);
    iterations_ += length;
    return chains_.run({.draws = static_cast<int>(length),
                        .max_depth = std::min(depth, settings_.max_depth),
                        .search = std::exchange(search_, false),
                        .target_accept = settings_.target_accept},
                       Keep::kPositionsAndGradients);
  }

  /// Chains start far apart, where no one metric suits them all, so each has its own until all have
  /// arrived.
  void adapt_alone(const at::Tensor& gradients, int64_t windows) {
    if (settings_.metric) return;
    chains_.set_metric(Metric::diagonal(guess_scales(gradients)));
    for (int64_t window = 1; window <= windows; ++window) {
      const Trace trace = run_window(kSoloLength, kSoloDepth);
      const ThreadLimit same_bits(1);
      const at::Tensor scales = fit_scales(centre(trace.points), chains_.metric().scales);
      if (window > 1 || window == windows) health_ = check_health(trace);
      const bool arrived = health_.level && health_.unhealthy.empty();
      if (arrived || window == windows) {
        chains_.set_metric(Metric::diagonal(std::get<0>(scales.sort(0))[chains_.count() / 2]));
        refit(trace);
        search_ = true;
        return;
      }
      chains_.set_metric(Metric::diagonal(scales));
      search_ = true;
    }
  }

  /// Fits the shared metric to the window that `health_` is of. Returns whether it was calm.
  bool refit(const Trace& trace) {
    if (health_.healthy.empty()) {
      search_ = true;
      return false;
    }
    const MetricKind kind = settings_.metric_kind;
    const at::Tensor previous = chains_.metric().scales;
    at::Tensor centred = pool_healthy(trace, health_, kind);
    at::Tensor scales = fit_scales(centred, previous);
    const at::Tensor& reference = healthy_scales_.defined() ? healthy_scales_ : previous;
    const auto change = (scales / reference).log_().abs_().max().item<double>();
    healthy_scales_ = scales;
    if (!health_.unhealthy.empty()) {
      centred = pool_moving(trace, health_, kind, scales);
      scales = fit_scales(centred, previous);
    }
    const double narrowest = narrowest_spread();
    chains_.set_metric(fit_metric(centred, scales, kind));
    // Dual averaging follows a small change of metric by itself.
    search_ = change + std::abs(std::log(narrowest_spread() / narrowest)) > std::log(4.0);
    return change < std::log(kCalmChange) && health_.level;
  }

  double narrowest_spread() const {
    const std::vector<double>& variances = chains_.metric().variances;
    return variances.empty() ? 1 : std::sqrt(std::min(1.0, std::ranges::min(variances)));
  }

  /// Returns whether it was calm with all chains healthy. Only after a calm window is it known that
  /// a chain is worse than the others, and not just slower to arrive.
  bool run_pooled_window(int64_t length, bool force_restarts = false) {
    const Trace trace =
        run_window(length, health_.unhealthy.empty() ? settings_.max_depth : kUnhealthyDepth);
    const ThreadLimit same_bits(1);
    health_ = check_health(trace);
    const bool calm = refit(trace);
    if (health_.unhealthy.empty()) return calm;
    if ((calm || force_restarts) && !health_.healthy.empty()) {
      restart_unhealthy(chains_, trace, health_, settings_);
      restarted_.insert(health_.unhealthy.begin(), health_.unhealthy.end());
    }
    return false;
  }

  void adapt_until_settled() {
    const int64_t length = pooled_length(settings_);
    bool settled = false;
    for (int window = 1; window <= kMostPooledWindows && !settled; ++window) {
      settled = run_pooled_window(length, window == kMostPooledWindows);
    }
    if (!settled) report_unsettled();
    run_pooled_window(2 * length);
  }

  void adapt_until(int64_t end) {
    const int64_t longest = longest_window(settings_);
    int64_t length = pooled_length(settings_);
    while (iterations_ < end) {
      const int64_t left = end - iterations_;
      // The last window gives the final metric, so it takes the remainder.
      const bool settled = run_pooled_window(left < 2 * length ? left : length);
      if (settled) length = std::min(2 * length, longest);
    }
  }

  /// The diagnostics can judge a metric that was still changing, but not chains that were erased.
  void report_unsettled() {
    const std::string text =
        c10::str("Warm-up had not settled after ", std::to_string(iterations_), " iterations");
    if (health_.unhealthy.empty()) {
      info_.notices.push_back(text + ".");
      return;
    }
    info_.warnings.push_back(
        c10::str(text, ": ", name_chains(health_.unhealthy),
                 " stayed stuck or far from the others. The "
                 "posterior may have several modes or be improper. Try stronger priors, another "
                 "parameterisation, or starting values with init."));
  }

  Chains& chains_;
  const Settings& settings_;
  Progress& progress_;
  RunInfo& info_;
  /// Whether the step sizes may be far off for the present metric.
  bool search_;
  int64_t iterations_ = 0;
  Health health_;
  at::Tensor healthy_scales_;
  std::set<int64_t> restarted_;
};

}  // namespace

void warm_up(Chains& chains, const at::Tensor& gradients, const Settings& settings,
             Progress& progress, RunInfo& info) {
  constexpr int64_t kUsualLength = 150;
  progress.begin("warm-up", settings.warmup.value_or(kUsualLength));
  Warmup(chains, settings, progress, info).run(gradients);
}

void retune(Chains& chains, double target_accept, const Settings& settings, Progress& progress) {
  progress.begin("retuning", 2 * kStepSizeLength);
  // Each window is shrunk towards where it starts, so the first only gets part of the way.
  for (int window = 0; window < 2; ++window) {
    tune_step_size(chains, kStepSizeLength,
                   {.max_depth = settings.max_depth, .target_accept = target_accept}, progress);
  }
}

double warmup_memory(const Settings& settings, double dim) {
  // A trace of positions and gradients, as much again to work on it, and the matrices of a fit.
  const double trace = 2.0 * settings.chains * longest_window(settings) * dim;
  const double matrices = settings.metric_kind == MetricKind::kDense ? 12 * dim * dim : 512 * dim;
  return (2 * trace + matrices) * sizeof(double);
}

}  // namespace bayesgpu::sampling
