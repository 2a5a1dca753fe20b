#pragma once
// Hamiltonian dynamics under the inverse metric A A', where A = diag(scale) * stretch.
//
// Momenta and forces live in the coordinates where the metric is the identity, so a transition
// never meets it. Positions stay in the model's, so that a new metric disturbs nothing.

#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// Applies four of the stretch's directions, from `first` on, to vectors in place. Orthogonal
/// directions can be taken a few at a time, and several vectors share the loads of them.
template <int kCount, class Team>
BG_HOST_DEVICE void stretch_along(Team team, const Stretch& stretch, int first, int packs,
                                  const PackedVector* vectors) {
  const Pack* a = reinterpret_cast<const Pack*>(stretch.directions) + int64_t{first} * packs;
  const Pack* b = a + packs;
  const Pack* c = b + packs;
  const Pack* d = c + packs;
  PackedVector own[kCount];
  Pack along[kCount][kPackSize] = {};
  BG_UNROLL_FULLY
  for (int n = 0; n < kCount; ++n) own[n] = vectors[n];
  for (int i = team.rank(); i < packs; i += team.size()) {
    BG_UNROLL_FULLY
    for (int n = 0; n < kCount; ++n) {
      const Pack entry = own[n][i];
      along[n][0] += a[i] * entry;
      along[n][1] += b[i] * entry;
      along[n][2] += c[i] * entry;
      along[n][3] += d[i] * entry;
    }
  }
  BG_UNROLL_FULLY
  for (int n = 0; n < kCount; ++n) {
    const Pack extra = team.sum(totals(along[n][0], along[n][1], along[n][2], along[n][3])) *
                       *reinterpret_cast<const Pack*>(stretch.stretches + first);
    BG_UNROLL_FULLY
    for (int k = 0; k < kPackSize; ++k) along[n][k] = splat(extra[k]);
  }
  for (int i = team.rank(); i < packs; i += team.size()) {
    const Pack at_a = a[i], at_b = b[i], at_c = c[i], at_d = d[i];
    BG_UNROLL_FULLY
    for (int n = 0; n < kCount; ++n) {
      own[n][i] = own[n][i] + at_a * along[n][0] + at_b * along[n][1] + at_c * along[n][2] +
                  at_d * along[n][3];
    }
  }
}

template <class Team>
BG_HOST_DEVICE void apply_stretch(const Chain<Team>& chain, int slot) {
  const Stretch& stretch = chain.arguments.stretch;
  const PackedVector vector = chain[slot];
  for (int first = 0; first < stretch.rank; first += kPackSize) {
    stretch_along<1>(chain.team, stretch, first, chain.packs, &vector);
  }
}

/// The force, but for the stretch, in the packs from `first` up to `end`.
template <class Team>
BG_HOST_DEVICE void scale_gradient(const Chain<Team>& chain, Column<const double> source, int first,
                                   int end) {
  const PackedVector scale = chain[kScale];
  const PackedVector force = chain[kForce];
  const PackedVector kept = chain[kGradient];
  const bool keeps = chain.arguments.drawn_gradients != nullptr;
  for (int i = first + chain.team.rank(); i < end; i += chain.team.size()) {
    const Pack gradient = source.load(i);
    force[i] = scale[i] * gradient;
    if (keeps) kept[i] = gradient;
  }
}

/// Copies a point's position and force, and a momentum.
template <class Team>
BG_HOST_DEVICE void copy_phase_point(const Chain<Team>& chain, int point, int momentum,
                                     int to_point, int to_momentum) {
  const PackedVector from[] = {chain[point + kPosition], chain[point + kForce], chain[momentum]};
  const PackedVector to[] = {chain[to_point + kPosition], chain[to_point + kForce],
                             chain[to_momentum]};
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    BG_UNROLL_FULLY
    for (int n = 0; n < 3; ++n) to[n][i] = from[n][i];
  }
}

/// Draws a fresh momentum and returns its kinetic energy.
template <class Team>
BG_HOST_DEVICE double draw_momentum(const Chain<Team>& chain) {
  const PackedVector momentum = chain[kMomentum];
  Pack square{};
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack draw = chain.without_padding(normals(chain.random(i)), i);
    momentum[i] = draw;
    square += draw * draw;
  }
  chain.state.random_offset += chain.packs;
  return chain.team.sum(total(square)) / 2;
}

/// The first half step of the momentum. Leaves the velocity, but for the stretch and the scale.
template <class Team>
BG_HOST_DEVICE void open_leapfrog(const Chain<Team>& chain) {
  const PackedVector momentum = chain[kMomentum];
  const PackedVector velocity = chain[kVelocity];
  const PackedVector force = chain[kForce];
  const Pack half_step = splat(chain.state.leapfrog.kick);
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack kicked = momentum[i] + half_step * force[i];
    momentum[i] = kicked;
    velocity[i] = kicked;
  }
}

/// Moves the position by the stretched velocity, and hands it to the engine; likewise in some
/// packs.
template <class Team>
BG_HOST_DEVICE void drift(const Chain<Team>& chain, Column<double> target, int first, int end) {
  const PackedVector position = chain[kPosition];
  const PackedVector velocity = chain[kVelocity];
  const PackedVector scale = chain[kScale];
  const Pack step = splat(chain.state.leapfrog.drift);
  for (int i = first + chain.team.rank(); i < end; i += chain.team.size()) {
    const Pack moved = position[i] + step * scale[i] * velocity[i];
    position[i] = moved;
    target.store(i, moved);
  }
}

/// The second half step of the momentum. Returns the kinetic energy.
template <class Team>
BG_HOST_DEVICE double close_leapfrog(const Chain<Team>& chain) {
  const PackedVector momentum = chain[kMomentum];
  const PackedVector force = chain[kForce];
  const Pack half_step = splat(chain.state.leapfrog.kick);
  Pack square{};
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    const Pack kicked = momentum[i] + half_step * force[i];
    momentum[i] = kicked;
    square += kicked * kicked;
  }
  return chain.team.sum(total(square)) / 2;
}

}  // namespace bayesgpu::sampling
