#include "csrc/workflow/psis.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "csrc/distributions/constants.h"

namespace bayesgpu::workflow {
namespace {

/// As std::nth_element, whose branches on random numbers make it several times slower.
void move_lowest_first(std::span<double> values, size_t count) {
  constexpr size_t kSample = 15;
  while (count > 0 && values.size() > 4 * kSample) {
    std::array<double, kSample> sample{};
    for (size_t i = 0; i < kSample; ++i) sample[i] = values[i * (values.size() / kSample)];
    // Off the wanted rank, towards the middle, so that it probably ends in the shorter part.
    const size_t rank = count * kSample / values.size();
    const auto pivot = sample.begin() + (rank < kSample / 2 ? rank + 1 : rank - 1);
    std::ranges::nth_element(sample, pivot);
    size_t below = 0;
    for (double& value : values) {
      const size_t step = value < *pivot ? 1 : 0;
      std::swap(value, values[below]);
      below += step;
    }
    if (below == 0) break;  // Ties.
    values = below > count ? values.first(below) : values.subspan(below);
    if (below <= count) count -= below;
  }
  if (count > 0) std::ranges::nth_element(values, values.begin() + count);
}

at::Tensor sorted_rows(const at::Tensor& rows) {
  if (!rows.is_cpu()) return std::get<0>(rows.sort(1));
  at::Tensor sorted = rows.clone(at::MemoryFormat::Contiguous);
  const int64_t length = sorted.size(1);
  for (int64_t row = 0; row < sorted.size(0); ++row) {
    std::ranges::sort(std::span(sorted.data_ptr<double>() + row * length, length));
  }
  return sorted;
}

struct Pareto {
  at::Tensor k;
  at::Tensor sigma;
};

/// Zhang and Stephens (2009), with a weak prior on k. Each row of `x` has `n` excesses in
/// descending order, and then zeros. `n` and the results are columns.
Pareto fit_pareto(const at::Tensor& x, const at::Tensor& n) {
  const auto entry = [&](const at::Tensor& place) {
    return x.gather(1, place.clamp(0, x.size(1) - 1).to(at::kLong));
  };
  const at::Tensor quartile = entry(n - (n / 4 + 0.5).floor());
  const at::Tensor points = n.sqrt().floor() + 30;
  const at::Tensor j = at::arange(0.5, 30 + std::floor(std::sqrt(x.size(1))), x.options());
  const at::Tensor grid = 1 / x.narrow(1, 0, 1) + (1 - (points / j).sqrt()) / (3 * quartile);
  // Most of the time goes here, where log is much faster than log1p and accurate enough to weight.
  const at::Tensor shapes = (-grid.unsqueeze(2) * x.unsqueeze(1)).add_(1).log_().sum(2) / n;
  const at::Tensor profile = at::where(shapes == 0, n * (-(x.sum(1, true) / n).log() - 1),
                                       n * ((-grid / shapes).log() - shapes - 1));
  const at::Tensor theta =
      (profile.masked_fill(j > points, -kInfinity).softmax(1) * grid).sum(1, true);
  const at::Tensor k = (-theta * x).log1p().sum(1, true) / n;
  const at::Tensor sigma = -k / theta;
  const at::Tensor fitted = (n >= 5) & (quartile > entry(n - 1)) & k.isfinite() & (sigma > 0);
  return {at::where(fitted, (n * k + 5) / (n + 10), kInfinity), sigma};
}

}  // namespace

at::Tensor tail_lengths(int64_t draws, const at::Tensor& efficiency) {
  const at::Tensor count = efficiency.new_full({}, draws);
  return (3 * (count / efficiency).sqrt()).minimum(count / 5).ceil();
}

Split split_lowest(const at::Tensor& rows, int64_t count) {
  if (!rows.is_cpu()) {
    const auto [lowest, places] = rows.topk(count, 1, /*largest=*/false, /*sorted=*/false);
    return {lowest, rows.scatter_(1, places, kInfinity)};
  }
  const int64_t length = rows.size(1);
  for (int64_t row = 0; row < rows.size(0); ++row) {
    move_lowest_first(std::span(rows.data_ptr<double>() + row * length, length), count);
  }
  return {rows.slice(1, 0, count), rows.slice(1, count)};
}

double pareto_k_limit(int64_t draws) { return std::min(1 - 1 / std::log10(draws), 0.7); }

Tail smooth_tail(const at::Tensor& sorted, const at::Tensor& tail_length) {
  const at::Tensor n = tail_length.unsqueeze(1);
  const at::Tensor rank = at::arange(sorted.size(1), sorted.options());
  const at::Tensor in_tail = rank < n;

  const at::Tensor raw = sorted.narrow(1, 0, 1) - sorted;
  const at::Tensor weights = raw.exp();
  const at::Tensor cutoff = weights.gather(1, n.to(at::kLong));
  const auto [k, sigma] = fit_pareto((weights - cutoff) * in_tail, n);
  const at::Tensor quantiles = cutoff + sigma * (-k * ((rank + 0.5) / n).log()).expm1() / k;
  return {at::where(in_tail & k.isfinite(), quantiles.log().clamp_max(0), raw), k.squeeze(1)};
}

Smoothed smooth(const at::Tensor& lowest, const at::Tensor& log_rest, const at::Tensor& tail_length,
                int64_t draws) {
  const at::Tensor sorted = sorted_rows(lowest);
  const at::Tensor least = sorted.narrow(1, 0, 1);
  const auto [log_weights, k] = smooth_tail(sorted, tail_length);

  // Each draw that keeps its raw weight adds exp(least) to the weighted sum of likelihoods.
  const at::Tensor weighted = (log_weights - (least - sorted))
                                  .logsumexp(1)
                                  .logaddexp(sorted.new_full({}, std::log(draws - sorted.size(1))));
  const at::Tensor total = log_weights.logsumexp(1).logaddexp(log_rest + least.squeeze(1));
  return {least.squeeze(1) + weighted - total, k};
}

}  // namespace bayesgpu::workflow
