#pragma once
#include <bayesgpu/run_info.h>

#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/progress.h"
#include "csrc/mcmc/settings.h"

namespace bayesgpu::sampling {

/// Brings the chains to the posterior and fixes their metric and step sizes. `gradients` are those
/// at their positions. Reports the length, the metric and any trouble in `info`.
void warm_up(Chains& chains, const at::Tensor& gradients, const Settings& settings,
             Progress& progress, RunInfo& info);

/// Tunes the step sizes of warmed-up chains afresh, to a higher acceptance rate.
void retune(Chains& chains, double target_accept, const Settings& settings, Progress& progress);

/// Bytes that warm-up needs beside the chains.
double warmup_memory(const Settings& settings, double dim);

}  // namespace bayesgpu::sampling
