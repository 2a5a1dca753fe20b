#pragma once
#include "kernels/generated/cpu_exp_log.h"

// On a CPU a value holds neighbouring chains: one register with AVX-512, and else two. Two share
// every index and datum that is loaded, and each fills the other's waits.

namespace bayesgpu::generated {

/// Frame::lanes, as a constant.
constexpr int kLanes = 8;
/// Rows that go through each costly function together.
constexpr Int kBatch = 16;
/// Of the squares in which matrices are factorised.
constexpr Int kBlockSide = 4;

#if BG_WIDTH == 8

using Real = Vector;

/// Several totals let an addition start before the one before it has ended.
constexpr int kFoldTotals = 4;
/// Totals of a matrix product that share the registers: in a line, and along a square's side.
constexpr Int kTileLength = 8;
constexpr Int kTileSide = 4;

BG_INLINE Real real(double value) { return splat(value); }
BG_INLINE Real read_real(const double* address) { return read_vector(address); }
BG_INLINE void write_real(double* address, Real value) { write_vector(address, value); }

#else

#define BG_MEMBER __attribute__((always_inline))

struct Real {
  Real() = default;
  BG_MEMBER Real(double value) : low(splat(value)), high(splat(value)) {}
  BG_MEMBER Real(Vector low, Vector high) : low(low), high(high) {}
  // The implicit copies go through memory in pieces smaller than a register.
  // NOLINTBEGIN(modernize-use-equals-default)
  BG_MEMBER Real(const Real& other) : low(other.low), high(other.high) {}
  BG_MEMBER Real& operator=(const Real& other) {
    low = other.low;
    high = other.high;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default)

  Vector low;
  Vector high;
};

struct Comparisons {
  Comparison low;
  Comparison high;
};

constexpr int kFoldTotals = 2;
constexpr Int kTileLength = 4;
constexpr Int kTileSide = 2;

BG_INLINE Real real(double value) { return value; }

BG_INLINE Real read_real(const double* address) {
  return {read_vector(address), read_vector(address + BG_WIDTH)};
}

BG_INLINE void write_real(double* address, const Real& value) {
  write_vector(address, value.low);
  write_vector(address + BG_WIDTH, value.high);
}

BG_INLINE Real where(const Comparisons& mask, const Real& a, const Real& b) {
  return {mask.low ? a.low : b.low, mask.high ? a.high : b.high};
}

BG_INLINE bool any(const Comparisons& mask) { return any(mask.low | mask.high); }
BG_INLINE Real operator-(const Real& x) { return {-x.low, -x.high}; }

#define BG_OPERATOR(Result, op)                                \
  BG_INLINE Result operator op(const Real& a, const Real& b) { \
    return {a.low op b.low, a.high op b.high};                 \
  }
#define BG_ON_HALVES(name) \
  BG_INLINE Real name(const Real& x) { return {name(x.low), name(x.high)}; }
#define BG_ON_HALVES_OF_TWO(name)                      \
  BG_INLINE Real name(const Real& x, const Real& y) {  \
    return {name(x.low, y.low), name(x.high, y.high)}; \
  }

// clang-format off
BG_OPERATOR(Real, +) BG_OPERATOR(Real, -) BG_OPERATOR(Real, *) BG_OPERATOR(Real, /)
BG_OPERATOR(Comparisons, <) BG_OPERATOR(Comparisons, <=) BG_OPERATOR(Comparisons, >)
BG_OPERATOR(Comparisons, ==) BG_OPERATOR(Comparisons, !=)
BG_ON_HALVES(exp) BG_ON_HALVES(log) BG_ON_HALVES(log1p) BG_ON_HALVES(tanh) BG_ON_HALVES(in_registers)
BG_EACH_INSTRUCTION(BG_ON_HALVES) BG_EACH_UNARY(BG_ON_HALVES) BG_EACH_BINARY(BG_ON_HALVES_OF_TWO)
// clang-format on

#endif

constexpr int kValueLanes = sizeof(Real) / sizeof(double);

BG_INLINE Real load(const Frame& /*frame*/, const double* buffer, Int element) {
  return read_real(buffer + element * kLanes);
}

BG_INLINE void store(const Frame& /*frame*/, double* buffer, Int element, const Real& value) {
  write_real(buffer + element * kLanes, value);
}

}  // namespace bayesgpu::generated
