#pragma once
#include <bayesgpu/options.h>
#include <bayesgpu/run_info.h>

#include "csrc/engine/engine.h"
#include "csrc/mcmc/settings.h"
#include "csrc/model/posterior.h"

namespace bayesgpu::sampling {

/// Where chains begin, with a finite density and gradient. Both are `[chain, dim]`.
struct Start {
  at::Tensor positions;
  at::Tensor gradients;
  /// Whether the members of every superchain begin together, as nested R-hat assumes.
  bool grouped;
};

using InitialValues = decltype(Options::init);

/// Draws each group's start uniformly from (-2, 2), but for the parameters in `init`, and draws
/// again where that fails. Throws std::invalid_argument, naming the site, if it keeps failing.
Start find_start(const Posterior& posterior, Engine& engine, const Settings& settings,
                 const InitialValues& init, RunInfo& info);

}  // namespace bayesgpu::sampling
