#include "csrc/mcmc/metric.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "csrc/mcmc/host_vectors.h"

namespace bayesgpu::sampling {
namespace {

constexpr double kLargestScale = 1e10;
constexpr double kLargestVariance = 1e12;
constexpr int64_t kMostDirections = 32;
/// Up to this dimension, all directions cost little more than none.
constexpr int64_t kDenseDimension = 12;
/// Fewer draws than this for each dimension of the fit would find directions in their noise.
constexpr int64_t kDrawsPerDimension = 4;
constexpr int64_t kDrawsPerDimensionWithoutGradients = 8;

/// An orthonormal `[dim, 2 * count]` basis for the leading principal axes of the positions, along
/// which the target is wide, and of the gradients, along which it is narrow. By subspace iteration
/// from some of the draws themselves.
at::Tensor promising_subspace(const at::Tensor& scaled, int64_t count) {
  constexpr int kIterations = 2;
  const int64_t spacing = scaled.size(1) / count;
  at::Tensor axes = scaled.slice(1, 0, spacing * count, spacing).mT();
  for (int i = 0; i < kIterations; ++i) {
    axes = scaled.mT().bmm(scaled.bmm(std::get<0>(at::linalg_qr(axes))));
  }
  return std::get<0>(at::linalg_qr(at::cat({axes[0], axes[1]}, 1)));
}

/// The S with S B S = A, for the positions' and gradients' scatter matrices A and B. Undefined if
/// they are too ill-conditioned.
at::Tensor geometric_mean(const at::Tensor& scatter) {
  // The ridge makes directions that the draws do not span come out as 1.
  const at::Tensor diagonals = scatter.diagonal(0, 1, 2);
  const double ridge = 1e-5 + 1e-14 * diagonals.sum().item<double>();
  if (!std::isfinite(ridge)) return {};
  diagonals.add_(ridge);
  const auto [factor, status] = at::linalg_cholesky_ex(scatter[1]);
  if (status.item<int>() != 0) return {};
  const at::Tensor inner = factor.t().mm(scatter[0]).mm(factor);
  if (!std::isfinite(inner.sum().item<double>())) return {};
  const auto [values, vectors] = at::linalg_eigh(inner);
  const at::Tensor root = at::linalg_solve_triangular(
      factor.t(), vectors * values.clamp_min(0).pow(0.25), /*upper=*/true);
  return root.mm(root.t());
}

/// Undefined if it is not finite.
at::Tensor sample_covariance(const at::Tensor& scatter, int64_t draws) {
  if (!std::isfinite(scatter.sum().item<double>())) return {};
  // Directions that too few draws leave out must not be frozen.
  const bool spanned = draws > 2 * scatter.size(0);
  scatter.diagonal().add_(spanned ? 0 : 0.1 * draws);
  return scatter / draws;
}

/// Which of the `variances` to keep, the most extreme first.
std::vector<int64_t> choose_directions(const std::vector<double>& variances, double notable,
                                       bool all) {
  const auto extremity = [&](int64_t k) { return std::max(variances[k], 1 / variances[k]); };
  std::vector<int64_t> order(variances.size());
  std::iota(order.begin(), order.end(), 0);
  if (all) return order;
  std::ranges::stable_sort(order, std::greater{}, extremity);
  const int64_t count =
      std::ranges::count_if(order, [&](int64_t k) { return extremity(k) > notable; });
  order.resize(std::min(count, kMostDirections));
  return order;
}

}  // namespace

Metric Metric::from_covariance(const at::Tensor& covariance, int64_t dim, at::Device device) {
  const bool dense = covariance.sizes() == at::IntArrayRef{dim, dim};
  if (!dense && covariance.sizes() != at::IntArrayRef{dim}) {
    throw std::invalid_argument(
        c10::str("option inverse_metric: got shape ", covariance.sizes(), ", but the model has ",
                 dim, " unconstrained dimensions. Give [", dim, "] or [", dim, ", ", dim, "]."));
  }
  const auto require = [](const at::Tensor& holds, const char* property) {
    if (holds.all().item<bool>()) return;
    throw std::invalid_argument(c10::str("option inverse_metric: it is not ", property,
                                         ". Give the variances or the covariance matrix of the "
                                         "unconstrained parameters."));
  };
  require(covariance.isfinite(), "finite");
  const at::Tensor scales = (dense ? covariance.diagonal() : covariance).sqrt();
  require(scales > 0, "positive definite");
  if (!dense) return diagonal(scales.to(device));

  const at::Tensor correlation = covariance / scales.outer(scales);
  require((correlation - correlation.t()).abs() < 1e-6, "symmetric");
  const auto [values, vectors] = at::linalg_eigh(correlation);
  require(values > 0, "positive definite");
  return {scales.to(device), vectors.t().to(device), to_vector(values)};
}

at::Tensor Metric::marginal_variances() const {
  if (rank() == 0) return scales.square();
  const at::Tensor excess = to_tensor(variances, scales.device()).sub(1);
  return scales.square().mul(excess.matmul(directions.square()).add(1));
}

std::string Metric::name() const {
  return rank() == 0 ? "diagonal" : rank() == scales.size(-1) ? "dense" : "low_rank";
}

at::Tensor guess_scales(const at::Tensor& gradients) {
  return gradients.abs().rsqrt().nan_to_num(1, 1).clamp(1 / kLargestScale, kLargestScale);
}

at::Tensor centre(const at::Tensor& points) {
  const at::Tensor shifted = points - points.narrow(-2, 0, 1);
  return shifted.sub_(shifted.sum(-2, /*keepdim=*/true), 1.0 / points.size(-2));
}

at::Tensor fit_scales(const at::Tensor& centred, const at::Tensor& previous) {
  const at::Tensor squares = (centred * centred).sum(-2);
  const at::Tensor ratio =
      (centred.size(0) == 2 ? squares[0] / squares[1] : (squares[0] / centred.size(-2)).square())
          .nan_to_num_(0, 0);
  return at::where(ratio > 0, ratio.pow(0.25).clamp_(1 / kLargestScale, kLargestScale), previous);
}

Metric fit_metric(const at::Tensor& centred, const at::Tensor& scales, MetricKind kind,
                  double notable) {
  const int64_t dim = scales.size(0);
  const int64_t draws = centred.size(1);
  const bool has_gradients = centred.size(0) == 2;
  const int64_t affordable = has_gradients
                                 ? std::min(2 * kMostDirections, draws / kDrawsPerDimension)
                                 : draws / kDrawsPerDimensionWithoutGradients;
  const bool whole_space = kind == MetricKind::kDense || dim <= affordable;
  if (kind == MetricKind::kDiagonal || dim == 1 ||
      (!whole_space && (affordable < 2 || !has_gradients))) {
    return Metric::diagonal(scales);
  }

  at::Tensor scaled = has_gradients
                          ? centred * at::stack({scales.reciprocal(), scales}).unsqueeze(1)
                          : centred / scales;
  at::Tensor basis;
  if (!whole_space) {
    basis = promising_subspace(scaled, affordable / 2);
    scaled = scaled.matmul(basis);
  }
  // What is left is too small for a GPU.
  const at::Tensor scatter = scaled.mT().bmm(scaled).cpu();
  const at::Tensor covariance =
      has_gradients ? geometric_mean(scatter) : sample_covariance(scatter[0], draws);
  if (!covariance.defined()) return Metric::diagonal(scales);
  const auto [values, vectors] = at::linalg_eigh(covariance);
  const std::vector<double> variances =
      to_vector(values.clamp(1 / kLargestVariance, kLargestVariance));

  const bool cheap = kind == MetricKind::kAuto && whole_space && dim <= kDenseDimension;
  const bool correlated = variances.back() > notable * variances.front();
  const std::vector<int64_t> chosen =
      choose_directions(variances, notable, kind == MetricKind::kDense || (cheap && correlated));
  Metric metric = Metric::diagonal(scales);
  if (chosen.empty()) return metric;
  for (const int64_t k : chosen) metric.variances.push_back(variances[k]);
  metric.directions = vectors.t().index_select(0, to_tensor(chosen, at::kCPU)).to(scales.device());
  if (!whole_space) metric.directions = metric.directions.mm(basis.t());
  return metric;
}

}  // namespace bayesgpu::sampling
