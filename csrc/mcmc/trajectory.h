#pragma once
// The lengths of HMC's trajectories, in the posterior's standard deviations as the metric has them.

#include "csrc/mcmc/chains.h"

namespace bayesgpu::sampling {

/// The longest trajectory, and how many times shorter the shortest is.
struct Lengths {
  double longest;
  double ratio = 2;
};

/// Around a quarter of an orbit, which gives independent draws of a standard normal.
constexpr Lengths kNormalLengths{2.1, 1.4};
/// Near the best for most other posteriors, and the shortest that is ever learned.
constexpr Lengths kUsualLengths{2.7};

/// A range wide enough to learn from, given the trajectories that NUTS built in `trace`.
Lengths trial_lengths(const Trace& trace);

/// Of the lengths `tried` in `trace`, those that gave the most effective draws for each gradient,
/// if each draw costs `draw_cost` gradients more.
///

/// As in SNAPER (Sountsov and Hoffman, 2021), all chains' squared jumps along the slowest direction
/// measure that. The metric has already removed each principal component that the draws reveal, so
/// the slowest standardised coordinates take its place. And as one window holds every length, the
/// best is read off rather than climbed to.
Lengths best_lengths(const Trace& trace, Lengths tried, double draw_cost);

/// Whether some coordinate strays further than an exponential tail would let it. Trajectories of
/// one length cross such a tail by a random walk, and seldom reach its end.
bool has_heavy_tails(const Trace& trace);

}  // namespace bayesgpu::sampling
