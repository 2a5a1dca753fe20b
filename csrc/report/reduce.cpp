#include "csrc/report/reduce.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/diagnostics.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace bayesgpu::plots {
namespace {

using drawing::evenly;

constexpr int64_t kDensityPoints = 128;
constexpr int64_t kLargestSample = 50000;
constexpr double kNormalQuartileRange = 1.349;

/// The sorted `indices` that lie in a stretch, counted from its start, and how many precede them.
std::pair<Indices, int64_t> within(const Indices& indices, int64_t first, int64_t length) {
  const auto begin = std::ranges::lower_bound(indices, first);
  Indices inside(begin, std::ranges::lower_bound(indices, first + length));
  for (int64_t& index : inside) index -= first;
  return {inside, begin - indices.begin()};
}

}  // namespace

Values to_host(const at::Tensor& tensor) {
  const at::Tensor host = tensor.to(at::kCPU, at::kDouble).contiguous();
  return {host.const_data_ptr<double>(), host.const_data_ptr<double>() + host.numel()};
}

at::Tensor take(const at::Tensor& tensor, int64_t axis, const Indices& indices) {
  if (std::ssize(indices) == tensor.size(axis) && std::ranges::is_sorted(indices)) return tensor;
  return tensor.index_select(axis, at::tensor(indices, at::kLong).to(tensor.device()));
}

at::Tensor pick(const DrawGroup& group, const Quantity& quantity, const Indices& chains,
                const Indices& draws, const Indices& entries) {
  const std::vector<int64_t> shape{std::ssize(chains), std::ssize(draws), std::ssize(entries)};
  at::Tensor result;
  for (const DrawBlock& block : blocks_of(group.chains, group.draws, quantity.variable.size())) {
    const auto [its_chains, first_chain] = within(chains, block.first_chain, block.chains);
    const auto [its_draws, first_draw] = within(draws, block.first_draw, block.draws);
    if (its_chains.empty() || its_draws.empty()) continue;
    const at::Tensor part =
        take(take(take(quantity.source(block), 2, entries), 0, its_chains), 1, its_draws);
    if (!result.defined()) result = part.new_empty(shape, at::kDouble);
    DrawBlock{first_chain, part.size(0), first_draw, part.size(1)}.of(result).copy_(part);
  }
  return result.defined() ? result : at::empty(shape, at::kDouble);
}

Thinning::Thinning(const DrawGroup& group, int64_t most) {
  // Enough of each chain to estimate its autocorrelation.
  constexpr int64_t kFewestDraws = 25;
  const int64_t fewest = std::clamp<int64_t>(group.draws, 1, kFewestDraws);
  chains = evenly(group.chains, std::max<int64_t>(most / fewest, 1));
  draws = evenly(group.draws, most / std::max<int64_t>(std::ssize(chains), 1));
}

Range range_of(const at::Tensor& values) {
  if (values.numel() == 0) return {};
  const auto extremes = [](const at::Tensor& x) {
    return Values{x.min().item<double>(), x.max().item<double>()};
  };
  const Values ends = extremes(values);
  if (std::isfinite(ends[0]) && std::isfinite(ends[1])) return {ends[0], ends[1]};
  return range_of(values.masked_select(values.isfinite()));
}

Values rough_quantiles(const at::Tensor& values, const Values& probabilities) {
  at::Tensor sample = take(values.flatten(), 0, evenly(values.numel(), kLargestSample));
  sample = sample.masked_select(sample.isfinite());
  if (sample.numel() == 0) return Values(probabilities.size(), NAN);
  return to_host(quantiles(sample.unsqueeze(0), probabilities));
}

std::vector<Values> column_quantiles(const at::Tensor& matrix, const Values& probabilities) {
  constexpr double kHuge = 1e307;
  const at::Tensor rows = matrix.index({matrix.isnan().any(1).logical_not()});
  std::vector result(probabilities.size(), Values(matrix.size(1), NAN));
  if (rows.numel() == 0) return result;
  const at::Tensor table = quantiles(rows.clamp(-kHuge, kHuge).unsqueeze(0), probabilities).cpu();
  for (size_t i = 0; i < result.size(); ++i) result[i] = to_host(table[i]);
  return result;
}

at::Tensor shares(const at::Tensor& bins, int64_t count) {
  const at::Tensor counts = bins.new_zeros({bins.size(0), count + 1});
  counts.scatter_add_(1, bins, bins.new_ones({}).expand_as(bins));
  return counts.narrow(1, 0, count).to(at::kDouble) / static_cast<double>(bins.size(1));
}

at::Tensor histograms(const at::Tensor& rows, const Range& range, int64_t count) {
  // Slightly wide bins keep the range's upper end in the last one.
  const double scale = (count - 1e-9) / range.radius();
  const at::Tensor places = rows.mul(0.5).sub_(range.low / 2).mul_(scale).floor_();
  places.masked_fill_(places.ge(0).logical_not_(), count).clamp_max_(count);
  return shares(places.to(at::kLong), count);
}

Densities::Densities(const at::Tensor& rows, const Range& range)
    : points_(range.centres(kDensityPoints)),
      histograms_(histograms(rows, range, kDensityPoints)),
      row_length_(rows.size(1)) {
  // Within rows, so that chains in different modes do not blur each other.
  const at::Tensor below = histograms_.cumsum(1);
  const at::Tensor in_middle = below.gt(0.25).logical_and(below.le(0.75));
  spread_ = in_middle.sum(1).median().item<double>() / kNormalQuartileRange;
}

Values Densities::pooled() const {
  return to_host(smoothed(histograms_.mean(0, true), row_length_ * histograms_.size(0)));
}

at::Tensor Densities::smoothed(const at::Tensor& histograms, int64_t sample_size) const {
  // The normal reference rule, but no finer than the bins.
  const double bandwidth = std::max(1.06 * spread_ * std::pow(sample_size, -0.2), 1.0);
  const at::Tensor places = at::arange(kDensityPoints, histograms.options()) / bandwidth;
  // Bounded below, because arithmetic on subnormal numbers is slow.
  const at::Tensor kernel = (places - places.unsqueeze(1)).square().mul(-0.5).clamp_min(-50).exp();
  // Dividing by the kernel's mass inside the range keeps a density from sagging at a bound.
  return histograms.mm(kernel) / kernel.sum(0);
}

Range bulk_of(const at::Tensor& values, double tail) {
  constexpr double kFarthest = 4;
  const Values q = rough_quantiles(values, {tail, 0.1, 0.9, 1 - tail});
  const double reach = q[2] > q[1] ? kFarthest * (q[2] - q[1]) : INFINITY;
  return Range().include({std::max(q[0], q[1] - reach), std::min(q[3], q[2] + reach)});
}

}  // namespace bayesgpu::plots
