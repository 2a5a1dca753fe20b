#pragma once
#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

namespace bayesgpu::sampling {

enum class MetricKind { kAuto, kDiagonal, kLowRank, kDense };

/// As a rule, a direction is worth its cost when its variance is this many times too large or
/// small.
constexpr double kNotableVariance = 2;

/// The inverse metric D (I + U' (V - I) U) D: a covariance that, once each coordinate is divided by
/// its scale D, has variances V along orthonormal directions U and 1 across them.
struct Metric {
  /// `[dim]`, or `[chain, dim]` while each chain has its own.
  at::Tensor scales;
  /// `[rank, dim]`; undefined at rank 0.
  at::Tensor directions;
  std::vector<double> variances;

  static Metric diagonal(at::Tensor scales) { return {std::move(scales), {}, {}}; }
  /// From a CPU `[dim]` or `[dim, dim]` covariance. Throws std::invalid_argument if it is not one.
  static Metric from_covariance(const at::Tensor& covariance, int64_t dim, at::Device device);

  int64_t rank() const { return std::ssize(variances); }
  /// "diagonal", "low_rank" or "dense".
  std::string name() const;
  /// The diagonal, in the shape of `scales`.
  at::Tensor marginal_variances() const;
};

/// A first guess at each chain's scales, from its gradient alone.
at::Tensor guess_scales(const at::Tensor& gradients);

/// `points` less their mean over axis -2. Exactly zero for an entry that never changes.
at::Tensor centre(const at::Tensor& points);

// These minimise the Fisher divergence from a standard normal (Seyboldt, Carlson and Carpenter,
// 2026), and are exact for a normal target however little of it has been explored. `centred` is
// `[2, ..., draw, dim]`: positions, then their gradients. Given positions alone, `[1, ...]`, they
// take their covariance.

/// The scales `[..., dim]`. Those about which the draws say nothing stay as in `previous`.
at::Tensor fit_scales(const at::Tensor& centred, const at::Tensor& previous);

/// The metric with these scales, for `centred` of shape `[1 or 2, draw, dim]`.
Metric fit_metric(const at::Tensor& centred, const at::Tensor& scales, MetricKind kind,
                  double notable = kNotableVariance);

}  // namespace bayesgpu::sampling
