#pragma once
#include <ATen/core/Tensor.h>

// Special functions in operators that the compiler fuses. Wherever a result is finite, so is its
// gradient; a result of -inf has a gradient of 0, so that a `where` can discard it.

namespace bayesgpu {

/// log(x) and log(1 - x).
at::Tensor safe_log(const at::Tensor& x);
at::Tensor safe_log_complement(const at::Tensor& x);

/// log(p), or log(1 - p) where `complement` is set, in one logarithm.
at::Tensor log_probability(const at::Tensor& p, const at::Tensor& complement);

/// log(1 - exp(x)), and -inf from 0 up.
at::Tensor log1mexp(const at::Tensor& x);

/// log(exp(a) + exp(b)) and log(exp(a) - exp(b)). Both operands may be -inf.
at::Tensor log_add_exp(const at::Tensor& a, const at::Tensor& b);
at::Tensor log_sub_exp(const at::Tensor& a, const at::Tensor& b);

/// lgamma(x) less Stirling's approximation, (x - 1/2) log(x) - x + log(2 pi) / 2.
at::Tensor stirling_error(const at::Tensor& x);

/// lgamma(a + k) - lgamma(a) for k >= 0, which keeps its digits however large a is.
at::Tensor log_rising(const at::Tensor& a, const at::Tensor& k);

at::Tensor log_beta(const at::Tensor& a, const at::Tensor& b);

/// The log of the number of ways to order `k` things of one kind and `rest` of another.
at::Tensor log_choose(const at::Tensor& k, const at::Tensor& rest);

/// The log density of the logit of a Beta(a, b) variate.
at::Tensor log_beta_kernel(const at::Tensor& a, const at::Tensor& b, const at::Tensor& logit);

}  // namespace bayesgpu
