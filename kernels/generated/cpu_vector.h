#pragma once
#include "kernels/generated/frame.h"

// One register of neighbouring chains, and the library's functions of it.

#define BG_FUNCTION static inline
#define BG_INLINE static inline __attribute__((always_inline))
#define BG_PHASE static __attribute__((noinline))
#define BG_UNROLL _Pragma("GCC unroll 16")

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
using Vector = double __attribute__((vector_size(8 * BG_WIDTH)));
using Comparison = decltype(Vector{} < Vector{});

BG_INLINE Vector splat(double value) { return value - Vector{}; }

BG_INLINE Vector read_vector(const double* address) {
  Vector value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

BG_INLINE void write_vector(double* address, Vector value) {
  __builtin_memcpy(address, &value, sizeof value);
}

/// Keeps the compiler from loading a value again for each of its uses.
BG_INLINE Vector in_registers(Vector value) {
#ifdef __x86_64__
  asm("" : "+v"(value));
#endif
  return value;
}

template <class Mask, class Value>
BG_INLINE Value where(Mask mask, Value a, Value b) {
  return mask ? a : b;
}

template <class Mask>
BG_FUNCTION bool any(Mask mask) {
  long found = 0;
  for (unsigned lane = 0; lane < sizeof mask / sizeof mask[0]; ++lane) found |= mask[lane];
  return found != 0;
}

#define BG_BY_LANE(name)                                                             \
  BG_FUNCTION Vector name(Vector x) {                                                \
    Vector y;                                                                        \
    for (int lane = 0; lane < BG_WIDTH; ++lane) y[lane] = __builtin_##name(x[lane]); \
    return y;                                                                        \
  }

#ifdef BG_HAS_LIBMVEC
#define BG_UNARY(name)                                                \
  extern "C" __attribute__((const)) Vector BG_MVEC(v_##name)(Vector); \
  BG_FUNCTION Vector name(Vector x) { return BG_MVEC(v_##name)(x); }
#define BG_BINARY(name)                                                        \
  extern "C" __attribute__((const)) Vector BG_MVEC(vv_##name)(Vector, Vector); \
  BG_FUNCTION Vector name(Vector x, Vector y) { return BG_MVEC(vv_##name)(x, y); }
#else
#define BG_UNARY(name) BG_BY_LANE(name)
#define BG_BINARY(name)                                                                       \
  BG_FUNCTION Vector name(Vector x, Vector y) {                                               \
    for (int lane = 0; lane < BG_WIDTH; ++lane) x[lane] = __builtin_##name(x[lane], y[lane]); \
    return x;                                                                                 \
  }
#endif

// clang-format off
#define BG_EACH_INSTRUCTION(apply) apply(fabs) apply(floor) apply(ceil) apply(trunc) apply(sqrt)
#define BG_EACH_UNARY(apply) apply(expm1) apply(erf) apply(erfc) apply(sin) apply(cos) apply(tan) \
  apply(asin) apply(acos) apply(atan) apply(sinh) apply(cosh)
#define BG_EACH_BINARY(apply) apply(pow) apply(atan2)
// clang-format on

BG_EACH_INSTRUCTION(BG_BY_LANE)
BG_EACH_UNARY(BG_UNARY)
BG_EACH_BINARY(BG_BINARY)

}  // namespace bayesgpu::generated
