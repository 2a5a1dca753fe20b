#pragma once
// Random-walk Metropolis in the coordinates where the metric is the identity.

#include <cmath>

#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// The best for a normal target (Gelman, Roberts and Gilks, 1996).
BG_HOST_DEVICE double usual_walk_step(int dim) { return 2.38 / std::sqrt(1.0 * dim); }

/// A walk needs about 3 proposals a dimension for each independent draw. An iteration makes as
/// many, so that its draws are worth keeping and windows mean what they do for other samplers.
BG_HOST_DEVICE int64_t proposals_per_iteration(int dim) { return int64_t{3} * dim; }

/// Uniform in a cube, which does as well as a normal and is far cheaper to draw.
template <class Team>
BG_HOST_DEVICE void propose_walk(const Chain<Team>& chain) {
  constexpr double kUnitVarianceWidth = 3.4641016151377544;  // sqrt(12)
  ChainState& state = chain.state;
  const PackedVector velocity = chain[kVelocity];
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack draw = uniforms(chain.random(i)) + splat(-0.5);
    velocity[i] = chain.without_padding(draw, i);
  }
  state.random_offset += chain.packs;
  state.threshold = uniform(chain.next_random()[0]);
  state.leapfrog.drift = kUnitVarianceWidth * state.step_size;
  chain.copy(sample_slot(state), kPosition);
}

/// Takes in the proposal's log density. Returns whether the iteration goes on.
template <class Team>
BG_HOST_DEVICE bool judge_walk(const Chain<Team>& chain, double lp) {
  ChainState& state = chain.state;
  if (passes_metropolis(state, lp - state.sample.lp)) move_sample(chain, lp);
  return state.trials < proposals_per_iteration(chain.arguments.dim);
}

}  // namespace bayesgpu::sampling
