#pragma once
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>

#include <cmath>
#include <utility>

#include "csrc/fit/fit_state.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {

inline at::Tensor normal_draws(at::IntArrayRef shape, uint64_t seed = 1) {
  return at::randn(shape, at::detail::createCPUGenerator(seed), at::kDouble);
}

/// Stationary standard normal chains whose successive draws have this correlation.
inline at::Tensor correlated_draws(at::IntArrayRef shape, double correlation, uint64_t seed = 1) {
  const at::Tensor draws = normal_draws(shape, seed);
  for (int64_t t = 1; t < draws.size(1); ++t) {
    draws.select(1, t)
        .mul_(std::sqrt(1 - correlation * correlation))
        .add_(draws.select(1, t - 1), correlation);
  }
  return draws;
}

/// An uneventful run whose one parameter, "x", has the draws `values` `[chain, draw, entry]`.
inline FitState state_of(const at::Tensor& values, at::Device device, int64_t superchains = 0) {
  const at::Tensor noise = normal_draws({values.size(0), values.size(1)}, 99).to(device);
  const at::Tensor never = noise.new_zeros(noise.sizes(), at::kBool);
  return {.variables = {{.name = "x", .shape = {values.size(2)}}},
          .values = values.to(device),
          .stats = {.lp = -noise.square(),
                    .acceptance_rate = noise.sigmoid(),
                    .step_size = noise.new_ones(noise.sizes()),
                    .energy = noise,
                    .tree_depth = noise.new_full(noise.sizes(), 2, at::kLong),
                    .n_steps = noise.new_full(noise.sizes(), 3, at::kLong),
                    .diverging = never,
                    .reached_max_treedepth = never.clone()},
          .info = {.superchains = superchains}};
}

}  // namespace bayesgpu::test
