#pragma once
// What a tick reads and writes. It is all plain data, so a run can stop after any tick.

#include <cstdint>

#include "kernels/sampling/pack.h"
#include "kernels/sampling/step_size.h"

namespace bayesgpu::sampling {

/// A stretch of iterations under one metric.
struct Window {
  int draws = 0;
  /// Iterations for each draw.
  int thin = 1;
  int max_depth = 10;
  /// Whether each chain first searches for a workable step size.
  bool search = false;
  /// The acceptance rate that each chain tunes its step size to; 0 leaves it fixed.
  double target_accept = 0;
};

/// The map `I + sum over k of stretches[k] u_k u_k'`, for orthonormal directions u_k.
struct Stretch {
  const double* directions;  ///< `[rank, padded dim]`
  const double* stretches;   ///< `[rank]`
  int rank;                  ///< A multiple of kPackSize.
};

/// What is recorded of each draw.
enum Statistic { kLp, kAcceptance, kStepSize, kEnergy, kDepth, kSteps, kDiverging, kStatistics };

/// A chain's vectors. A point is three in a row.
enum Slot {
  kPosition,  ///< The moving end of the trajectory, where the gradient is evaluated.
  kForce,     ///< The gradient in the coordinates where the metric is the identity.
  kGradient,
  kFarEnd,                  ///< The position and force at the other end.
  kChosen = kFarEnd + 2,    ///< Two points: the trajectory's sample, and the subtree's.
  kMomentum = kChosen + 6,  ///< In the same coordinates as the force.
  kVelocity,
  kScale,
  kSpans,  ///< The first momentum, last momentum and momentum sum of each unjoined span.
};

BG_HOST_DEVICE constexpr int slot_count(int max_depth) { return kSpans + 3 * max_depth; }

enum class Phase { kIdle, kStarting, kSearching, kMoving };

/// The log density and energy at a chosen point.
struct Choice {
  double lp;
  double energy;
};

/// Aligned so that chains on different CPU threads share no cache line.
struct alignas(64) ChainState {
  uint64_t random_offset;
  int64_t gradients;
  double step_size;
  /// The step size, signed by the direction of travel.
  double step;

  double start_energy;
  /// A point's weight is exp(reference_energy - its energy).
  double reference_energy;
  double trajectory_weight;
  double subtree_weight;
  double acceptance_sum;
  Choice sample;
  Choice candidate;
  /// Which of the two chosen points is the sample.
  int sample_index;
  int steps;
  int depth;

  Phase phase;
  int draws;
  int skipped;
  /// In any iteration since the last draw, so that thinning hides no divergence.
  bool diverged;
  StepSearch search;
  DualAveraging averaging;
};

struct TickArguments {
  int chains;
  /// Chains, padded to whole tiles.
  int width;
  int dim;
  int slots;
  uint64_t seed;
  Window window;

  /// The position moves by `scale * stretch(momentum)`. Scales are `[chain, dim]`.
  const double* scales;
  Stretch stretch;

  ChainState* states;
  /// `[chain, slot, padded dim]`, or `[slot, pack, chain]` for a team that interleaves.
  double* vectors;

  /// Read when the window begins and written when it ends: `[chain, dim]` and `[chain]`.
  double* points;
  double* step_sizes;

  double* drawn_positions;   ///< `[chain, draw, dim]`
  double* drawn_gradients;   ///< Likewise, or null.
  double* drawn_statistics;  ///< `[statistic, chain, draw]`
};

/// An engine's buffers, `[dim, stride]` and `[stride]`.
struct EngineBuffers {
  double* positions;
  const double* log_densities;
  const double* gradients;
  int64_t stride;
};

/// One chain as a member of its team sees it.
template <class Team>
struct Chain {
  Team team;
  const TickArguments& arguments;
  ChainState& state;
  int index;
  int packs;
  Pack* vectors;

  BG_HOST_DEVICE Chain(Team members, const TickArguments& all, ChainState& own, int chain)
      : team(members),
        arguments(all),
        state(own),
        index(chain),
        packs(pack_count(all.dim)),
        vectors(reinterpret_cast<Pack*>(all.vectors) +
                (Team::kInterleaved ? chain : int64_t{chain} * all.slots * packs)) {}

  BG_HOST_DEVICE PackedVector operator[](int slot) const {
    const int64_t stride = Team::kInterleaved ? arguments.width : 1;
    return {vectors + stride * slot * packs, stride};
  }

  /// A row of a `[rows, dim]` matrix.
  template <class Real>
  BG_HOST_DEVICE Column<Real> row(Real* matrix, int64_t number) const {
    return {matrix + number * arguments.dim, 1, arguments.dim};
  }

  BG_HOST_DEVICE void copy(int from, int to) const {
    const PackedVector source = (*this)[from];
    const PackedVector target = (*this)[to];
    for (int i = team.rank(); i < packs; i += team.size()) target[i] = source[i];
  }

  BG_HOST_DEVICE void swap(int first, int second) const {
    const PackedVector a = (*this)[first];
    const PackedVector b = (*this)[second];
    for (int i = team.rank(); i < packs; i += team.size()) {
      const Pack kept = a[i];
      a[i] = b[i];
      b[i] = kept;
    }
  }

  BG_HOST_DEVICE void load(const Column<const double>& source, int slot) const {
    const PackedVector target = (*this)[slot];
    for (int i = team.rank(); i < packs; i += team.size()) target[i] = source.load(i);
  }

  BG_HOST_DEVICE void store(int slot, const Column<double>& target) const {
    const PackedVector source = (*this)[slot];
    for (int i = team.rank(); i < packs; i += team.size()) target.store(i, source[i]);
  }
};

}  // namespace bayesgpu::sampling
