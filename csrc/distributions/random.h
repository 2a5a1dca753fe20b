#pragma once
#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

// Float64 draws of `shape` on the generator's device. Arguments are on that device or are scalars,
// and broadcast to the shape.

namespace bayesgpu::random {

/// Never 0 or 1.
at::Tensor uniform(at::IntArrayRef shape, const at::Generator& generator);

at::Tensor normal(at::IntArrayRef shape, const at::Generator& generator);

/// With rate 1.
at::Tensor exponential(at::IntArrayRef shape, const at::Generator& generator);

/// The logarithm of a Gamma(concentration, 1) draw. The draw itself underflows more often than not
/// below a concentration of 1e-3.
at::Tensor log_gamma(const at::Tensor& concentration, at::IntArrayRef shape,
                     const at::Generator& generator);

/// The logit of a Beta(alpha, beta) draw.
at::Tensor logit_beta(const at::Tensor& alpha, const at::Tensor& beta, at::IntArrayRef shape,
                      const at::Generator& generator);

at::Tensor binomial(const at::Tensor& trials, const at::Tensor& prob, at::IntArrayRef shape,
                    const at::Generator& generator);

at::Tensor binomial_logit(const at::Tensor& trials, const at::Tensor& logit, at::IntArrayRef shape,
                          const at::Generator& generator);

at::Tensor poisson(const at::Tensor& rate, at::IntArrayRef shape, const at::Generator& generator);

/// The successes among `draws` taken without replacement.
at::Tensor hypergeometric(const at::Tensor& draws, const at::Tensor& successes,
                          const at::Tensor& failures, at::IntArrayRef shape,
                          const at::Generator& generator);

/// Angles in [-pi, pi] around 0.
at::Tensor von_mises(const at::Tensor& concentration, at::IntArrayRef shape,
                     const at::Generator& generator);

/// `values` broadcast to `shape` on the generator's device, as a vector.
at::Tensor entries(const at::Tensor& values, at::IntArrayRef shape, const at::Generator& generator);

/// The indices at which a vector is true.
inline at::Tensor indices_of(const at::Tensor& mask) { return mask.nonzero().squeeze(1); }

}  // namespace bayesgpu::random
