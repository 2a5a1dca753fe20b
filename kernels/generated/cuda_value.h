#pragma once
#include "kernels/generated/frame.h"

// On CUDA a value is one chain's number. Neighbouring threads hold neighbouring chains, so every
// access is coalesced. NVRTC has the mathematical functions built in.

#define BG_FUNCTION static inline
#define BG_INLINE static inline
#define BG_PHASE static inline
#define BG_UNROLL

namespace bayesgpu::generated {

using Int = int;
using Real = double;
using Single = float;

/// Other warps hide the latency of each operation.
constexpr int kFoldTotals = 1;
constexpr Int kBatch = 1;
constexpr Int kTileLength = 1;
constexpr Int kTileSide = 2;
constexpr Int kBlockSide = 2;

BG_FUNCTION Real real(double value) { return value; }
BG_FUNCTION Single single(float value) { return value; }
BG_FUNCTION Single narrow(Real x) { return static_cast<Single>(x); }
BG_FUNCTION Real in_registers(Real x) { return x; }
BG_FUNCTION Real widen(Single x) { return x; }

BG_FUNCTION Real load(const Frame& frame, const double* buffer, Int element) {
  return buffer[static_cast<long long>(element) * frame.lanes];
}

BG_FUNCTION void store(const Frame& frame, double* buffer, Int element, Real value) {
  buffer[static_cast<long long>(element) * frame.lanes] = value;
}

template <class Value>
BG_FUNCTION Value where(bool mask, Value a, Value b) {
  return mask ? a : b;
}

BG_FUNCTION bool any(bool mask) { return mask; }

}  // namespace bayesgpu::generated
