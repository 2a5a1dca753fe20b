#pragma once
#include <bayesgpu/run_info.h>

#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/progress.h"
#include "csrc/mcmc/settings.h"
#include "csrc/mcmc/tuning.h"

namespace bayesgpu::sampling {

/// Brings the chains to the posterior, fixes their metric and step sizes, and returns how they are
/// to sample. `gradients` are those at their positions. Reports the length, the metric and any
/// trouble in `info`.
Transition warm_up(Chains& chains, const at::Tensor& gradients, const Settings& settings,
                   Progress& progress, RunInfo& info);

/// Bytes that warm-up needs beside the chains.
double warmup_memory(const Settings& settings, int64_t dim);

}  // namespace bayesgpu::sampling
