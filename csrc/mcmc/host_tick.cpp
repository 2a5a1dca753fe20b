#include "csrc/mcmc/host_tick.h"

#include <algorithm>

#include "kernels/sampling/tick.h"

#ifdef __x86_64__
#define BG_ALSO_FOR_AVX2 __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define BG_ALSO_FOR_AVX2
#endif

namespace bayesgpu::sampling {
namespace {

using Solo = SoloTeam<false>;

/// Runs a tick stage by stage rather than chain by chain, so that the processor can overlap the
/// chains' work, and what they share is still in the cache for the next.
class Tile {
 public:
  BG_HOST_DEVICE Tile(const TickArguments& arguments, int first_chain, const EngineBuffers& engine)
      : arguments_(arguments), engine_(engine), first_chain_(first_chain) {}

  BG_HOST_DEVICE int run(unsigned stages) {
    if (stages == kBegin) return sweep<kBegin>();
    find_active();
    if (uses_gradients(arguments_.window.method)) {
      if (stages & kPull) exchange<kPull>();
      if (stages & kStretchForce) stretch(kForce);
    }
    const int completed = (stages & kAdvance) != 0 ? sweep<kAdvance>() : 0;
    if (completed > 0) find_active();
    if (stages & kStretchVelocity) stretch(kVelocity);
    if (stages & kDrift) exchange<kDrift>();
    return completed;
  }

 private:
  BG_HOST_DEVICE Chain<Solo> chain(int lane) const {
    return {Solo{}, arguments_, arguments_.states[first_chain_ + lane], first_chain_ + lane};
  }

  BG_HOST_DEVICE void find_active() {
    active_ = 0;
    for (int lane = 0; lane < kTileLanes; ++lane) {
      lanes_[active_] = lane;
      active_ += arguments_.states[first_chain_ + lane].phase != Phase::kIdle ? 1 : 0;
    }
  }

  template <Stage kStage>
  BG_HOST_DEVICE int sweep() const {
    int completed = 0;
    for (int lane = 0; lane < kTileLanes; ++lane) {
      const int index = first_chain_ + lane;
      if (tick(Solo{}, kStage, arguments_, index, arguments_.states[index], engine_, lane)) {
        ++completed;
      }
    }
    return completed;
  }

  /// Each cache line of the engine's buffers holds an entry of every chain.
  template <Stage kStage>
  BG_HOST_DEVICE void exchange() const {
    constexpr int kPacksInCache = 32;
    const int packs = pack_count(arguments_.dim);
    for (int first = 0; first < packs; first += kPacksInCache) {
      const int end = std::min(first + kPacksInCache, packs);
      for (int n = 0; n < active_; ++n) {
        const int lane = lanes_[n];
        if constexpr (kStage == kPull) {
          scale_gradient(chain(lane), {engine_.gradients + lane, engine_.stride, arguments_.dim},
                         first, end);
        } else {
          drift(chain(lane), {engine_.positions + lane, engine_.stride, arguments_.dim}, first,
                end);
        }
      }
    }
  }

  BG_HOST_DEVICE void stretch(Slot slot) const {
    const Stretch map = arguments_.stretch;
    if (map.rank == 0) return;
    const int packs = pack_count(arguments_.dim);
    PackedVector vectors[kTileLanes];
    for (int n = 0; n < active_; ++n) vectors[n] = chain(lanes_[n])[slot];
    for (int first = 0; first < map.rank; first += kPackSize) {
      int n = 0;
      for (; n + 1 < active_; n += 2) stretch_along<2>(Solo{}, map, first, packs, vectors + n);
      if (n < active_) stretch_along<1>(Solo{}, map, first, packs, vectors + n);
    }
  }

  const TickArguments& arguments_;
  const EngineBuffers& engine_;
  int first_chain_;
  /// The first `active_` are the lanes whose chains have not finished their window.
  int lanes_[kTileLanes] = {};
  int active_ = 0;
};

BG_ALSO_FOR_AVX2 int run_tile(unsigned stages, const TickArguments& arguments, int first_chain,
                              const EngineBuffers& engine) {
  return Tile(arguments, first_chain, engine).run(stages);
}

}  // namespace

int tick_tile(unsigned stages, const TickArguments& arguments, int first_chain,
              const EngineBuffers& engine) {
  return run_tile(stages, arguments, first_chain, engine);
}

}  // namespace bayesgpu::sampling
