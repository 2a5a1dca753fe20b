#pragma once
#include <ATen/core/Tensor.h>

#include "csrc/approximate/vectors.h"

namespace bayesgpu::approximate {

class Lbfgs;

/// A diagonal matrix plus a sum of outer products.
class LowRankMap {
 public:
  LowRankMap() = default;
  explicit LowRankMap(Vector diagonal) : diagonal_(std::move(diagonal)) {}

  const Vector& diagonal() const { return diagonal_; }
  /// Adds the matrix `left * right^T`.
  void add(View left, View right);

  Vector times(View x) const { return product(left_, right_, x); }
  Vector transposed_times(View x) const { return product(right_, left_, x); }
  /// Maps each row of `[n, dim]`.
  at::Tensor times_rows(const at::Tensor& rows) const;

 private:
  Vector product(View left, View right, View x) const;

  Vector diagonal_;
  // Each is `[rank, dim]`.
  Vector left_;
  Vector right_;
};

/// The distribution of `mean + factor * z`, with z standard normal.
struct Gaussian {
  Vector mean;
  LowRankMap factor;
  /// `[dim, dim]`. If defined, it is the factor.
  at::Tensor dense_factor;
  /// The factor's. Only a member of a mixture needs it.
  LowRankMap inverse;
  /// Of the factor.
  double log_determinant = 0;

  /// Maps rows of z, `[n, dim]`, to draws.
  at::Tensor colour(const at::Tensor& rows) const;
  /// Maps a gradient by the position to one by z.
  Vector pull_back(View gradient) const;
};

/// The quadratic that the search takes its function for, as a log density.
Gaussian gaussian_of(const Lbfgs& search);

}  // namespace bayesgpu::approximate
