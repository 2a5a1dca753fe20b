#pragma once
#include <cstdint>

#include "kernels/platform.h"

// For short loops over arrays that must stay in registers. nvcc unrolls those by itself.
#ifdef __CUDACC__
#define BG_UNROLL_FULLY
#else
#define BG_UNROLL_FULLY _Pragma("GCC unroll 10")
#endif

namespace bayesgpu::sampling {

/// The sampler's vectors are stored as packs of four entries, padded with zeros. A pack is one SIMD
/// register on a CPU and one memory sector on CUDA, so threads that diverge still waste no traffic.
constexpr int kPackSize = 4;

#ifdef __CUDACC__
struct alignas(32) Pack {
  double entries[kPackSize];

  BG_HOST_DEVICE double& operator[](int i) { return entries[i]; }
  BG_HOST_DEVICE double operator[](int i) const { return entries[i]; }
};
BG_HOST_DEVICE Pack operator+(const Pack& a, const Pack& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]};
}
BG_HOST_DEVICE Pack operator*(const Pack& a, const Pack& b) {
  return {a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]};
}
BG_HOST_DEVICE Pack& operator+=(Pack& a, const Pack& b) { return a = a + b; }
#else
// Packs are only passed to inlined functions, so the calling convention does not matter.
#pragma GCC diagnostic ignored "-Wpsabi"
using Pack = double __attribute__((vector_size(32)));
#endif

BG_HOST_DEVICE constexpr int pack_count(int entries) {
  return (entries + kPackSize - 1) / kPackSize;
}

BG_HOST_DEVICE Pack splat(double x) { return Pack{x, x, x, x}; }

BG_HOST_DEVICE double total(const Pack& a) { return (a[0] + a[2]) + (a[1] + a[3]); }

/// The total of each of four packs, for little more than the price of one.
BG_HOST_DEVICE Pack totals(const Pack& a, const Pack& b, const Pack& c, const Pack& d) {
  const Pack ab = Pack{a[0], b[0], a[2], b[2]} + Pack{a[1], b[1], a[3], b[3]};
  const Pack cd = Pack{c[0], d[0], c[2], d[2]} + Pack{c[1], d[1], c[3], d[3]};
  return Pack{ab[0], ab[1], cd[0], cd[1]} + Pack{ab[2], ab[3], cd[2], cd[3]};
}

/// A padded vector.
struct PackedVector {
  Pack* first;
  int64_t stride;

  BG_HOST_DEVICE Pack& operator[](int pack) const { return first[pack * stride]; }
};

/// An unpadded vector that belongs to someone else, such as one chain's column of a matrix.
template <class Real>
struct Column {
  Real* first;
  int64_t stride;
  int size;

  BG_HOST_DEVICE Pack load(int pack) const {
    const int left = size - pack * kPackSize;
    const Real* at = first + pack * kPackSize * stride;
    if (left >= kPackSize) return Pack{at[0], at[stride], at[2 * stride], at[3 * stride]};
    return Pack{at[0], left > 1 ? at[stride] : 0, left > 2 ? at[2 * stride] : 0, 0};
  }

  BG_HOST_DEVICE void store(int pack, const Pack& value) const {
    const int left = size - pack * kPackSize;
    Real* at = first + pack * kPackSize * stride;
    at[0] = value[0];
    if (left > 1) at[stride] = value[1];
    if (left > 2) at[2 * stride] = value[2];
    if (left > 3) at[3 * stride] = value[3];
  }
};

}  // namespace bayesgpu::sampling
