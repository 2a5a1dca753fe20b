#pragma once
// Hamiltonian Monte Carlo whose trajectories vary in length at random, so that none resonates with
// the target (Neal, 2011).

#include <cmath>

#include "kernels/sampling/leapfrog.h"

namespace bayesgpu::sampling {

/// Draws the length, and covers it in the fewest equal steps that the step size allows.
template <class Team>
BG_HOST_DEVICE void plan_trajectory(const Chain<Team>& chain) {
  const Window& window = chain.arguments.window;
  ChainState& state = chain.state;
  const RandomWords random = chain.next_random();
  const double length = window.length * std::exp(-window.log_length_range * uniform(random[0]));
  const double steps = std::ceil(length / state.step_size);
  const int most = (1 << window.max_depth) - 1;
  state.steps_left = steps < most ? static_cast<int>(steps) : most;
  state.step = steps <= most ? length / steps : state.step_size;
  state.threshold = uniform(random[1]);
}

/// Takes in the end of a step. Returns whether the trajectory goes on.
template <class Team>
BG_HOST_DEVICE bool add_step(const Chain<Team>& chain, Choice point) {
  ChainState& state = chain.state;
  if (--state.steps_left > 0) return true;
  if (passes_metropolis(state, state.start_energy - point.energy)) {
    nominate(chain, point);
    accept_candidate(state);
  }
  return false;
}

}  // namespace bayesgpu::sampling
