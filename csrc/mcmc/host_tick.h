#pragma once
#include "kernels/sampling/chain.h"

namespace bayesgpu::sampling {

/// Runs `stages` of a tick for the tile of chains from `first_chain` on, whose columns are the
/// first of `engine`. Returns the units of work that completed.
int tick_tile(unsigned stages, const TickArguments& arguments, int first_chain,
              const EngineBuffers& engine);

}  // namespace bayesgpu::sampling
