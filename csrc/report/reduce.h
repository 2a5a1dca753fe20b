#pragma once
#include <ATen/core/Tensor.h>

#include <vector>

#include "csrc/fit/draw_group.h"
#include "csrc/report/drawing/scale.h"

// From draws to the few numbers that a plot needs. The work stays on the draws' device.

namespace bayesgpu::plots {

using drawing::Range;
using drawing::Values;
using Indices = std::vector<int64_t>;

Values to_host(const at::Tensor& tensor);
at::Tensor take(const at::Tensor& tensor, int64_t axis, const Indices& indices);

/// Part of a quantity as float64 `[chain, draw, entry]`. The chains and draws must be in order.
at::Tensor pick(const DrawGroup& group, const Quantity& quantity, const Indices& chains,
                const Indices& draws, const Indices& entries);

/// At most `most` draws in all, evenly spaced along evenly spaced chains.
struct Thinning {
  Indices chains;
  Indices draws;

  Thinning(const DrawGroup& group, int64_t most);
  int64_t count() const { return std::ssize(chains) * std::ssize(draws); }
};

/// Of the finite entries.
Range range_of(const at::Tensor& values);
/// Of the finite entries, or of an even sample of very many. NaN if there are none.
Values rough_quantiles(const at::Tensor& values, const Values& probabilities);
/// The quantiles of each column of `[row, column]`, without the rows that have a NaN.
std::vector<Values> column_quantiles(const at::Tensor& matrix, const Values& probabilities);

/// The share of each row's entries that `bins` `[row, n]` puts in each of `count` bins. An entry
/// whose bin is `count` falls in none.
at::Tensor shares(const at::Tensor& bins, int64_t count);
/// The same for `count` equal bins of a range.
at::Tensor histograms(const at::Tensor& rows, const Range& range, int64_t count);

/// Kernel density estimates of the rows of `[row, n]`, in arbitrary but common units.
class Densities {
 public:
  Densities(const at::Tensor& rows, const Range& range);

  const Values& points() const { return points_; }
  /// `[row, point]`
  at::Tensor each() const { return smoothed(histograms_, row_length_); }
  Values pooled() const;

 private:
  at::Tensor smoothed(const at::Tensor& histograms, int64_t sample_size) const;

  Values points_;
  at::Tensor histograms_;
  int64_t row_length_;
  /// Of a typical row, in bins.
  double spread_;
};

/// Where nearly all of the values lie: between these quantiles, but for heavy tails.
Range bulk_of(const at::Tensor& values, double tail = 0.001);

}  // namespace bayesgpu::plots
