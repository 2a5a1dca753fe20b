#pragma once
// A chain's progress through a window, one evaluation at a time. A chain that ends an iteration
// starts the next in the same tick, so none waits for the deepest tree.

#include "kernels/sampling/teams.h"
#include "kernels/sampling/transition.h"

namespace bayesgpu::sampling {

/// The parts of a tick, in order. A driver that applies the stretch itself runs them separately.
enum Stage : unsigned {
  kBegin = 1,  ///< Once a window, before the first gradient.
  kPull = 2,
  kStretchForce = 4,
  kAdvance = 8,
  kStretchVelocity = 16,
  kDrift = 32,
  kWholeTick = kPull | kStretchForce | kAdvance | kStretchVelocity | kDrift,
};

/// Each chain reports one unit of work when it is ready to move, and one for each iteration.
BG_HOST_DEVICE int64_t work_per_chain(const Window& window) {
  return 1 + int64_t{window.draws} * window.thin;
}

template <class Team>
BG_HOST_DEVICE void begin_window(const Chain<Team>& chain) {
  const TickArguments& arguments = chain.arguments;
  ChainState& state = chain.state;
  chain.load(chain.template row<const double>(arguments.points, chain.index), kPosition);
  chain.load(chain.row(arguments.scales, chain.index), kScale);
  state.step_size = arguments.step_sizes[chain.index];
  // Without gradients no single point can judge a step size, so a search is a fresh start.
  if (const Window& window = arguments.window; window.search && !uses_gradients(window.method)) {
    state.step_size =
        window.method == Method::kSlice ? kUsualSliceWidth : usual_walk_step(arguments.dim);
  }
  state.phase = Phase::kStarting;
  state.draws = state.skipped = 0;
  state.diverged = false;
  state.search = {};
}

template <class Team>
BG_HOST_DEVICE void end_window(const Chain<Team>& chain, Column<double> position) {
  const TickArguments& arguments = chain.arguments;
  ChainState& state = chain.state;
  chain.store(sample_slot(state), chain.row(arguments.points, chain.index));
  // The engine goes on evaluating idle chains, so leave it a position that it accepts.
  chain.store(sample_slot(state), position);
  if (chain.team.rank() == 0) {
    const Window& window = arguments.window;
    arguments.step_sizes[chain.index] =
        window.target_accept > 0 ? bounded_step_size(state.averaging.average(), window.largest_step)
                                 : state.step_size;
  }
  state.phase = Phase::kIdle;
}

template <class Team>
BG_HOST_DEVICE void record_draw(const Chain<Team>& chain, double acceptance) {
  const TickArguments& arguments = chain.arguments;
  const ChainState& state = chain.state;
  const int64_t draw = int64_t{chain.index} * arguments.window.draws + state.draws;
  chain.store(sample_slot(state) + kPosition, chain.row(arguments.drawn_positions, draw));
  if (arguments.drawn_gradients != nullptr) {
    chain.store(sample_slot(state) + kGradient, chain.row(arguments.drawn_gradients, draw));
  }
  if (chain.team.rank() != 0) return;
  const int64_t stride = int64_t{arguments.chains} * arguments.window.draws;
  double* statistics = arguments.drawn_statistics + draw;
  statistics[kLp * stride] = state.sample.lp;
  statistics[kAcceptance * stride] = acceptance;
  statistics[kStepSize * stride] = std::fabs(state.step);
  statistics[kEnergy * stride] = state.sample.energy;
  statistics[kDepth * stride] = state.depth;
  statistics[kSteps * stride] = state.evaluations;
  statistics[kDiverging * stride] = state.diverged ? 1 : 0;
}

template <class Team>
BG_HOST_DEVICE void end_iteration(const Chain<Team>& chain) {
  const Window& window = chain.arguments.window;
  ChainState& state = chain.state;
  const double acceptance = state.acceptance_sum / state.trials;
  if (++state.skipped == window.thin) {
    record_draw(chain, acceptance);
    ++state.draws;
    state.skipped = 0;
    state.diverged = false;
  }
  if (window.target_accept > 0) {
    state.step_size = bounded_step_size(state.averaging.update(acceptance, window.target_accept),
                                        window.largest_step);
  }
}

/// Takes in the new point and aims at the next. Returns whether a unit of work is done.
template <class Team>
BG_HOST_DEVICE bool advance(const Chain<Team>& chain, double lp, Column<double> position) {
  const Window& window = chain.arguments.window;
  ChainState& state = chain.state;
  ++state.gradients;
  const bool has_momentum = uses_gradients(window.method) && state.phase != Phase::kStarting;
  const Choice point{lp, has_momentum ? close_leapfrog(chain) - lp : -lp};
  bool completed = false;
  if (state.phase != Phase::kMoving || !continue_iteration(chain, point)) {
    bool searching = false;
    if (state.phase == Phase::kStarting) {
      nominate(chain, point);
      accept_candidate(state);
      searching = window.search && uses_gradients(window.method);
    } else if (state.phase == Phase::kSearching) {
      searching = state.search.update(point.energy - state.start_energy, state.step_size,
                                      window.largest_step);
    } else {
      end_iteration(chain);
    }
    if (state.phase != Phase::kMoving) state.averaging = DualAveraging::from(state.step_size);
    state.phase = searching ? Phase::kSearching : Phase::kMoving;
    completed = !searching;
    if (completed && state.draws == window.draws) {
      end_window(chain, position);
      return true;
    }
    begin_iteration(chain);
  }
  aim(chain);
  return completed;
}

/// Runs `stages` of chain `index`, which is column `lane` of the engine's buffers. Returns whether
/// that completed a unit of work.
template <class Team>
BG_HOST_DEVICE bool tick(Team team, unsigned stages, const TickArguments& arguments, int index,
                         ChainState& state, const EngineBuffers& engine, int lane) {
  const Chain<Team> chain(team, arguments, state, index);
  const Column<double> position{engine.positions + lane, engine.stride, arguments.dim};
  if (stages == kBegin) {
    // Padding stays idle, at a real chain's position.
    const int source = index < arguments.chains ? index : 0;
    const Column<double> point = chain.row(arguments.points, source);
    for (int i = team.rank(); i < chain.packs; i += team.size()) position.store(i, point.load(i));
    if (index < arguments.chains) begin_window(chain);
    return false;
  }
  if (state.phase == Phase::kIdle) return false;
  if (uses_gradients(arguments.window.method)) {
    if (stages & kPull) {
      scale_gradient(chain, {engine.gradients + lane, engine.stride, arguments.dim}, 0,
                     chain.packs);
    }
    if (stages & kStretchForce) apply_stretch(chain, kForce);
  }
  const bool completed =
      (stages & kAdvance) && advance(chain, engine.log_densities[lane], position);
  if (state.phase == Phase::kIdle) return completed;
  if (stages & kStretchVelocity) apply_stretch(chain, kVelocity);
  if (stages & kDrift) drift(chain, position, 0, chain.packs);
  return completed;
}

}  // namespace bayesgpu::sampling
