#pragma once
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

// Diagnostics of Markov chains, as R's `posterior` defines them (Vehtari et al., 2021).
//
// Each takes `draws` of shape `[chain, draw, ...]`, of any real dtype and strides, and gives a
// float64 tensor of shape `[...]` on the same device. An entry that has a NaN or never moves gets
// NaN, and does not disturb the others. A tensor of another form throws std::invalid_argument.

namespace bayesgpu {

/// The larger of the rank-normalised split R-hats of the draws and of their distances from the
/// median. NaN under 4 draws a chain.
at::Tensor rhat(const at::Tensor& draws);

/// Nested R-hat (Margossian et al., 2024), which works for many short chains. The chains form
/// `superchains` runs of neighbours that shared a start: chain c of C is in run
/// `c * superchains / C`.
at::Tensor nested_rhat(const at::Tensor& draws, int64_t superchains);

/// The effective sample size of the rank-normalised draws. NaN under 10 draws a chain.
at::Tensor ess_bulk(const at::Tensor& draws);

/// The smaller of the effective sample sizes of the 5% and 95% quantiles. NaN under 10 draws a
/// chain, or where ties leave no draw above one of them.
at::Tensor ess_tail(const at::Tensor& draws);

/// The Monte Carlo standard error of the mean. NaN under 10 draws a chain.
at::Tensor mcse_mean(const at::Tensor& draws);

/// Linearly interpolated quantiles of all chains' draws together, as `[probability, ...]`.
at::Tensor quantiles(const at::Tensor& draws, const std::vector<double>& probabilities);

}  // namespace bayesgpu
