#pragma once
#include <memory>

#include "csrc/mcmc/schedule.h"

namespace bayesgpu::sampling {

/// `device` with its index filled in. Throws std::runtime_error, saying why, if it cannot be used.
at::Device open_gpu(at::Device device);

/// Free bytes, counting those that LibTorch holds in reserve.
double gpu_memory(at::Device device);

/// Ticks on the current stream, as graphs if `engine` allows it. `device` must be the current one.
std::unique_ptr<Ticker> make_gpu_ticker(const Engine& engine, at::Device device);

}  // namespace bayesgpu::sampling
