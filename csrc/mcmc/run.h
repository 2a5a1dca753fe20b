#pragma once
#include <bayesgpu/fit.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "csrc/engine/engine.h"
#include "csrc/fit/verdict.h"
#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/progress.h"
#include "csrc/mcmc/settings.h"
#include "csrc/mcmc/start.h"
#include "csrc/mcmc/tuning.h"
#include "csrc/model/posterior.h"

namespace bayesgpu::sampling {

/// The engine's results so far cannot be trusted; the message says why.
class EngineFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Adds the time until its end to `seconds`.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(Clock::now() - start_).count(); }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

 private:
  using Clock = std::chrono::steady_clock;
  double& seconds_;
  Clock::time_point start_ = Clock::now();
};

/// A fit in the making: warmed-up chains that can be asked for more draws. Any member may throw
/// EngineFault.
class Run {
 public:
  /// Finds starts and warms up. `info` holds what is known so far, and the fit keeps `origin`.
  Run(Posterior posterior, std::unique_ptr<Engine> engine, Settings settings,
      const InitialValues& init, Progress& progress, RunInfo info, Origin origin);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// Draws until each chain has `total`.
  void draw(int64_t total);

  /// Checks the engine once more, and returns all draws so far. Its total time is that of the
  /// phases.
  Fit fit();
  /// Draws as many as the settings ask for, and returns the fit.
  Fit sample();

 private:
  /// Or until they cannot be expected to within `max_draws`. Returns whether they mixed.
  bool draw_until_mixed();
  bool chose_hmc() const;
  /// Whether HMC, which warm-up chose, mixes worse than this.
  bool nuts_may_do_better(double ess_per_draw);
  void start_afresh_with_nuts(const std::string& reason);
  void report_transition();
  void review_precision();
  void draw_window(int64_t draws);
  bool may_shorten_steps() const;
  const Assessment& assess_draws();
  /// Asks the engine about the chains' past, and about `checked` of their present positions.
  void check_engine(int64_t checked);

  Posterior posterior_;
  std::unique_ptr<Engine> engine_;
  Settings settings_;
  Progress& progress_;
  FitState state_;
  std::unique_ptr<Chains> chains_;
  Transition transition_;

  int shortenings_ = 0;
  int64_t draws_ = 0;
  std::vector<at::Tensor> values_;
  std::vector<at::Tensor> statistics_;
  /// Of the draws in `state_`, if those are all of them.
  std::optional<Assessment> assessment_;
};

}  // namespace bayesgpu::sampling
