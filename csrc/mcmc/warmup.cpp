#include "csrc/mcmc/warmup.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "csrc/mcmc/pooling.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::sampling {
namespace {

constexpr int64_t kSoloWindows = 8;
constexpr int64_t kSoloLength = 5;
constexpr int kSoloDepth = 4;
/// Chains that stray or are still on their way build the deepest trees, and everyone waits for them
/// at the end of a window.
constexpr int kUnsettledDepth = 6;
/// Later windows are twice as long, in case noise is what keeps them from being calm.
constexpr int kShortPooledWindows = 4;
constexpr int kMostPooledWindows = 25;
/// Less than this teaches nothing about the metric.
constexpr int64_t kShortestMetricWarmup = 20;
/// A window is calm only if no scale changed by more than this factor.
constexpr double kCalmChange = 1.5;
/// Matched steps grow this large only for a target near the standard normal.
constexpr double kNearlyNormalStep = 1;
constexpr double kRoughlyNormalStep = 0.7;

/// Enough draws to fit a metric to. Without gradients, that takes twice as many.
int64_t pooled_length(const Settings& settings, int64_t dim) {
  const int64_t draws = std::clamp<int64_t>(5 * dim, 160, 320);
  return std::clamp<int64_t>(draws / settings.chains, 10, 80) * (settings.gradients() ? 1 : 2);
}

/// Of the window that gives the final metric of a posterior that is not nearly normal.
int64_t final_length(const Settings& settings) {
  return std::clamp<int64_t>(640 / settings.chains, 40, 160);
}

/// Or what a long explicit warm-up can put to use.
int64_t longest_window(const Settings& settings, int64_t dim) {
  const int64_t useful = std::min(settings.warmup.value_or(0), 2048 / settings.chains);
  return std::max({2 * pooled_length(settings, dim), final_length(settings), useful});
}

/// For the many small ATen calls between windows: one thread, so that their bits do not depend on
/// the number of threads, and none of autograd's bookkeeping.
struct BetweenWindows {
  ThreadLimit same_bits{1};
  at::AutoDispatchBelowADInplaceOrView no_autograd;
};

/// The metric is learned by the sampler that needs least tuning: NUTS, or without gradients the
/// slice sampler. The last windows tune the one that is to make the draws.
class Warmup {
 public:
  Warmup(Chains& chains, const Settings& settings, Progress& progress, RunInfo& info)
      : chains_(chains),
        settings_(settings),
        progress_(progress),
        info_(info),
        transition_{settings.gradients() ? Method::kNuts : Method::kSlice},
        search_(!settings.step_size) {}

  Transition run(const at::Tensor& gradients) {
    if (settings_.metric) chains_.set_metric(*settings_.metric);
    if (settings_.step_size) {
      chains_.set_step_sizes(std::vector<double>(chains_.count(), *settings_.step_size));
    }
    int64_t last = settings_.warmup.value_or(0);
    if (!settings_.warmup) {
      adapt_alone(gradients, kSoloWindows);
      adapt_until_settled();
      last = (transition_.nearly_normal ? 8 : 15) * (chains_.count() < 8 ? 2 : 1);
    } else if (const int64_t total = last; total >= kShortestMetricWarmup) {
      last = std::min(std::max<int64_t>(20, total / 10), total / 4);
      adapt_alone(gradients,
                  std::clamp<int64_t>((total - last) / 2 / kSoloLength, 1, kSoloWindows));
      adapt_until(total - last);
    }
    choose_sampler();
    tune_step_size(chains_, transition_, settings_, last, search_, progress_);
    info_.warmup = iterations_ + last;
    info_.metric = chains_.metric().name();
    if (!restarted_.empty()) {
      info_.notices.push_back(
          c10::str("Warm-up restarted ", name_chains({restarted_.begin(), restarted_.end()}),
                   " from other chains' draws, for being stuck or far from the posterior's mass."));
    }
    return transition_;
  }

 private:
  Trace run_window(int64_t length, int depth) {
    progress_.expect(length);
    iterations_ += length;
    Window window = transition_.tuning(settings_, chains_.dim(), length);
    window.max_depth = std::min(depth, settings_.max_depth);
    window.search = std::exchange(search_, false);
    return chains_.run(window,
                       settings_.gradients() ? Keep::kPositionsAndGradients : Keep::kPositions);
  }

  /// Chains start far apart, where no one metric suits them all, so each has its own until half
  /// have arrived.
  void adapt_alone(const at::Tensor& gradients, int64_t windows) {
    if (settings_.metric) return;
    if (settings_.gradients()) chains_.set_metric(Metric::diagonal(guess_scales(gradients)));
    for (int64_t window = 1; window <= windows; ++window) {
      const Trace trace = run_window(kSoloLength, kSoloDepth);
      const BetweenWindows guard;
      const at::Tensor scales = fit_scales(centre(trace.points), chains_.metric().scales);
      if (window > 1 || window == windows) health_ = check_health(trace);
      // A few chains may be level with each other and still far from the posterior.
      const bool arrived = 2 * std::ssize(health_.healthy) >= chains_.count() &&
                           (health_.level || chains_.count() >= 8);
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

  bool steps_exceed(double step_size) const {
    return transition_.whitened && settings_.gradients() &&
           median(chains_.step_sizes()) > step_size;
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
    if (!health_.unhealthy.empty() && trace.has_gradients()) {
      centred = pool_moving(trace, health_, kind, scales);
      scales = fit_scales(centred, previous);
    }
    const double narrowest = narrowest_spread();
    // Near a normal the fit has little noise, and each direction that it mends lengthens the steps.
    const bool fine = settings_.costly_gradient && steps_exceed(kRoughlyNormalStep);
    chains_.set_metric(fit_metric(centred, scales, kind, fine ? 1.2 : kNotableVariance));
    // Matched steps have a largest size, which would hold back chains that are still on their way.
    transition_.whitened = !health_.travelling;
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
    const bool settling = !health_.unhealthy.empty() || !health_.level;
    const Trace trace = run_window(length, settling ? kUnsettledDepth : settings_.max_depth);
    const BetweenWindows guard;
    health_ = check_health(trace);
    const bool long_steps = steps_exceed(kNearlyNormalStep);
    const bool calm = refit(trace);
    settled_ = calm && health_.unhealthy.empty();
    if (!settings_.method && settled_) heavy_tails_ = heavy_tails_ || has_heavy_tails(trace);
    if (transition_.method == Method::kHmc) {
      transition_.lengths = best_lengths(trace, transition_.lengths, settings_.draw_cost);
    } else if (settings_.gradients()) {
      // Long steps rule out narrow directions, and short trees wide ones.
      transition_.nearly_normal = settled_ && long_steps && !heavy_tails_ &&
                                  trace.statistics[kSteps].mean().item<double>() < 5;
      if (settled_ && !transition_.nearly_normal) trial_lengths_ = trial_lengths(trace);
    }
    if ((calm || force_restarts) && !health_.unhealthy.empty() && !health_.healthy.empty()) {
      restart_unhealthy(chains_, trace, health_, settings_);
      restarted_.insert(health_.unhealthy.begin(), health_.unhealthy.end());
    }
    return settled_;
  }

  /// If HMC may be the choice, it runs this window and learns its length from it.
  void run_final_window(int64_t length) {
    const bool is_candidate = settings_.method
                                  ? settings_.method == Method::kHmc
                                  : settled_ && !heavy_tails_ && !has_uneven_steps(chains_);
    if (is_candidate && !settings_.trajectory_length && !transition_.nearly_normal &&
        length >= kShortestMetricWarmup) {
      transition_.method = Method::kHmc;
      transition_.lengths = trial_lengths_;
    }
    run_pooled_window(length);
  }

  void adapt_until_settled() {
    const int64_t length = pooled_length(settings_, chains_.dim());
    for (int window = 1; window <= kMostPooledWindows && !settled_; ++window) {
      run_pooled_window(window <= kShortPooledWindows ? length : 2 * length,
                        window == kMostPooledWindows);
    }
    if (!settled_) report_unsettled();
    // A normal's fit is exact already.
    if (!transition_.nearly_normal) run_final_window(std::max(length, final_length(settings_)));
  }

  void adapt_until(int64_t end) {
    const int64_t longest = longest_window(settings_, chains_.dim());
    int64_t length = pooled_length(settings_, chains_.dim());
    // The last window gives the final metric, so it takes the remainder.
    while (end - iterations_ >= 2 * length) {
      if (run_pooled_window(length)) length = std::min(2 * length, longest);
    }
    if (iterations_ < end) run_final_window(end - iterations_);
  }

  void choose_sampler() {
    const bool suits_hmc = transition_.nearly_normal ||
                           (transition_.method == Method::kHmc && health_.unhealthy.empty() &&
                            !heavy_tails_ && !has_uneven_steps(chains_));
    transition_.method = settings_.method.value_or(suits_hmc ? Method::kHmc : Method::kNuts);
    if (transition_.nearly_normal) transition_.lengths = kNormalLengths;
    if (settings_.trajectory_length) transition_.lengths = {*settings_.trajectory_length};
    // So far the step sizes are the widths of slices.
    if (transition_.method == Method::kRandomWalk && iterations_ > 0) search_ = true;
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
  Transition transition_;
  /// Whether the step sizes may be far off for the present metric.
  bool search_;
  int64_t iterations_ = 0;
  Health health_;
  /// Whether the last window was calm with all chains healthy.
  bool settled_ = false;
  bool heavy_tails_ = false;

  Lengths trial_lengths_{4 * kUsualLengths.longest, 4 * kUsualLengths.ratio};
  at::Tensor healthy_scales_;
  std::set<int64_t> restarted_;
};

}  // namespace

Transition warm_up(Chains& chains, const at::Tensor& gradients, const Settings& settings,
                   Progress& progress, RunInfo& info) {
  constexpr int64_t kUsualLength = 100;
  progress.begin("warm-up", settings.warmup.value_or(kUsualLength));
  return Warmup(chains, settings, progress, info).run(gradients);
}

double warmup_memory(const Settings& settings, int64_t dim) {
  // A trace of positions and gradients, as much again to work on it, and the matrices of a fit.
  const double trace = 2.0 * settings.chains * longest_window(settings, dim) * dim;
  const double matrices = (settings.metric_kind == MetricKind::kDense ? 12.0 * dim : 512) * dim;
  return (2 * trace + matrices) * sizeof(double);
}

}  // namespace bayesgpu::sampling
