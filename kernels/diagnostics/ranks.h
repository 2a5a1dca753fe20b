#pragma once
#include <algorithm>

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
  return bisect(std::max<int64_t>(k - second_size, 0), std::min(k, first_size),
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

/// Visits sorted draws in order of distance from their centre, by merging those below it, read
/// backwards, with those above.
class OutwardCursor {
 public:
  /// Starts after the `skipped` nearest.
  BG_HOST_DEVICE OutwardCursor(const double* sorted, int64_t count, const Scalars& s,
                               int64_t skipped)
      : sorted_(sorted), count_(count), centre_(s.centre) {
    const int64_t below = s.below_centre;
    const int64_t taken =
        merge_path([&](int64_t j) { return s.centre - sorted[below - 1 - j]; }, below,
                   [&](int64_t j) { return sorted[below + j] - s.centre; }, count - below, skipped);
    left_ = below - 1 - taken;
    right_ = below + skipped - taken;
  }

  BG_HOST_DEVICE int64_t next() {
    // An integer rather than a branch, which a CPU would mispredict half the time.
    int64_t from_left = left_ >= 0 ? 1 : 0;
    if (left_ >= 0 && right_ < count_) {
      from_left = centre_ - sorted_[left_] <= sorted_[right_] - centre_ ? 1 : 0;
    }
    const int64_t index = right_ + (-from_left & (left_ - right_));
    left_ -= from_left;
    right_ += 1 - from_left;
    return index;
  }

 private:
  const double* sorted_;
  int64_t count_;
  double centre_;
  int64_t left_ = 0;
  int64_t right_ = 0;
};

/// Sorts the distances from the centre. Each call writes one run of them, of even length like the
/// whole. Grid: variable, run.
struct Fold {
  Chunk c;
  int64_t run_length;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t run, int64_t /*column*/) const {
    const int64_t offset = v * c.layout.total;
    const int64_t count = c.layout.split;
    const double* sorted = c.sorted + offset;
    const int32_t* order = c.order + offset;
    double* folded = c.folded + offset;
    int32_t* folded_order = c.folded_order + offset;
    const double centre = c.scalars[v].centre;
    const auto write = [&](int64_t k, int64_t source) {
      folded[k] = std::fabs(sorted[source] - centre);
      folded_order[k] = order[source];
    };
    // Each step of a merge waits for the last, so two side by side take no longer than one.
    const int64_t begin = run * run_length;
    const int64_t half = std::min(run_length, count - begin) / 2;
    OutwardCursor first(sorted, count, c.scalars[v], begin);
    OutwardCursor second(sorted, count, c.scalars[v], begin + half);
    for (int64_t k = begin; k < begin + half; ++k) {
      write(k, first.next());
      write(k + half, second.next());
    }
  }
};

/// How many of the next `room` entries in a direction (1 or -1) equal `*entry`. Gallops, since
/// most ties are short.
BG_HOST_DEVICE int64_t count_ties(const double* entry, int64_t direction, int64_t room) {
  int64_t reach = 1;
  while (reach <= room && entry[direction * reach] == *entry) reach *= 2;
  const auto is_tie = [&](int64_t distance) { return entry[direction * distance] == *entry; };
  return bisect(reach / 2 + 1, reach <= room ? reach : room + 1, is_tie) - 1;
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

/// Makes the series the normal scores of the ranks in `sorted`, ties sharing their mean rank. Each
/// call scores one run of them. Grid: variable, run.
struct ScatterScores {
  Chunk c;
  const double* sorted;
  const int32_t* order;
  int64_t run_length;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t run, int64_t /*column*/) const {
    const int64_t offset = v * c.layout.total;
    const int64_t count = c.layout.split;
    const double* keys = sorted + offset;
    const int32_t* origins = order + offset;
    const double* scores = c.scores;
    double* series = c.series + offset;
    int64_t i = run * run_length;
    const int64_t end = std::min(i + run_length, count);
    for (int64_t first = i - count_ties(keys + i, -1, i); i < end; first = i) {
      if (first == i) {
        for (; i + 1 < end && keys[i] < keys[i + 1]; ++i) series[origins[i]] = scores[i];
        first = i;
      }
      const int64_t last = i + count_ties(keys + i, 1, count - 1 - i);
      const double score = (last - first) % 2 == 0
                               ? scores[(first + last) / 2]
                               : normal_score(0.5 * static_cast<double>(first + last) + 1, count);
      for (; i <= last && i < end; ++i) series[origins[i]] = score;
    }
  }
};

}  // namespace bayesgpu::diagnostics
