#pragma once
#include "kernels/generated/cpu_value.h"

// A value's chains in float32.

namespace bayesgpu::generated {

using Single = float __attribute__((vector_size(4 * kValueLanes)));

BG_INLINE Single single(float value) { return value - Single{}; }

#if BG_WIDTH == 8

BG_INLINE Single narrow(Real x) { return __builtin_convertvector(x, Single); }
BG_INLINE Real widen(Single x) { return __builtin_convertvector(x, Real); }

#else

struct SingleHalves {
  using Half = float __attribute__((vector_size(4 * BG_WIDTH)));
  Half low;
  Half high;
};

BG_INLINE Single narrow(const Real& x) {
  const auto low = __builtin_convertvector(x.low, SingleHalves::Half);
  const auto high = __builtin_convertvector(x.high, SingleHalves::Half);
#if BG_WIDTH == 4
  return Single{low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
#else
  return Single{low[0], low[1], high[0], high[1]};
#endif
}

BG_INLINE Real widen(Single x) {
  const auto halves = __builtin_bit_cast(SingleHalves, x);
  return {__builtin_convertvector(halves.low, Vector),
          __builtin_convertvector(halves.high, Vector)};
}

#endif

#define BG_BY_WIDENING(name) \
  BG_FUNCTION Single name(Single x) { return narrow(name(widen(x))); }
#define BG_BY_WIDENING_TWO(name) \
  BG_FUNCTION Single name(Single x, Single y) { return narrow(name(widen(x), widen(y))); }

#if defined(BG_HAS_LIBMVEC) && BG_WIDTH > 2
#define BG_SINGLE_UNARY(name)                                          \
  extern "C" __attribute__((const)) Single _ZGVdN8v_##name##f(Single); \
  BG_FUNCTION Single name(Single x) { return _ZGVdN8v_##name##f(x); }
#else
#define BG_SINGLE_UNARY(name) BG_BY_WIDENING(name)
#endif

// clang-format off
BG_SINGLE_UNARY(exp) BG_SINGLE_UNARY(log) BG_SINGLE_UNARY(log1p) BG_SINGLE_UNARY(tanh)
BG_EACH_UNARY(BG_SINGLE_UNARY) BG_EACH_INSTRUCTION(BG_BY_WIDENING) BG_EACH_BINARY(BG_BY_WIDENING_TWO)
// clang-format on

}  // namespace bayesgpu::generated
