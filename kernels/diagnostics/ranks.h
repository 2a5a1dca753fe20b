#pragma once
#include "kernels/diagnostics/chunk.h"
#include "kernels/diagnostics/normal_score.h"

// Loading draws, and all that follows from their order: quantiles, ranks and folded ranks.

namespace bayesgpu::diagnostics {

/// Copies draws into the `Layout`. Grid: variable, draw, chain.
struct LoadDraws {
  Layout layout;
  DrawsView source;
  double* target;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t draw, int64_t chain) const {
    const int64_t second_half = layout.draws - layout.length;
    int64_t start = layout.split;
    if (draw < layout.length) start = draw * layout.sequences;
    if (draw >= second_half) start = (draw - second_half) * layout.sequences + layout.chains;
    target[v * layout.total + start + chain] =
        source.data[v * source.variable_stride + draw * source.draw_stride +
                    chain * source.chain_stride];
  }
};

struct IsNan {
  Elements values;

  BG_HOST_DEVICE double operator()(int64_t v, int64_t i, int k) const {
    return std::isnan(values(v, i, k)) ? 1 : 0;
  }
};

/// Gives the draws a total order; the variable's results are discarded. Grid: variable, 1, total.
struct ClearNan {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t i) const {
    double& value = c.values[v * c.layout.total + i];
    value = std::isnan(value) ? 0 : value;
  }
};

/// The first index in [low, high) that fails `holds`, which must hold on a prefix; else `high`.
template <class Predicate>
BG_HOST_DEVICE int64_t bisect(int64_t low, int64_t high, const Predicate& holds) {
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (holds(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// How many of the `k` smallest entries of two sorted lists are in the first, which wins ties.
template <class First, class Second>
BG_HOST_DEVICE int64_t merge_path(const First& first, int64_t first_size, const Second& second,
                                  int64_t second_size, int64_t k) {
  return bisect(k > second_size ? k - second_size : 0, k < first_size ? k : first_size,
                [&](int64_t i) { return first(i) <= second(k - 1 - i); });
}

/// The k-th smallest of all draws, from 0: the split draws and the middle ones together.
BG_HOST_DEVICE double order_statistic(const Layout& layout, const double* sorted, int64_t k) {
  const double* middle = sorted + layout.split;
  const int64_t middle_size = layout.total - layout.split;
  const int64_t i = merge_path([&](int64_t j) { return sorted[j]; }, layout.split,
                               [&](int64_t j) { return middle[j]; }, middle_size, k);
  if (i == layout.split) return middle[k - i];
  if (k - i == middle_size) return sorted[i];
  return std::fmin(sorted[i], middle[k - i]);
}

/// Hyndman and Fan's type 7.
BG_HOST_DEVICE double quantile(const Layout& layout, const double* sorted, double probability) {
  // Adding 1 rounds as R does, and decides whether a position is whole.
  const double position = 1 + static_cast<double>(layout.total - 1) * probability;
  const double weight = position - std::floor(position);
  const auto below = static_cast<int64_t>(position) - 1;
  const double low = order_statistic(layout, sorted, below);
  if (weight == 0) return low;
  const double high = order_statistic(layout, sorted, below + 1);
  return low == high ? low : (1 - weight) * low + weight * high;
}

/// Starts a variable's scalars from the sum of `IsNan`. Grid: variable.
struct StartScalars {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    c.scalars[v] = Scalars{.has_nan = c.sums[v] > 0};
  }
};

/// Grid: variable, landmark.
struct FindLandmarks {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t landmark, int64_t /*column*/) const {
    const double probabilities[kLandmarkCount] = {0, 0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975, 1};
    c.scalars[v].landmarks[landmark] =
        quantile(c.layout, c.sorted + v * c.layout.total, probabilities[landmark]);
  }
};

/// Grid: variable.
struct FindCentre {
  Chunk c;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    Scalars& s = c.scalars[v];
    const double* sorted = c.sorted + v * c.layout.total;
    const double largest = std::fmax(-s.landmarks[kMin], s.landmarks[kMax]);
    s.is_finite = std::isfinite(largest);
    if (s.is_finite) s.scale = std::ldexp(1.0, -std::ilogb(std::fmax(largest, 1e-300)));
    if (std::isfinite(s.landmarks[kMedian])) s.centre = s.landmarks[kMedian];
    s.below_centre = bisect(0, c.layout.split, [&](int64_t i) { return sorted[i] < s.centre; });
  }
};

/// Writes one quantile into a column of the table. Grid: variable.
struct WriteQuantile {
  Chunk c;
  double probability;
  double* column;
  int64_t stride;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t /*column*/) const {
    column[v * stride] = c.scalars[v].has_nan
                             ? kNaN
                             : quantile(c.layout, c.sorted + v * c.layout.total, probability);
  }
};

/// Sorts the distances from the centre by merging the draws below it, read backwards, with those
/// above. Each call writes one run of the result. Grid: variable, run.
struct Fold {
  Chunk c;
  int64_t run_length;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t run, int64_t /*column*/) const {
    const int64_t offset = v * c.layout.total;
    const int64_t count = c.layout.split;
    const double* sorted = c.sorted + offset;
    const double centre = c.scalars[v].centre;
    const int64_t below = c.scalars[v].below_centre;
    const int64_t begin = run * run_length;
    const int64_t end = begin + run_length < count ? begin + run_length : count;

    const int64_t taken =
        merge_path([&](int64_t j) { return centre - sorted[below - 1 - j]; }, below,
                   [&](int64_t j) { return sorted[below + j] - centre; }, count - below, begin);
    int64_t left = below - 1 - taken;
    int64_t right = below + begin - taken;
    for (int64_t k = begin; k < end; ++k) {
      // An integer rather than a branch, which a CPU would mispredict half the time.
      int64_t from_left = left >= 0 ? 1 : 0;
      if (left >= 0 && right < count) from_left = centre - sorted[left] <= sorted[right] - centre;
      const int64_t source = right + (-from_left & (left - right));
      c.folded[offset + k] = std::fabs(sorted[source] - centre);
      c.folded_order[offset + k] = c.order[offset + source];
      left -= from_left;
      right += 1 - from_left;
    }
  }
};

/// How many of the next `room` entries in a direction (1 or -1) equal `*entry`. Gallops, so that
/// the usual answer, 0, costs one comparison.
BG_HOST_DEVICE int64_t count_ties(const double* entry, int64_t direction, int64_t room) {
  int64_t reach = 1;
  while (reach <= room && entry[direction * reach] == *entry) reach *= 2;
  const auto is_tie = [&](int64_t distance) { return entry[direction * distance] == *entry; };
  return bisect(reach / 2 + 1, reach <= room ? reach : room + 1, is_tie) - 1;
}

/// Twice the 0-based rank of `sorted[i]`, ties sharing their mean rank.
BG_HOST_DEVICE int64_t twice_rank(const double* sorted, int64_t count, int64_t i) {
  return 2 * i - count_ties(sorted + i, -1, i) + count_ties(sorted + i, 1, count - 1 - i);
}

/// The scores are symmetric. Grid: 1, split / 2.
struct TabulateScores {
  double* scores;
  int64_t count;

  BG_HOST_DEVICE void operator()(int64_t /*variable*/, int64_t i, int64_t /*column*/) const {
    scores[i] = normal_score(static_cast<double>(i + 1), count);
    scores[count - 1 - i] = -scores[i];
  }
};

/// Makes the series the normal scores of the ranks in `sorted`. Grid: variable, split.
struct ScatterScores {
  Chunk c;
  const double* sorted;
  const int32_t* order;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t i, int64_t /*column*/) const {
    const int64_t offset = v * c.layout.total;
    const int64_t twice = twice_rank(sorted + offset, c.layout.split, i);
    c.series[offset + order[offset + i]] =
        (twice & 1) == 0 ? c.scores[twice >> 1]
                         : normal_score(0.5 * static_cast<double>(twice) + 1, c.layout.split);
  }
};

}  // namespace bayesgpu::diagnostics
