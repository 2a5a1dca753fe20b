#pragma once
#include "kernels/diagnostics/chunk.h"

// Tests of each chain against the rest. R-hat averages over chains, so among hundreds it hides a
// bad one. The tests run some 10^8 times on a large fit, and must not fire by chance.

namespace bayesgpu::diagnostics {

struct IsNotFinite {
  Elements values;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return std::fabs(values(v, i, k)) == kInfinity || std::isnan(values(v, i, k)) ? 1 : 0;
  }
};

/// Starts the faults from each chain's sum of `IsNotFinite`. Grid: variable, 1, chain.
struct FlagNotFinite {
  Chunk c;
  uint8_t* faults;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t chain) const {
    const int64_t at = v * c.layout.chains + chain;
    faults[at] = c.counts[at] > 0 ? kNotFinite : 0;
  }
};

/// Whether a draw differs from the next of its sequence.
struct Moves {
  Chunk c;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int /*k*/) const {
    const double* values = c.values + v * c.layout.total;
    return values[i] != values[i + c.layout.sequences] ? 1 : 0;
  }
};

/// From the sums of `Moves` by chain and in all. A chain that never moves is stuck, unless moves
/// are so rare in all chains (a discrete or saturated value) that it may be chance.
/// Grid: variable, 1, chain.
struct FlagStuck {
  Chunk c;
  uint8_t* faults;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t chain) const {
    constexpr double kLogChance = -30;
    const int64_t at = v * c.layout.chains + chain;
    if (c.counts[at] > 0 || c.scalars[v].has_nan) return;
    const auto steps = static_cast<double>(2 * (c.layout.length - 1));
    // The rate of the other chains; a single chain has none, and its sum is 0.
    const double rate =
        c.sums[v] / (steps * std::fmax(static_cast<double>(c.layout.chains - 1), 1));
    if (steps * std::log1p(-rate) < kLogChance) faults[at] |= kStuck;
  }
};

/// A point that a tail should not reach, extrapolated from how its quantiles spread out: 10 sd for
/// a normal, and the 0.9994 quantile for a Cauchy. Infinite or NaN if they are tied.
BG_HOST_DEVICE double fence(double median, double quartile, double tail) {
  const double growth = (tail - median) / (quartile - median);
  const double factor = growth * std::sqrt(growth);
  return median + (tail - median) * (factor < 4 ? 4 : factor);
}

/// Grid: variable.
struct SetFences {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    Scalars& s = c.scalars[v];
    s.lower_fence = -fence(-s.landmarks[kMedian], -s.landmarks[kQ25], -s.landmarks[kQ2_5]);
    s.upper_fence = fence(s.landmarks[kMedian], s.landmarks[kQ75], s.landmarks[kQ97_5]);
  }
};

/// 1 above the upper fence and -1 below the lower.
struct BeyondFences {
  Chunk c;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int /*k*/) const {
    const Scalars& s = c.scalars[v];
    const double value = c.values[v * c.layout.total + i];
    const double above = value > s.upper_fence ? 1 : 0;
    const double below = value < s.lower_fence ? 1 : 0;
    return above - below;
  }
};

/// Its mean over chains is the variance that chance gives a chain's mean, whatever the chains'
/// offsets from each other.
struct HalfDifferences {
  Chunk c;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t chain, int /*k*/) const {
    const double* means = c.means + v * c.layout.sequences;
    const double difference = (means[chain] - means[c.layout.chains + chain]) / 2;
    return difference * difference;
  }
};

/// From the sums of `BeyondFences` by chain and of `HalfDifferences` of the ranks. A chain is apart
/// if the mean normal scores of both its halves are far out on one side. Scores are bounded, so
/// that misses a chain of few effective draws however far it is; the fences catch those.
/// Grid: variable, 1, chain.
struct FlagApart {
  Chunk c;
  uint8_t* faults;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t chain) const {
    constexpr double kStandardErrors = 10;
    constexpr double kSmallestScore = 1;
    constexpr double kShareBeyondFence = 0.9;
    if (c.scalars[v].has_nan) return;
    const Layout& layout = c.layout;
    const int64_t at = v * layout.chains + chain;
    const double noise = std::sqrt(c.sums[v] / static_cast<double>(layout.chains));
    const double limit = std::fmax(kSmallestScore, kStandardErrors * noise);
    const double first = c.means[v * layout.sequences + chain];
    const double second = c.means[v * layout.sequences + layout.chains + chain];
    if ((first > limit && second > limit) || (first < -limit && second < -limit) ||
        std::fabs(c.counts[at]) > kShareBeyondFence * static_cast<double>(layout.draws)) {
      faults[at] |= kApart;
    }
  }
};

struct IsFaulty {
  const uint8_t* faults;
  int64_t chains;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t chain, int /*k*/) const {
    return faults[v * chains + chain] != 0 ? 1 : 0;
  }
};

/// The series at the marked draws for k = 0, and their number for k = 1.
struct Marked {
  Chunk c;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return k == 0 ? c.marks[i] * c.series[v * c.layout.total + i] : c.marks[i];
  }
};

/// From the sums of `Marked`. Grid: variable.
struct FinishMarkedScore {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    c.scalars[v].marked_score = c.sums[2 * v] / c.sums[2 * v + 1];
  }
};

}  // namespace bayesgpu::diagnostics
