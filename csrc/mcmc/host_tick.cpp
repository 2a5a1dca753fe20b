#include "csrc/mcmc/host_tick.h"

#include "kernels/sampling/tick.h"

namespace bayesgpu::sampling {

#ifdef __x86_64__
__attribute__((target_clones("arch=x86-64-v3", "default")))
#endif
static int tick_lanes(unsigned stages, const TickArguments& arguments, int first_chain,
                      const EngineBuffers& engine) {
  int completed = 0;
  for (int lane = 0; lane < kTileLanes; ++lane) {
    const int chain = first_chain + lane;
    if (tick(SoloTeam<false>{}, stages, arguments, chain, arguments.states[chain], engine, lane)) {
      ++completed;
    }
  }
  return completed;
}

int tick_tile(unsigned stages, const TickArguments& arguments, int first_chain,
              const EngineBuffers& engine) {
  return tick_lanes(stages, arguments, first_chain, engine);
}

}  // namespace bayesgpu::sampling
