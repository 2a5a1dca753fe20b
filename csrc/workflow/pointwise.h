#pragma once
#include <ATen/core/Tensor.h>

#include <cstdint>

#include "csrc/fit/draw_group.h"

// WAIC and LOO of each observation. Draws stream past in blocks, and an observation keeps only some
// sums and its lowest log-likelihoods, so a model runs once for each draw however many rows it has.

namespace bayesgpu::workflow {

struct Likelihoods {
  /// Has one quantity.
  DrawGroup group;
  at::Device device = at::kCPU;
  /// Whether the draws come from Markov chains, so that their efficiency has to be estimated.
  bool in_chains = true;
  /// The most entries in a block of draws, and the most that the observations keep. Beyond the
  /// latter, the draws are read once more for the next observations.
  int64_t budget = int64_t{1} << 26;
};

/// Each is `[observation]`, on the host.
struct Pointwise {
  at::Tensor elpd;
  at::Tensor p;
  at::Tensor pareto_k;
};

// Both throw std::invalid_argument, naming the observation, for an entry that is not finite.

Pointwise pointwise_waic(const Likelihoods& likelihoods);
Pointwise pointwise_loo(const Likelihoods& likelihoods);

}  // namespace bayesgpu::workflow
