#pragma once
#include <ATen/core/Tensor.h>

#include "csrc/diagnostics/job.h"

namespace bayesgpu {

/// The statistics of the parameters' entries, in the order of their sites, and then of lp.
struct Evidence {
  at::Tensor table;   ///< `[entry, column]`, on the CPU, for a `summary_request`.
  at::Tensor faults;  ///< `[entry, chain]`, on the fit's device.
  int64_t divergences = 0;
};

/// What a row of the summary needs.
inline diagnostics::Request summary_request(int64_t superchains) {
  return {.mcse = true,
          .rhat = true,
          .ess_bulk = true,
          .ess_tail = true,
          .superchains = superchains,
          .probabilities = {0.025, 0.25, 0.5, 0.75, 0.975}};
}

}  // namespace bayesgpu
