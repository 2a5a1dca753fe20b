#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

namespace bayesgpu::sampling {

/// A density with a hand-written gradient. Entry i of both vectors is at `i * stride`.
struct Target {
  int64_t dim;
  std::function<double(const double* position, double* gradient, int64_t stride)> evaluate;
};

inline Target standard_normal(int64_t dim) {
  return {dim, [dim](const double* x, double* gradient, int64_t stride) {
            double lp = 0;
            for (int64_t i = 0; i < dim * stride; i += stride) {
              lp -= x[i] * x[i] / 2;
              gradient[i] = -x[i];
            }
            return lp;
          }};
}

/// Standard deviations 1 and 3, and correlation 0.6.
inline Target bivariate_normal() {
  return {2, [](const double* x, double* gradient, int64_t stride) {
            constexpr double kDeterminant = 9 - 1.8 * 1.8;
            gradient[0] = -(9 * x[0] - 1.8 * x[stride]) / kDeterminant;
            gradient[stride] = -(x[stride] - 1.8 * x[0]) / kDeterminant;
            return (x[0] * gradient[0] + x[stride] * gradient[stride]) / 2;
          }};
}

/// Independent normals.
inline Target normals(const std::vector<double>& means, const std::vector<double>& sds) {
  return {std::ssize(sds), [=](const double* x, double* gradient, int64_t stride) {
            double lp = 0;
            for (size_t i = 0; i < sds.size(); ++i) {
              const double z = (x[i * stride] - means[i]) / sds[i];
              lp -= z * z / 2;
              gradient[i * stride] = -z / sds[i];
            }
            return lp;
          }};
}

/// Normals with sd 1 whose sum is pinned to within `tightness`.
inline Target pinned_sum(int64_t dim, double tightness) {
  return {dim, [=](const double* x, double* gradient, int64_t stride) {
            double sum = 0;
            for (int64_t i = 0; i < dim; ++i) sum += x[i * stride] / tightness;
            double lp = -sum * sum / 2;
            for (int64_t i = 0; i < dim * stride; i += stride) {
              lp -= x[i] * x[i] / 2;
              gradient[i] = -x[i] - sum / tightness;
            }
            return lp;
          }};
}

/// Normals with sd 0.1 at -1 and 1. The right one has weight `weight`.
inline Target two_modes(double weight) {
  return {1, [=](const double* x, double* gradient, int64_t) {
            const double left = std::log(1 - weight) - 50 * (*x + 1) * (*x + 1);
            const double right = std::log(weight) - 50 * (*x - 1) * (*x - 1);
            const double share = 1 / (1 + std::exp(left - right));
            *gradient = -100 * (*x + 1 - 2 * share);
            return std::max(left, right) + std::log1p(std::exp(-std::abs(left - right)));
          }};
}

/// Neal's: v ~ Normal(0, 3), and nine of Normal(0, exp(v / 2)).
inline Target funnel() {
  return {10, [](const double* x, double* gradient, int64_t stride) {
            const double precision = std::exp(-x[0]);
            double square = 0;
            for (int64_t i = stride; i < 10 * stride; i += stride) {
              square += x[i] * x[i] * precision;
              gradient[i] = -x[i] * precision;
            }
            gradient[0] = -x[0] / 9 - 4.5 + square / 2;
            return -x[0] * x[0] / 18 - 4.5 * x[0] - square / 2;
          }};
}

/// Independent entries, each with this log density and its slope.
inline Target independent(int64_t dim, const std::function<double(double, double&)>& density) {
  return {dim, [=](const double* x, double* gradient, int64_t stride) {
            double lp = 0;
            for (int64_t i = 0; i < dim * stride; i += stride) lp += density(x[i], gradient[i]);
            return lp;
          }};
}

/// The logarithms of Gamma(2, 1) variables, which are skewed.
inline Target log_gammas(int64_t dim) {
  return independent(dim, [](double x, double& slope) {
    slope = 2 - std::exp(x);
    return 2 * x - std::exp(x);
  });
}

}  // namespace bayesgpu::sampling
