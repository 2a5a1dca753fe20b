#pragma once
// A team is the workers that share one chain. Member `rank()` owns every `size()`th pack of each of
// the chain's vectors, so members exchange nothing but sums. All of them must call `sum` and `sync`
// together, and all get the same bits, so they take the same branches.
//
// `Thread` is a CUDA thread, or a host thread that stands in for one. It has index(), block(),
// shuffle_xor(), sync_warp(), sync_block() and shared(), which is one pack for each warp.

#include "kernels/sampling/pack.h"

namespace bayesgpu::sampling {

constexpr int kWarpSize = 32;
constexpr int kBlockSize = 128;
constexpr int kWarpsPerBlock = kBlockSize / kWarpSize;

/// A CPU worker or a CUDA thread. With `kInterleave`, vectors are stored `[pack, chain]`, so that
/// neighbouring threads read neighbouring memory.
template <bool kInterleave>
struct SoloTeam {
  static constexpr bool kInterleaved = kInterleave;

  static BG_HOST_DEVICE constexpr int size() { return 1; }
  BG_HOST_DEVICE int rank() const { return 0; }
  BG_HOST_DEVICE void sync() const {}
  template <class Value>
  BG_HOST_DEVICE Value sum(const Value& value) const {
    return value;
  }
};

template <class Thread>
struct WarpTeam {
  static constexpr bool kInterleaved = false;
  Thread thread;

  static BG_HOST_DEVICE constexpr int size() { return kWarpSize; }
  BG_HOST_DEVICE int rank() const { return thread.index() % kWarpSize; }
  BG_HOST_DEVICE void sync() const { thread.sync_warp(); }

  BG_HOST_DEVICE double sum(double value) const {
    for (int mask = kWarpSize / 2; mask > 0; mask /= 2) value += thread.shuffle_xor(value, mask);
    return value;
  }
  BG_HOST_DEVICE Pack sum(const Pack& value) const {
    return Pack{sum(value[0]), sum(value[1]), sum(value[2]), sum(value[3])};
  }
};

template <class Thread>
struct BlockTeam {
  static constexpr bool kInterleaved = false;
  Thread thread;

  static BG_HOST_DEVICE constexpr int size() { return kBlockSize; }
  BG_HOST_DEVICE int rank() const { return thread.index(); }
  BG_HOST_DEVICE void sync() const { thread.sync_block(); }

  BG_HOST_DEVICE double sum(double value) const {
    return across_warps(splat(WarpTeam<Thread>{thread}.sum(value)))[0];
  }
  BG_HOST_DEVICE Pack sum(const Pack& value) const {
    return across_warps(WarpTeam<Thread>{thread}.sum(value));
  }

  BG_HOST_DEVICE Pack across_warps(const Pack& warp_sum) const {
    Pack* sums = thread.shared();
    if (rank() % kWarpSize == 0) sums[rank() / kWarpSize] = warp_sum;
    sync();
    Pack result = sums[0];
    for (int warp = 1; warp < kWarpsPerBlock; ++warp) result += sums[warp];
    sync();  // The next sum overwrites these.
    return result;
  }
};

}  // namespace bayesgpu::sampling
