#pragma once
#include "kernels/generated/frame.h"

// On a CPU a value is a vector of neighbouring chains.

#define BG_FUNCTION static inline
#define BG_PHASE static __attribute__((noinline))
#define BG_UNROLL _Pragma("GCC unroll 8")

#if defined(__AVX512F__)
#define BG_WIDTH 8
#define BG_MVEC(suffix) _ZGVeN8##suffix
#elif defined(__AVX2__)
#define BG_WIDTH 4
#define BG_MVEC(suffix) _ZGVdN4##suffix
#else
#define BG_WIDTH 2
#define BG_MVEC(suffix) _ZGVbN2##suffix
#endif

namespace bayesgpu::generated {

using Int = long;
using Real = double __attribute__((vector_size(8 * BG_WIDTH)));

/// Several totals let an addition start before the one before it has ended.
constexpr int kFoldTotals = 4;
/// Rows that go through each costly function together, and rows whose totals share the registers.
constexpr Int kBatch = 16;
constexpr Int kTileRows = 8;
/// Frame::lanes, as a constant.
constexpr int kLanes = 8;

BG_FUNCTION Real real(double value) { return value - Real{}; }

BG_FUNCTION Real load(const Frame& /*frame*/, const double* buffer, Int element) {
  Real value;
  __builtin_memcpy(&value, buffer + element * kLanes, sizeof value);
  return value;
}

BG_FUNCTION void store(const Frame& /*frame*/, double* buffer, Int element, Real value) {
  __builtin_memcpy(buffer + element * kLanes, &value, sizeof value);
}

template <class Mask>
BG_FUNCTION bool any(Mask mask) {
  long found = 0;
  for (int lane = 0; lane < BG_WIDTH; ++lane) found |= mask[lane];
  return found != 0;
}

#define BG_BY_LANE(name)                                                             \
  BG_FUNCTION Real name(Real x) {                                                    \
    Real y;                                                                          \
    for (int lane = 0; lane < BG_WIDTH; ++lane) y[lane] = __builtin_##name(x[lane]); \
    return y;                                                                        \
  }

#ifdef BG_HAS_LIBMVEC
#define BG_UNARY(name)                                            \
  extern "C" __attribute__((const)) Real BG_MVEC(v_##name)(Real); \
  BG_FUNCTION Real name(Real x) { return BG_MVEC(v_##name)(x); }
#define BG_BINARY(name)                                                  \
  extern "C" __attribute__((const)) Real BG_MVEC(vv_##name)(Real, Real); \
  BG_FUNCTION Real name(Real x, Real y) { return BG_MVEC(vv_##name)(x, y); }
#else
#define BG_UNARY(name) BG_BY_LANE(name)
#define BG_BINARY(name)                                                                       \
  BG_FUNCTION Real name(Real x, Real y) {                                                     \
    for (int lane = 0; lane < BG_WIDTH; ++lane) x[lane] = __builtin_##name(x[lane], y[lane]); \
    return x;                                                                                 \
  }
#endif

// clang-format off
BG_BY_LANE(fabs) BG_BY_LANE(floor) BG_BY_LANE(ceil) BG_BY_LANE(trunc) BG_BY_LANE(sqrt)
BG_UNARY(expm1) BG_UNARY(erf) BG_UNARY(erfc)
BG_UNARY(sin) BG_UNARY(cos) BG_UNARY(tan) BG_UNARY(asin) BG_UNARY(acos) BG_UNARY(atan)
BG_UNARY(sinh) BG_UNARY(cosh) BG_UNARY(tanh)
BG_BINARY(pow) BG_BINARY(atan2)
// clang-format on

}  // namespace bayesgpu::generated
