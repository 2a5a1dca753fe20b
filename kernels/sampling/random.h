#pragma once
#include <cmath>
#include <cstdint>

#include "kernels/sampling/pack.h"

#ifdef __CUDACC__
#include <curand_kernel.h>
#endif

namespace bayesgpu::sampling {

struct RandomWords {
  uint32_t words[4];

  BG_HOST_DEVICE uint32_t operator[](int i) const { return words[i]; }
};

/// Block `offset` of a Philox4x32-10 stream (Salmon et al., 2011): the integers of cuRAND and of
/// at::Philox4_32. With no state, any thread can draw any part of a chain's stream.
BG_HOST_DEVICE RandomWords philox(uint64_t seed, uint64_t stream, uint64_t offset) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
#ifdef __CUDA_ARCH__
  const uint4 block = curand_Philox4x32_10({low(offset), high(offset), low(stream), high(stream)},
                                           {low(seed), high(seed)});
  return {block.x, block.y, block.z, block.w};
#else
  RandomWords block{low(offset), high(offset), low(stream), high(stream)};
  BG_UNROLL_FULLY
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * block[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * block[2];
    block = {high(second) ^ block[1] ^ (low(seed) + round * 0x9E3779B9), low(second),
             high(first) ^ block[3] ^ (high(seed) + round * 0xBB67AE85), low(first)};
  }
  return block;
#endif
}

/// Uniform on the open interval (0, 1).
BG_HOST_DEVICE double uniform(uint32_t word) { return (word + 0.5) * 0x1p-32; }

BG_HOST_DEVICE Pack uniforms(const RandomWords& random) {
  return Pack{uniform(random[0]), uniform(random[1]), uniform(random[2]), uniform(random[3])};
}

/// The angle in [-pi/2, pi/2] with the same sine as `phase` / 2^32 of a turn.
BG_HOST_DEVICE double folded_angle(uint32_t phase) {
  const uint32_t mirrored = 0 - ((phase ^ (phase << 1)) >> 31);
  const uint32_t folded = (phase & ~mirrored) | ((0x80000000 - phase) & mirrored);
  return static_cast<int32_t>(folded) * (6.283185307179586 * 0x1p-32);
}

/// Taylor's series, which is within 1e-13 for folded angles, and several times cheaper than libm.
BG_HOST_DEVICE Pack sine(const Pack& x) {
  const Pack square = x * x;
  Pack sum = splat(1 / 355687428096000.0);
  sum = sum * square + splat(-1 / 1307674368000.0);
  sum = sum * square + splat(1 / 6227020800.0);
  sum = sum * square + splat(-1 / 39916800.0);
  sum = sum * square + splat(1 / 362880.0);
  sum = sum * square + splat(-1 / 5040.0);
  sum = sum * square + splat(1 / 120.0);
  sum = sum * square + splat(-1 / 6.0);
  return x + x * square * sum;
}

/// Four independent standard normals, by Box and Muller's transform.
BG_HOST_DEVICE Pack normals(const RandomWords& random) {
  constexpr uint32_t kQuarterTurn = 0x40000000;
  const double first = std::sqrt(-2 * std::log(uniform(random[0])));
  const double second = std::sqrt(-2 * std::log(uniform(random[2])));
  const Pack angles{folded_angle(random[1]), folded_angle(random[1] + kQuarterTurn),
                    folded_angle(random[3]), folded_angle(random[3] + kQuarterTurn)};
  return Pack{first, first, second, second} * sine(angles);
}

}  // namespace bayesgpu::sampling
