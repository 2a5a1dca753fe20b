#pragma once
#include <bayesgpu/distribution.h>

// Batches of square matrices on the last two axes, and of vectors on the last.

namespace bayesgpu {

inline at::Tensor diagonal_of(const at::Tensor& matrix) { return matrix.diagonal(0, -2, -1); }

/// A lower Cholesky factor.
struct Factor {
  at::Tensor lower;
  /// NaN or infinite unless the matrix is positive definite.
  at::Tensor log_diagonal;

  /// Half the log determinant of the matrix.
  at::Tensor log_determinant() const { return log_diagonal.sum(-1); }
  at::Tensor inverse() const;
  /// `lower`, or NaN if the matrix is not positive definite.
  at::Tensor checked() const;
};

/// Both use what a parameter's transform knows. Neither throws for a matrix that is not valid.
Factor factorise(const at::Tensor& matrix);
Factor as_factor(const at::Tensor& lower);

/// matrix @ vector, where their batches broadcast.
at::Tensor apply(const at::Tensor& matrix, const at::Tensor& vector);

/// The size of a square matrix argument. Throws std::invalid_argument if it is not one.
int64_t square_size(const char* family, const char* argument, const Operand& matrix);

}  // namespace bayesgpu
