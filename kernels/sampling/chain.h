#pragma once
// What a tick reads and writes. It is all plain data, so a run can stop after any tick.

#include <cmath>
#include <cstdint>

#include "kernels/sampling/pack.h"
#include "kernels/sampling/random.h"
#include "kernels/sampling/step_size.h"

namespace bayesgpu::sampling {

enum class Method { kNuts, kHmc, kRandomWalk, kSlice };

BG_HOST_DEVICE constexpr bool uses_gradients(Method method) { return method <= Method::kHmc; }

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
  Method method = Method::kNuts;
  /// Whether leapfrog steps are matched to a standard normal; see Leapfrog.
  bool matched = false;
  /// What the search and the tuning may choose.
  double largest_step = kLargestStep;
  /// The change of energy beyond which a leapfrog step is refined; 0 for never.
  double tolerance = 0;
  /// HMC's longest trajectory. The logarithms of its lengths are uniform over the given range.
  double length = 0;
  double log_length_range = 0;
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
  kAnchor = kChosen + 6,    ///< The end of a step from which its refinements start.
  kMomentum = kAnchor + 3,  ///< In the same coordinates as the force.
  kAnchorMomentum,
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

/// Of the step under way.
struct Refinement {
  Choice anchor;
  /// The range of the energy since the anchor.
  double lowest;
  double highest;
  int halvings;
  int parts_left;
  /// In the chain's whole life: steps that met a wall or a jump in the density.
  int failures;
  bool enabled;
  /// Whether it has arrived, and is trying coarser cuts of the way back.
  bool returning;
};

/// An interval around the sample, along one axis.
struct Bracket {
  double lower;
  double upper;
  int axis;
  /// How many more times each end may move out.
  int steps_down;
  int steps_up;
  int misses;
};

/// Aligned so that chains on different CPU threads share no cache line.
struct alignas(64) ChainState {
  uint64_t random_offset;
  int64_t gradients;
  double step_size;
  /// The step size, signed by the direction of travel.
  double step;
  Leapfrog leapfrog;

  double start_energy;
  /// A point's weight is exp(reference_energy - its energy).
  double reference_energy;
  double far_energy;
  double trajectory_weight;
  double subtree_weight;
  /// Over the iteration's `trials`, the points that could have become the sample.
  double acceptance_sum;
  /// What the next trial must pass: a uniform number, or a slice's level.
  double threshold;
  Choice sample;
  Choice candidate;
  /// Which of the two chosen points is the sample.
  int sample_index;
  int trials;
  int evaluations;
  int depth;
  int steps_left;
  Refinement refinement;
  Bracket bracket;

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

  /// The block of the chain's stream that lies `ahead` of its offset.
  BG_HOST_DEVICE RandomWords random(int ahead) const {
    return philox(arguments.seed, index, state.random_offset + ahead);
  }

  BG_HOST_DEVICE RandomWords next_random() const {
    ++state.random_offset;
    return random(-1);
  }

  BG_HOST_DEVICE Pack without_padding(const Pack& value, int pack) const {
    const int left = arguments.dim - pack * kPackSize;
    if (left >= kPackSize) return value;
    return Pack{value[0], left > 1 ? value[1] : 0, left > 2 ? value[2] : 0, 0};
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

BG_HOST_DEVICE int sample_slot(const ChainState& state) { return kChosen + 3 * state.sample_index; }

/// Keeps the moving end as the candidate.
template <class Team>
BG_HOST_DEVICE void nominate(const Chain<Team>& chain, Choice choice) {
  const int slot = kChosen + 3 * (1 - chain.state.sample_index);
  chain.state.candidate = choice;
  chain.copy(kPosition, slot + kPosition);
  chain.copy(kForce, slot + kForce);
  if (chain.arguments.drawn_gradients != nullptr) chain.copy(kGradient, slot + kGradient);
}

BG_HOST_DEVICE void accept_candidate(ChainState& state) {
  state.sample = state.candidate;
  state.sample_index = 1 - state.sample_index;
}

/// Makes the moving end the sample, for a sampler that has no momentum.
template <class Team>
BG_HOST_DEVICE void move_sample(const Chain<Team>& chain, double lp) {
  chain.state.sample = {lp, -lp};
  chain.copy(kPosition, sample_slot(chain.state));
}

/// Counts a trial, and returns whether it is accepted.
BG_HOST_DEVICE bool passes_metropolis(ChainState& state, double log_ratio) {
  const double chance = !std::isfinite(log_ratio) ? 0 : log_ratio < 0 ? std::exp(log_ratio) : 1;
  ++state.trials;
  state.acceptance_sum += chance;
  return state.threshold < chance;
}

}  // namespace bayesgpu::sampling
