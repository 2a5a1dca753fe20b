#pragma once
#include "kernels/diagnostics/chunk.h"

// Means and variances of a series, and the R-hats that follow from them.

namespace bayesgpu::diagnostics {

/// Makes the series the draws, centred and scaled. Grid: variable, 1, total.
struct Standardise {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t i) const {
    const Scalars& s = c.scalars[v];
    const int64_t at = v * c.layout.total + i;
    c.series[at] = c.values[at] * s.scale - s.centre * s.scale;
  }
};

/// From the sums of `Powers` of the standardised draws. Grid: variable.
struct FinishMoments {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    Scalars& s = c.scalars[v];
    const double* sums = c.sums + 2 * v;
    s.mean = s.is_finite
                 ? (s.centre * s.scale + sums[0] / static_cast<double>(c.layout.total)) / s.scale
                 : s.landmarks[kMin] + s.landmarks[kMax];
    s.sd = std::sqrt(sample_variance(sums[0], sums[1], c.layout.total)) / s.scale;
  }
};

/// Makes the series 1 on one side of a quantile and 0 on the other. The rarer side gets the 1s,
/// which keeps the mean small and does not change the ESS. Grid: variable, 1, split.
struct IndicateTail {
  Chunk c;
  Landmark landmark;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t i) const {
    const int64_t at = v * c.layout.total + i;
    const double below = landmark < kMedian ? 1 : 0;
    const double above = 1 - below;
    c.series[at] = c.values[at] <= c.scalars[v].landmarks[landmark] ? below : above;
  }
};

/// Turns the sequences' sums into means. Grid: variable, 1, sequence.
struct DivideSums {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t sequence) const {
    const int64_t length = c.layout.length > 0 ? c.layout.length : 1;
    c.means[v * c.layout.sequences + sequence] /= static_cast<double>(length);
  }
};

/// Grid: variable, length, sequence.
struct CentreSequences {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t row, int64_t sequence) const {
    c.series[v * c.layout.total + row * c.layout.sequences + sequence] -=
        c.means[v * c.layout.sequences + sequence];
  }
};

/// `Powers` of the groups' means for k < 2, and their spreads for k = 2.
struct GroupMoments {
  static constexpr int kSums = 3;
  Elements means;
  Elements spreads;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return k < 2 ? Powers{means}(v, i, k) : spreads(v, i, k);
  }
};

/// From the sequences' `GroupMoments`. Also readies the series for Geyer's sum. Grid: variable.
struct FinishRhat {
  Chunk c;
  Series series;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    Scalars& s = c.scalars[v];
    const double* sums = c.sums + GroupMoments::kSums * v;
    s.within = sums[2] / static_cast<double>(c.layout.split - c.layout.sequences);
    s.variance = sums[2] / static_cast<double>(c.layout.split) +
                 sample_variance(sums[0], sums[1], c.layout.sequences);
    if (c.layout.length >= 2) s.results[series].rhat = std::sqrt(s.variance / s.within);
    s.pair_sum = 0;
    s.smallest_pair = kInfinity;
    s.needs_lags = s.variance > 0 && !s.has_nan;
  }
};

/// The mean of a superchain and the variance in it. Grid: variable, superchain.
struct PoolSuperchain {
  Chunk c;
  int64_t superchains;
  bool with_middle;  ///< Whether the series has the middle draws of chains of odd length.

  BG_HOST_DEVICE void operator()(int64_t v, int64_t superchain, int64_t /*column*/) const {
    const Layout& layout = c.layout;
    const double* means = c.means + v * layout.sequences;
    const double* squares = c.squares + v * layout.sequences;
    const double* middles = c.series + v * layout.total + layout.split;
    const auto length = static_cast<double>(layout.length);
    const double draws = 2 * length + (with_middle ? 1 : 0);
    const int64_t begin = (superchain * layout.chains + superchains - 1) / superchains;
    const int64_t end = ((superchain + 1) * layout.chains + superchains - 1) / superchains;

    double mean = 0;
    double between = 0;
    double within = 0;
    for (int64_t chain = begin; chain < end; ++chain) {
      const double first = means[chain];
      const double second = means[layout.chains + chain];
      const double middle = with_middle ? middles[chain] : 0;
      const double chain_mean = (length * (first + second) + middle) / draws;
      const auto squared_gap = [&](double x) { return (x - chain_mean) * (x - chain_mean); };
      within += squares[chain] + squares[layout.chains + chain] +
                length * (squared_gap(first) + squared_gap(second)) +
                (with_middle ? squared_gap(middle) : 0);
      const double step = chain_mean - mean;
      mean += step / static_cast<double>(chain - begin + 1);
      between += step * (chain_mean - mean);
    }
    const auto members = static_cast<double>(end - begin);
    double* result = c.superchains + 2 * v * superchains + superchain;
    result[0] = mean;
    result[superchains] = (members > 1 ? between / (members - 1) : 0) +
                          (draws > 1 ? within / (members * (draws - 1)) : 0);
  }
};

/// From the superchains' `GroupMoments`. Grid: variable.
struct FinishNestedRhat {
  Chunk c;
  int64_t superchains;
  Series series;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    const double* sums = c.sums + GroupMoments::kSums * v;
    const double between = sample_variance(sums[0], sums[1], superchains);
    const double within = sums[2] / static_cast<double>(superchains);
    c.scalars[v].results[series].nested_rhat = std::sqrt(1 + between / within);
  }
};

}  // namespace bayesgpu::diagnostics
