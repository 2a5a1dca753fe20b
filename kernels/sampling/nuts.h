#pragma once
// Multinomial NUTS (Hoffman and Gelman, 2014; Betancourt, 2017), one leaf at a time.
//
// Stan's recursion becomes a stack of spans, runs of points whose lengths are the binary digits of
// the number of points so far. The bottom span is the trajectory before the present doubling. Each
// new leaf joins as many spans as adding one to that number carries digits.

#include <cmath>

#include "kernels/sampling/leapfrog.h"

namespace bayesgpu::sampling {

BG_HOST_DEVICE int first_momentum(int span) { return kSpans + 3 * span; }
BG_HOST_DEVICE int last_momentum(int span) { return kSpans + 3 * span + 1; }
BG_HOST_DEVICE int momentum_sum(int span) { return kSpans + 3 * span + 2; }

BG_HOST_DEVICE int count_ones(int bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/// Makes the moving end a tree of one point.
template <class Team>
BG_HOST_DEVICE void plant_tree(const Chain<Team>& chain) {
  ChainState& state = chain.state;
  state.reference_energy = state.far_energy = state.start_energy;
  state.trajectory_weight = 1;
  state.subtree_weight = 0;
  copy_phase_point(chain, kPosition, kMomentum, kFarEnd, first_momentum(0));
}

/// Joins the new leaf to a span of one point. Returns false at a U-turn.
template <class Team>
BG_HOST_DEVICE bool join_leaf(const Chain<Team>& chain, int span) {
  const PackedVector first = chain[first_momentum(span)];
  const PackedVector last = chain[kMomentum];
  const PackedVector sum = chain[momentum_sum(span)];
  Pack at_first{}, at_last{};
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack both = first[i] + last[i];
    at_first += first[i] * both;
    at_last += last[i] * both;
    sum[i] = both;
  }
  const Pack products = chain.team.sum(totals(at_first, at_last, at_first, at_last));
  return products[0] > 0 && products[1] > 0;
}

/// Joins the span above, which ends at the new leaf, to `span`. Returns false at a U-turn of the
/// whole, or of either part extended by one point across the seam.
template <class Team>
BG_HOST_DEVICE bool join_spans(const Chain<Team>& chain, int span) {
  const PackedVector old_first = chain[first_momentum(span)];
  const PackedVector old_last = chain[last_momentum(span)];
  const PackedVector old_sum = chain[momentum_sum(span)];
  const PackedVector new_first = chain[first_momentum(span + 1)];
  const PackedVector new_last = chain[kMomentum];
  const PackedVector new_sum = chain[momentum_sum(span + 1)];
  Pack a{}, b{}, c{}, d{}, e{}, f{};
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack whole = old_sum[i] + new_sum[i];
    const Pack old_extended = old_sum[i] + new_first[i];
    const Pack new_extended = new_sum[i] + old_last[i];
    a += old_first[i] * whole;
    b += new_last[i] * whole;
    c += old_first[i] * old_extended;
    d += new_first[i] * old_extended;
    e += old_last[i] * new_extended;
    f += new_last[i] * new_extended;
    old_sum[i] = whole;
  }
  const Pack some = chain.team.sum(totals(a, b, c, d));
  const Pack rest = chain.team.sum(totals(e, f, e, f));
  return some[0] > 0 && some[1] > 0 && some[2] > 0 && some[3] > 0 && rest[0] > 0 && rest[1] > 0;
}

/// The weight of a new point. Weights are kept as plain numbers, which saves a logarithm at every
/// leaf, and are rescaled in the rare trajectory whose energy falls far enough to overflow them.
BG_HOST_DEVICE double weigh(ChainState& state, double energy) {
  constexpr double kLargestLogWeight = 500;
  if (state.reference_energy - energy > kLargestLogWeight) {
    const double factor = std::exp(energy - state.reference_energy);
    state.trajectory_weight *= factor;
    state.subtree_weight *= factor;
    state.reference_energy = energy;
  }
  const double weight = std::exp(state.reference_energy - energy);
  const bool rescaled = state.reference_energy != state.start_energy;
  const double ratio = rescaled ? std::exp(state.start_energy - energy) : weight;
  state.acceptance_sum += ratio < 1 ? ratio : 1;
  return weight;
}

/// Makes the far end the moving one, and exchanges their energies.
template <class Team>
BG_HOST_DEVICE void turn_round(const Chain<Team>& chain, double& energy) {
  ChainState& state = chain.state;
  chain.swap(kPosition, kFarEnd + kPosition);
  chain.swap(kForce, kFarEnd + kForce);
  chain.swap(kMomentum, first_momentum(0));
  state.step = -state.step;
  state.leapfrog = {-state.leapfrog.kick, -state.leapfrog.drift};
  const double far_energy = state.far_energy;
  state.far_energy = energy;
  energy = far_energy;
}

/// Adds the end of a step. Returns whether the trajectory goes on, and leaves in `leaf` the energy
/// of the end that it goes on from.
template <class Team>
BG_HOST_DEVICE bool add_leaf(const Chain<Team>& chain, Choice& leaf) {
  ChainState& state = chain.state;
  const int steps = ++state.trials;
  const RandomWords random = chain.next_random();
  const double weight = weigh(state, leaf.energy);
  state.subtree_weight += weight;
  if (uniform(random[0]) * state.subtree_weight <= weight) nominate(chain, leaf);

  int span = count_ones(steps);
  if (steps % 2 == 0) {
    chain.copy(kMomentum, first_momentum(span));
    return true;
  }
  bool open = join_leaf(chain, --span);
  for (int carry = steps >> 1; open && carry % 2 == 1; carry >>= 1) {
    open = join_spans(chain, --span);
  }
  // Only a join to the bottom span comes after a whole, valid subtree.
  if (span == 0) {
    if (uniform(random[1]) * state.trajectory_weight < state.subtree_weight) {
      accept_candidate(state);
    }
    state.trajectory_weight += state.subtree_weight;
    state.subtree_weight = 0;
    if (++state.depth == chain.arguments.window.max_depth || !open) return false;
    if (random[2] % 2 == 1) turn_round(chain, leaf.energy);
  }
  if (open) chain.copy(kMomentum, last_momentum(span));
  return open;
}

}  // namespace bayesgpu::sampling
