#include "csrc/approximate/gaussian.h"

#include <ATen/TensorOperators.h>

#include <cmath>

#include "csrc/approximate/lbfgs.h"
#include "csrc/mcmc/host_vectors.h"

namespace bayesgpu::approximate {

void LowRankMap::add(View left, View right) {
  left_.insert(left_.end(), left.begin(), left.end());
  right_.insert(right_.end(), right.begin(), right.end());
}

Vector LowRankMap::product(View left, View right, View x) const {
  const size_t dim = diagonal_.size();
  Vector result(dim);
  for (size_t i = 0; i < dim; ++i) result[i] = diagonal_[i] * x[i];
  for (size_t first = 0; first < left.size(); first += dim) {
    add_scaled(result, dot(right.subspan(first, dim), x), left.subspan(first, dim));
  }
  return result;
}

at::Tensor LowRankMap::times_rows(const at::Tensor& rows) const {
  at::Tensor result = rows * as_tensor(diagonal_);
  if (left_.empty()) return result;
  const auto matrix = [&](View entries) { return as_tensor(entries).view({-1, rows.size(1)}); };
  return result.addmm_(rows.mm(matrix(right_).t()), matrix(left_));
}

at::Tensor Gaussian::colour(const at::Tensor& rows) const {
  return (dense_factor.defined() ? rows.mm(dense_factor.t()) : factor.times_rows(rows))
      .add_(as_tensor(mean));
}

Vector Gaussian::pull_back(View gradient) const {
  if (!dense_factor.defined()) return factor.transposed_times(gradient);
  return sampling::to_vector(dense_factor.t().mv(as_tensor(gradient)));
}

// A BFGS update of C C^T is a rank-one update of C (Brodlie, Gourlay and Greenstadt, 1973), so no
// factorisation is needed.
Gaussian gaussian_of(const Lbfgs& search) {
  Gaussian gaussian{.mean = search.best().position};
  add_scaled(gaussian.mean, 1, search.direction());
  Vector scales = search.diagonal();
  Vector inverse_scales(scales.size());
  for (size_t i = 0; i < scales.size(); ++i) {
    scales[i] = std::sqrt(scales[i]);
    inverse_scales[i] = 1 / scales[i];
    gaussian.log_determinant += std::log(scales[i]);
  }
  gaussian.factor = LowRankMap(std::move(scales));
  gaussian.inverse = LowRankMap(std::move(inverse_scales));

  for (const auto& [step, fall, curvature] : search.pairs()) {
    const Vector white_step = gaussian.inverse.times(step);
    const double stretch = std::sqrt(dot(white_step, white_step) / curvature);
    Vector row(step.size());
    add_scaled(row, 1 / (stretch * curvature), white_step);
    add_scaled(row, -1 / curvature, gaussian.factor.transposed_times(fall));
    Vector inverse_row = gaussian.inverse.transposed_times(row);
    for (double& entry : inverse_row) entry *= -1 / stretch;
    gaussian.factor.add(step, row);
    gaussian.inverse.add(white_step, inverse_row);
    gaussian.log_determinant += std::log(stretch);
  }
  return gaussian;
}

}  // namespace bayesgpu::approximate
