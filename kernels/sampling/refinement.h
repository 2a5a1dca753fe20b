#pragma once
// Leapfrog steps that refine themselves where the curvature is too high for them, in place of
// diverging (after WALNUTS: Bou-Rabee, Carpenter, Kleppe and Liu, 2025).
//
// A step is cut into the fewest of 1, 2, 4, ... parts over which the energy stays within a
// tolerance. That is reversible only if the step back would be cut the same way, so the coarser
// cuts are then tried from the far end. If one of them passes, the trajectory cannot go on.

#include <cmath>

#include "kernels/sampling/leapfrog.h"

namespace bayesgpu::sampling {

constexpr double kDivergentError = 1000;
constexpr int kMostHalvings = 8;
/// A wall or a jump in the density defeats every cut, at great cost, so a chain soon stops trying.
constexpr int kMostFailedRefinements = 4;

enum class Progression { kUnderWay, kArrived, kIrreversible };

BG_HOST_DEVICE bool is_divergent(const ChainState& state, double energy) {
  const double error = energy - state.start_energy;
  return !std::isfinite(error) || error > kDivergentError;
}

/// Starts a step of length `state.step` from the moving end, whose energy is given.
template <class Team>
BG_HOST_DEVICE void open_step(const Chain<Team>& chain, double energy) {
  Refinement& refinement = chain.state.refinement;
  if (!refinement.enabled) return;
  refinement.anchor.energy = refinement.lowest = refinement.highest = energy;
  refinement.halvings = 0;
  refinement.parts_left = 1;
  refinement.returning = false;
  copy_phase_point(chain, kPosition, kMomentum, kAnchor, kAnchorMomentum);
}

/// Puts the moving end back at the anchor, to take `step` in 2^`halvings` parts.
template <class Team>
BG_HOST_DEVICE void return_to_anchor(const Chain<Team>& chain, double step, int halvings) {
  Refinement& refinement = chain.state.refinement;
  refinement.lowest = refinement.highest = refinement.anchor.energy;
  refinement.halvings = halvings;
  refinement.parts_left = 1 << halvings;
  chain.state.leapfrog = Leapfrog::of(step / refinement.parts_left, chain.arguments.window.matched);
  copy_phase_point(chain, kAnchor, kAnchorMomentum, kPosition, kMomentum);
}

/// Takes in the `point` that a leapfrog has reached. On arrival, it and the moving end are the end
/// of the whole step; while under way, the moving end is where the next leapfrog starts.
template <class Team>
BG_HOST_DEVICE Progression continue_step(const Chain<Team>& chain, Choice& point) {
  ChainState& state = chain.state;
  Refinement& refinement = state.refinement;
  if (!refinement.enabled) return Progression::kArrived;
  const double tolerance = chain.arguments.window.tolerance;
  const bool was_flat = refinement.parts_left < 1 << refinement.halvings &&
                        refinement.highest - refinement.lowest < tolerance / 100;
  if (point.energy < refinement.lowest) refinement.lowest = point.energy;
  if (point.energy > refinement.highest) refinement.highest = point.energy;
  const bool smooth =
      std::isfinite(point.energy) && refinement.highest - refinement.lowest <= tolerance;
  const bool keeps_gradients = chain.arguments.drawn_gradients != nullptr;
  int halvings = refinement.halvings - 1;

  if (refinement.returning) {
    if (smooth) {
      return --refinement.parts_left > 0 ? Progression::kUnderWay : Progression::kIrreversible;
    }
  } else if (!smooth && refinement.halvings < kMostHalvings) {
    halvings = refinement.halvings + 1;
  } else {
    const bool diverged = !smooth && is_divergent(state, point.energy);
    if (!smooth && was_flat) ++refinement.failures;
    if (!diverged && --refinement.parts_left > 0) return Progression::kUnderWay;
    if (diverged || refinement.halvings == 0) return Progression::kArrived;
    refinement.returning = true;
    refinement.anchor = point;
    copy_phase_point(chain, kPosition, kMomentum, kAnchor, kAnchorMomentum);
    if (keeps_gradients) chain.copy(kGradient, kAnchor + kGradient);
  }

  const bool arrived = halvings < 0;
  return_to_anchor(chain, refinement.returning && !arrived ? -state.step : state.step,
                   arrived ? 0 : halvings);
  if (!arrived) return Progression::kUnderWay;
  point = refinement.anchor;
  if (keeps_gradients) chain.copy(kAnchor + kGradient, kGradient);
  return Progression::kArrived;
}

}  // namespace bayesgpu::sampling
