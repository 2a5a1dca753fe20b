#pragma once
#include <ATen/core/Tensor.h>

#include <vector>

#include "csrc/diagnostics/job.h"

namespace bayesgpu::diagnostics {

/// On the device of the draws.
struct Statistics {
  at::Tensor table;   ///< `[variable, request.columns()]`
  at::Tensor faults;  ///< `[variable, chain]` bits of `Fault`, if requested.
};

/// The statistics of the variables of all `blocks`, which are `[chain, draw, variable]`, of any
/// strides, and alike in chains, draws and device. `marks` is `[chain, draw]` or undefined. Any
/// that is not float64 is converted whole.
Statistics compute_statistics(const std::vector<at::Tensor>& blocks, const Request& request,
                              const at::Tensor& marks = {});

}  // namespace bayesgpu::diagnostics
