#pragma once

#ifdef __CUDACC__
#define BG_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define BG_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace bayesgpu {

/// Chains in one CPU tile: a cache line of doubles. Chain axes are padded to a multiple of it.
constexpr int kTileLanes = 8;

}  // namespace bayesgpu
