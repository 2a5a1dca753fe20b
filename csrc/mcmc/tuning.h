#pragma once
// What each sampler's windows are like, and the tuning of its step size.

#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/progress.h"
#include "csrc/mcmc/settings.h"
#include "csrc/mcmc/trajectory.h"

namespace bayesgpu::sampling {

/// A sampler, as far as warm-up has chosen it.
struct Transition {
  Method method = Method::kNuts;
  /// Whether the metric was fitted to the chains' draws, and so makes them roughly standard.
  bool whitened = false;
  Lengths lengths = kUsualLengths;
  /// Whether the metric makes the posterior so near a standard normal that draws mix at once.
  bool nearly_normal = false;

  /// A window that tunes the step sizes as it goes.
  Window tuning(const Settings& settings, int64_t dim, int64_t draws) const;
  Window sampling(const Settings& settings, int64_t draws) const;
};

/// Runs `length` iterations that tune nothing but the step sizes, and then evens those out.
/// `search` is for step sizes that may be far off.
void tune_step_size(Chains& chains, const Transition& transition, const Settings& settings,
                    int64_t length, bool search, Progress& progress);

/// Whether HMC often fails twice in a row. Its steps are then too long for some part of the
/// posterior, which it enters too seldom for R-hat and ESS to show.
bool gets_stuck(const Trace& trace);
void shorten_steps(Chains& chains);

/// Whether the chains need such different step sizes that the posterior must have narrow and wide
/// regions, as a funnel does. No one length of trajectory suits both.
bool has_uneven_steps(const Chains& chains);

}  // namespace bayesgpu::sampling
