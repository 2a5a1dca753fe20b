#pragma once
#include <ATen/core/Tensor.h>

#include <cmath>
#include <limits>

namespace bayesgpu::workflow {

/// From the sample variance of the terms, as in R's loo. NaN for a single term.
inline double standard_error_of_sum(const at::Tensor& terms) {
  if (terms.numel() < 2) return std::numeric_limits<double>::quiet_NaN();
  return std::sqrt(static_cast<double>(terms.numel()) * terms.var().item<double>());
}

}  // namespace bayesgpu::workflow
