#pragma once
// Hamiltonian dynamics under the inverse metric A A', where A = diag(scale) * stretch.
//
// Momenta and forces live in the coordinates where the metric is the identity, so a transition
// never meets it. Positions stay in the model's, so that a new metric disturbs nothing.

#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// Applies the stretch to a vector in place. Orthogonal directions can be taken a few at a time.
template <class Team>
BG_HOST_DEVICE void apply_stretch(const Chain<Team>& chain, int slot) {
  const Stretch& stretch = chain.arguments.stretch;
  const PackedVector vector = chain[slot];
  const int packs = chain.packs;
  for (int k = 0; k < stretch.rank; k += kPackSize) {
    const Pack* a = reinterpret_cast<const Pack*>(stretch.directions) + int64_t{k} * packs;
    const Pack* b = a + packs;
    const Pack* c = b + packs;
    const Pack* d = c + packs;
    Pack along_a{}, along_b{}, along_c{}, along_d{};
    for (int i = chain.team.rank(); i < packs; i += chain.team.size()) {
      const Pack entry = vector[i];
      along_a += a[i] * entry;
      along_b += b[i] * entry;
      along_c += c[i] * entry;
      along_d += d[i] * entry;
    }
    const Pack extra = chain.team.sum(totals(along_a, along_b, along_c, along_d)) *
                       *reinterpret_cast<const Pack*>(stretch.stretches + k);
    for (int i = chain.team.rank(); i < packs; i += chain.team.size()) {
      vector[i] = vector[i] + a[i] * splat(extra[0]) + b[i] * splat(extra[1]) +
                  c[i] * splat(extra[2]) + d[i] * splat(extra[3]);
    }
  }
}

/// The force, but for the stretch.
template <class Team>
BG_HOST_DEVICE void scale_gradient(const Chain<Team>& chain, Column<const double> source) {
  const PackedVector scale = chain[kScale];
  const PackedVector force = chain[kForce];
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
    force[i] = scale[i] * source.load(i);
  }
  if (chain.arguments.drawn_gradients != nullptr) chain.load(source, kGradient);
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

/// Moves the position by the stretched velocity, and hands it to the engine.
template <class Team>
BG_HOST_DEVICE void drift(const Chain<Team>& chain, Column<double> target) {
  const PackedVector position = chain[kPosition];
  const PackedVector velocity = chain[kVelocity];
  const PackedVector scale = chain[kScale];
  const Pack step = splat(chain.state.leapfrog.drift);
  for (int i = chain.team.rank(); i < chain.packs; i += chain.team.size()) {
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
