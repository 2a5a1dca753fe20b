#pragma once
#include "csrc/mcmc/start.h"

namespace bayesgpu::approximate {

/// As `find_start`, with each group's start drawn from Pathfinder's approximation.
sampling::Start start_by_pathfinder(const Posterior& posterior, Engine& engine,
                                    const sampling::Settings& settings, Init init, RunInfo& info);

}  // namespace bayesgpu::approximate
