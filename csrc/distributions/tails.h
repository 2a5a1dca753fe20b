#pragma once
#include <ATen/core/Tensor.h>

// Logarithms of tail probabilities. Each function computes the smaller tail and takes the other
// from it, so both keep their relative accuracy.

namespace bayesgpu {

/// P(X <= x) or P(X > x).
enum class Tail { kLower, kUpper };

inline Tail opposite(Tail tail) { return tail == Tail::kLower ? Tail::kUpper : Tail::kLower; }

/// Marks where the wanted tail is not the known one.
inline at::Tensor is_complement(Tail wanted, const at::Tensor& upper_is_known) {
  return wanted == Tail::kLower ? upper_is_known : upper_is_known.logical_not();
}

/// The wanted tail, from the logarithm of a known one.
at::Tensor log_tail_from(const at::Tensor& known, const at::Tensor& upper_is_known, Tail wanted);
at::Tensor log_tail_from_sf(const at::Tensor& log_sf, Tail wanted);

/// Of a standard normal at z, and of its absolute value.
at::Tensor log_normal_tail(const at::Tensor& z, Tail tail);
at::Tensor log_half_normal_tail(const at::Tensor& z, Tail tail);

/// Of Exponential(1) at exp(log_x).
at::Tensor log_exponential_tail(const at::Tensor& log_x, Tail tail);

/// Of Gamma(shape, 1) at exp(log_x): the regularised incomplete gamma functions.
at::Tensor log_gamma_tail(const at::Tensor& shape, const at::Tensor& log_x, Tail tail);

/// Of Beta(a, b) at sigmoid(logit): the regularised incomplete beta function.
at::Tensor log_beta_tail(const at::Tensor& a, const at::Tensor& b, const at::Tensor& logit,
                         Tail tail);

}  // namespace bayesgpu
