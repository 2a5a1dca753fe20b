#include "csrc/mcmc/host_tick.h"

#include "kernels/sampling/tick.h"

#ifdef __x86_64__
#define BG_ALSO_FOR_AVX2 __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define BG_ALSO_FOR_AVX2
#endif

namespace bayesgpu::sampling {
namespace {

template <Stage kStage>
BG_HOST_DEVICE int sweep(unsigned stages, const TickArguments& arguments, int first_chain,
                         const EngineBuffers& engine) {
  int completed = 0;
  for (int lane = 0; lane < kTileLanes && (stages & kStage) != 0; ++lane) {
    const int chain = first_chain + lane;
    if (tick(SoloTeam<false>{}, kStage, arguments, chain, arguments.states[chain], engine, lane)) {
      ++completed;
    }
  }
  return completed;
}

/// Stage by stage rather than chain by chain, so that the processor can overlap the chains' work.
BG_ALSO_FOR_AVX2 int sweep_stages(unsigned stages, const TickArguments& arguments, int first_chain,
                                  const EngineBuffers& engine) {
  sweep<kBegin>(stages, arguments, first_chain, engine);
  sweep<kPull>(stages, arguments, first_chain, engine);
  sweep<kStretchForce>(stages, arguments, first_chain, engine);
  const int completed = sweep<kAdvance>(stages, arguments, first_chain, engine);
  sweep<kStretchVelocity>(stages, arguments, first_chain, engine);
  sweep<kDrift>(stages, arguments, first_chain, engine);
  return completed;
}

}  // namespace

int tick_tile(unsigned stages, const TickArguments& arguments, int first_chain,
              const EngineBuffers& engine) {
  return sweep_stages(stages, arguments, first_chain, engine);
}

}  // namespace bayesgpu::sampling
