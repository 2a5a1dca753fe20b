#pragma once
// One iteration of each sampler, a density at a time. Between them these functions leave a velocity
// and `leapfrog.drift`, which give the next point to evaluate.

#include "kernels/sampling/hmc.h"
#include "kernels/sampling/nuts.h"
#include "kernels/sampling/random_walk.h"
#include "kernels/sampling/refinement.h"
#include "kernels/sampling/slice.h"

namespace bayesgpu::sampling {

/// Starts a trajectory at the sample. Momenta are symmetric, so it can always set out forwards.
template <class Team>
BG_HOST_DEVICE void begin_trajectory(const Chain<Team>& chain) {
  const Window& window = chain.arguments.window;
  ChainState& state = chain.state;
  state.sample.energy = state.start_energy = draw_momentum(chain) - state.sample.lp;
  chain.copy(sample_slot(state) + kPosition, kPosition);
  chain.copy(sample_slot(state) + kForce, kForce);
  state.step = state.step_size;
  if (window.method == Method::kNuts) {
    plant_tree(chain);
  } else if (state.phase == Phase::kMoving) {
    plan_trajectory(chain);
  }
  state.leapfrog = Leapfrog::of(state.step, window.matched);
  state.refinement.enabled =
      window.tolerance > 0 && state.refinement.failures < kMostFailedRefinements;
  open_step(chain, state.start_energy);
}

/// Takes in the `point` that a leapfrog has reached. Returns whether the trajectory goes on.
template <class Team>
BG_HOST_DEVICE bool continue_trajectory(const Chain<Team>& chain, Choice point) {
  ChainState& state = chain.state;
  const Progression progression = continue_step(chain, point);
  if (progression == Progression::kUnderWay) return true;
  if (progression == Progression::kIrreversible || is_divergent(state, point.energy)) {
    state.diverged |= progression == Progression::kArrived;
    ++state.trials;
    return false;
  }
  const bool is_tree = chain.arguments.window.method == Method::kNuts;
  if (!(is_tree ? add_leaf(chain, point) : add_step(chain, point))) return false;
  open_step(chain, point.energy);
  return true;
}

template <class Team>
BG_HOST_DEVICE void begin_iteration(const Chain<Team>& chain) {
  const Method method = chain.arguments.window.method;
  ChainState& state = chain.state;
  state.acceptance_sum = 0;
  state.trials = state.evaluations = state.depth = 0;
  if (uses_gradients(method)) {
    begin_trajectory(chain);
    return;
  }
  state.step = state.step_size;
  if (method == Method::kSlice) {
    state.bracket.axis = 0;
    open_slice(chain);
  }
}

/// Takes in the evaluated `point`. Returns whether the iteration goes on.
template <class Team>
BG_HOST_DEVICE bool continue_iteration(const Chain<Team>& chain, Choice point) {
  const Method method = chain.arguments.window.method;
  ++chain.state.evaluations;
  if (uses_gradients(method)) return continue_trajectory(chain, point);
  return method == Method::kSlice ? judge_probe(chain, point.lp) : judge_walk(chain, point.lp);
}

/// Aims at the next point of an iteration that has begun or goes on.
template <class Team>
BG_HOST_DEVICE void aim(const Chain<Team>& chain) {
  const Method method = chain.arguments.window.method;
  if (uses_gradients(method)) {
    open_leapfrog(chain);
  } else if (method == Method::kSlice) {
    probe_slice(chain);
  } else {
    propose_walk(chain);
  }
}

}  // namespace bayesgpu::sampling
