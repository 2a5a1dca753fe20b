#pragma once
// Slice sampling (Neal, 2003). An iteration updates each coordinate in turn, of those in which the
// metric is the identity. The step size is the width of the first bracket.

#include <cmath>

#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// In standard deviations. Shrinking a wide bracket is cheaper than widening a narrow one.
constexpr double kUsualSliceWidth = 8;

/// Draws the level and the first bracket of the next axis.
template <class Team>
BG_HOST_DEVICE void open_slice(const Chain<Team>& chain) {
  // Stepping out doubles the cost and matters only in heavy tails, so few updates try it.
  constexpr uint32_t kUpdatesPerSteppingOut = 4;
  constexpr int kMostWidths = 32;
  ChainState& state = chain.state;
  Bracket& bracket = state.bracket;
  const RandomWords random = chain.next_random();
  state.threshold = state.sample.lp + std::log(uniform(random[0]));
  bracket.lower = -state.step_size * uniform(random[1]);
  bracket.upper = bracket.lower + state.step_size;
  const int widths = random[2] % kUpdatesPerSteppingOut == 0 ? kMostWidths : 1;
  bracket.steps_down = static_cast<int>(widths * uniform(random[3]));
  bracket.steps_up = widths - 1 - bracket.steps_down;
  bracket.misses = 0;
}

/// Aims at an end of the bracket while that may still move out, and then at a point inside.
template <class Team>
BG_HOST_DEVICE void probe_slice(const Chain<Team>& chain) {
  ChainState& state = chain.state;
  const Bracket& bracket = state.bracket;
  if (bracket.steps_down > 0) {
    state.leapfrog.drift = bracket.lower;
  } else if (bracket.steps_up > 0) {
    state.leapfrog.drift = bracket.upper;
  } else {
    state.leapfrog.drift =
        bracket.lower + (bracket.upper - bracket.lower) * uniform(chain.next_random()[0]);
  }
  const PackedVector velocity = chain[kVelocity];
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const int at = bracket.axis - i * kPackSize;
    velocity[i] = Pack{at == 0 ? 1.0 : 0, at == 1 ? 1.0 : 0, at == 2 ? 1.0 : 0, at == 3 ? 1.0 : 0};
  }
  chain.copy(sample_slot(state), kPosition);
}

/// Takes in the probe's log density. Returns whether the iteration goes on.
template <class Team>
BG_HOST_DEVICE bool judge_probe(const Chain<Team>& chain, double lp) {
  /// By then the bracket has shrunk some 1e20 times, and the sample stays where it is.
  constexpr int kMostMisses = 100;
  ChainState& state = chain.state;
  Bracket& bracket = state.bracket;
  const bool inside = std::isfinite(lp) && lp >= state.threshold;
  if (bracket.steps_down > 0) {
    bracket.steps_down = inside ? bracket.steps_down - 1 : 0;
    if (inside) bracket.lower -= state.step_size;
    return true;
  }
  if (bracket.steps_up > 0) {
    bracket.steps_up = inside ? bracket.steps_up - 1 : 0;
    if (inside) bracket.upper += state.step_size;
    return true;
  }
  ++state.trials;
  if (inside) {
    state.acceptance_sum += 1;
    move_sample(chain, lp);
  } else {
    (state.leapfrog.drift < 0 ? bracket.lower : bracket.upper) = state.leapfrog.drift;
    if (++bracket.misses < kMostMisses) return true;
  }
  if (++bracket.axis == chain.arguments.dim) return false;
  open_slice(chain);
  return true;
}

}  // namespace bayesgpu::sampling
