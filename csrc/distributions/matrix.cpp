#include "csrc/distributions/matrix.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/where.h>

#include <limits>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/known.h"

namespace bayesgpu {

at::Tensor Factor::inverse() const {
  return at::linalg_solve_triangular(lower, at::eye(lower.size(-1), lower.options()),
                                     /*upper=*/false);
}

at::Tensor Factor::checked() const {
  return at::where(per_event(log_determinant().detach().isfinite(), 2), lower,
                   std::numeric_limits<double>::quiet_NaN());
}

Factor factorise(const at::Tensor& matrix) {
  const auto& [structure, positive, known] = KnownTensors::about(matrix);
  if (structure == Structure::kCovariance || structure == Structure::kCorrelation) {
    return {known.factor, known.log_diagonal};
  }
  // A failure leaves finite garbage in the factor.
  const auto [lower, status] = at::linalg_cholesky_ex(matrix);
  const at::Tensor log_diagonal = diagonal_of(lower).log();
  return {lower, at::where((status != 0).unsqueeze(-1), std::numeric_limits<double>::quiet_NaN(),
                           log_diagonal)};
}

Factor as_factor(const at::Tensor& lower) {
  const auto& [structure, positive, known] = KnownTensors::about(lower);
  const bool is_factor =
      structure == Structure::kCovarianceCholesky || structure == Structure::kCorrelationCholesky;
  return {lower, is_factor ? known.log_diagonal : diagonal_of(lower).log()};
}

at::Tensor apply(const at::Tensor& matrix, const at::Tensor& vector) {
  return matrix.dim() == 2 ? vector.matmul(matrix.mT()) : (matrix * vector.unsqueeze(-2)).sum(-1);
}

int64_t square_size(const char* family, const char* argument, const Operand& matrix) {
  const at::Tensor& tensor = matrix.tensor();
  if (tensor.dim() < 2 || tensor.size(-1) != tensor.size(-2) || tensor.size(-1) == 0) {
    throw std::invalid_argument(c10::str(
        family, ": ", argument, " has shape ", tensor.sizes(),
        ", but must be a square matrix on its last two axes. diag() makes one of a vector."));
  }
  return tensor.size(-1);
}

}  // namespace bayesgpu
