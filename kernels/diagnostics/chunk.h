#pragma once
#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/platform.h"

// The memory that the diagnostics' kernels share.
//
// A kernel is a function object of one of two forms, and never waits for another call of itself:
//   a step, `void (variable, row, column)`, called once for each cell of a grid;
//   a term, `double (variable, index, k)`, summed over the index, for each k of a few.

namespace bayesgpu::diagnostics {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// With fewer draws a chain, Geyer's sum has no term and an ESS would be an artefact.
constexpr int64_t kMinDrawsForEss = 10;

/// Float64 draws `[chain, draw, variable]`, with any strides.
struct DrawsView {
  const double* data = nullptr;
  int64_t variables = 0;
  int64_t chain_stride = 0;
  int64_t draw_stride = 0;
  int64_t variable_stride = 0;

  DrawsView narrow(int64_t first, int64_t count) const {
    return {data + first * variable_stride, count, chain_stride, draw_stride, variable_stride};
  }
};

/// How one variable's draws are laid out. Each chain is split into two *sequences*, and the draws
/// are stored `[length, sequence]`, first halves before second halves, followed by the middle
/// draws of chains of odd length. So index i belongs to chain `i % chains`, and the products at
/// one lag, over all sequences, are a single dot product.
struct Layout {
  Layout(int64_t chain_count, int64_t draw_count)
      : chains(chain_count),
        draws(draw_count),
        sequences(2 * chains),
        length(draws / 2),
        split(sequences * length),
        total(chains * draws) {}

  int64_t chains;
  int64_t draws;
  int64_t sequences;
  int64_t length;
  int64_t split;  ///< Draws in all sequences.
  int64_t total;  ///< Those and the middle draws.
};

struct Grid {
  int64_t variables = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

/// The transformations of a variable's draws whose mixing is measured.
enum Series : int { kRaw, kRanks, kFoldedRanks, kLowerTail, kUpperTail, kSeriesCount };

/// The quantiles that the kernels themselves use.
enum Landmark : int { kMin, kQ2_5, kQ5, kQ25, kMedian, kQ75, kQ95, kQ97_5, kMax, kLandmarkCount };

/// What can be wrong with one chain of one variable, as bits, the gravest first.
enum Fault : uint8_t { kNotFinite = 1, kStuck = 2, kApart = 4 };

/// The columns of the resulting table. Requested quantiles follow them.
enum Column : int {
  kMean,
  kSd,
  kMcseMean,
  kEssBulk,
  kEssTail,
  kEssMovingTail,  ///< Ignores a tail whose indicator is constant.
  kRhat,
  kRawRhat,
  kNestedRhat,  ///< Of ranks and folded ranks.
  kRawNestedRhat,
  kMarkedScore,  ///< The mean normal score of the marked draws.
  kIsConstant,
  kFaultyChains,
  kColumnCount
};

struct SeriesResult {
  double rhat = kNaN;
  double nested_rhat = kNaN;
  double ess = kNaN;
};

/// The scalars of one variable.
struct Scalars {
  double landmarks[kLandmarkCount] = {};
  double centre = 0;         ///< The median, or 0 if that is not finite.
  double scale = 1;          ///< A power of two that keeps squares of the draws in range.
  int64_t below_centre = 0;  ///< Of the split draws.
  double lower_fence = kNaN;
  double upper_fence = kNaN;
  bool has_nan = false;
  bool is_finite = true;
  double mean = kNaN;
  double sd = kNaN;
  double marked_score = kNaN;
  SeriesResult results[kSeriesCount];

  // Of the series at hand.
  double within = 0;    ///< The mean variance of a sequence.
  double variance = 0;  ///< Within and between sequences.
  double pair_sum = 0;  ///< Geyer's sum so far.
  double smallest_pair = 0;
  bool needs_lags = false;
};

/// The most sums that one term may have.
constexpr int kMaxSums = 8;

/// Working memory for some variables. Every array but the last two has a leading variable axis.
struct Chunk {
  Layout layout;
  Scalars* scalars = nullptr;
  double* values = nullptr;         ///< `[total]`, with 0 for NaN.
  double* series = nullptr;         ///< `[total]`
  double* sorted = nullptr;         ///< `[total]`: the split draws in order, then the middle ones.
  int32_t* order = nullptr;         ///< `[total]`: where each of `sorted` came from.
  double* folded = nullptr;         ///< `[total]`: distances from the centre, in order.
  int32_t* folded_order = nullptr;  ///< `[total]`
  double* means = nullptr;          ///< `[sequence]`, of the series at hand.
  double* squares = nullptr;        ///< `[sequence]`: sums of squared deviations from those.
  double* counts = nullptr;         ///< `[sequence]` or `[chain]`
  double* superchains = nullptr;    ///< `[2, superchain]`: means, then variances.
  double* sums = nullptr;           ///< `[k]`: the sums of the last term.
  double* scores = nullptr;         ///< `[split]`: the normal score of each whole rank.
  double* marks = nullptr;          ///< `[total]`: 1 for a marked draw, else 0.
};

/// The entries of an array `[variable, stride]`, as a term.
struct Elements {
  const double* data;
  int64_t stride;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int /*k*/) const {
    return data[v * stride + i];
  }
};

/// Their squares.
struct Squares {
  Elements elements;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return elements(v, i, k) * elements(v, i, k);
  }
};

/// The entries for k = 0 and their squares for k = 1.
struct Powers {
  Elements elements;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return k == 0 ? elements(v, i, k) : Squares{elements}(v, i, k);
  }
};

/// The sample variance from the sums of `Powers`. Only for values whose mean is small beside the
/// spread that the result is compared with, which centring on the median ensures.
BG_HOST_DEVICE double sample_variance(double sum, double sum_of_squares, int64_t count) {
  const double deviations = sum_of_squares - sum * sum / static_cast<double>(count);
  return (deviations < 0 ? 0 : deviations) / static_cast<double>(count - 1);
}

/// How many of the first `count` indices a sum covers: a term may have a `limit` of its own,
/// which must not grow with k.
template <class Term>
BG_HOST_DEVICE int64_t term_count(const Term& term, int64_t count, int64_t v, int k) {
  if constexpr (requires { term.limit(v, k); }) {
    return term.limit(v, k);
  } else {
    return count;
  }
}

}  // namespace bayesgpu::diagnostics
