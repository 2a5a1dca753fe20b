#pragma once
#include "kernels/generated/cpu_vector.h"

// Most likelihoods spend their time in these. A call to libmvec spills every vector register
// and goes lane by lane for extreme arguments; these inline forms have no branch. They stay within
// two units in the last place, and tanh within four. The polynomials are Chebyshev fits on the
// reduced ranges.

namespace bayesgpu::generated {

using Bits = unsigned long __attribute__((vector_size(8 * BG_WIDTH)));

BG_INLINE Bits bits_of(Vector x) { return __builtin_bit_cast(Bits, x); }
BG_INLINE Vector from_bits(Bits x) { return __builtin_bit_cast(Vector, x); }

/// log(2) in two parts; the first has 32 bits, so its product with an exponent is exact.
constexpr double kLog2High = 0.6931471803691238;
constexpr double kLog2Low = 1.9082149292705877e-10;
/// Adding this rounds to an integer, which is then in the low bits.
constexpr double kRounder = 0x1.8p52;

/// exp(x) = 2^n * (1 + fraction), where n + 2046 is in the low bits of `shifted`.
struct Exponential {
  Bits shifted;
  Vector fraction;
};

BG_INLINE Exponential exponential(Vector x) {
  const Vector shifted = x * 1.4426950408889634 + (kRounder + 2046);
  const Vector n = shifted - (kRounder + 2046);
  const Vector r = x - n * kLog2High - n * kLog2Low;
  const Vector r2 = r * r;
  const Vector r4 = r2 * r2;
  const Vector low = (0.5000000000000001 + r * 0.16666666666666669) +
                     r2 * (0.04166666666662413 + r * 0.008333333333330062);
  const Vector middle = (0.0013888888917213717 + r * 0.00019841269863053618) +
                        r2 * (2.4801521295954376e-05 + r * 2.7557268459997064e-06);
  const Vector high = 2.7620088445409746e-07 + r * 2.510038549551032e-08;
  return {bits_of(shifted), r + r2 * (low + r4 * (middle + r4 * high))};
}

BG_INLINE Vector exp(Vector x) {
  x = splat(-746) > x ? splat(-746) : x;
  const Exponential parts = exponential(splat(710) < x ? splat(710) : x);
  // 2^n as two factors, which lets the result overflow and underflow properly.
  const Bits half = parts.shifted >> 1;
  return (1.0 + parts.fraction) * from_bits(half << 52) * from_bits((parts.shifted - half) << 52);
}

BG_INLINE Vector tanh(Vector x) {
  const Bits sign = bits_of(x) & bits_of(splat(-0.0));
  const Vector size = from_bits(bits_of(x) ^ sign);
  const Exponential parts = exponential(2.0 * (splat(20) < size ? splat(20) : size));
  const Vector scale = from_bits((parts.shifted - 1023) << 52);
  const Vector growth = parts.fraction * scale + (scale - 1.0);
  return from_bits(bits_of(growth / (growth + 2.0)) | sign);
}

/// x = 2^exponent * (1 + fraction), with 1 + fraction within a factor sqrt(2) of 1.
struct Decomposed {
  Vector exponent;
  Vector fraction;
  /// 2^-exponent, for exponents below 1023.
  Vector inverse_scale;
};

BG_INLINE Decomposed decompose(Vector x) {
  constexpr unsigned long kOne = 0x3ff0000000000000;
  constexpr unsigned long kRootHalf = 0x3fe6a09e667f3bcd;
  const Bits biased = (bits_of(x) + (kOne - kRootHalf)) >> 52;
  return {from_bits(biased | bits_of(splat(kRounder))) - (kRounder + 1023),
          from_bits(bits_of(x) + kOne - (biased << 52)) - 1.0,
          from_bits(2 * kOne - (biased << 52))};
}

/// The logarithm of `x`, which is 2^exponent * (1 + f) if it is positive and finite.
BG_INLINE Vector logarithm(Vector x, Vector exponent, Vector f) {
  const Vector s = f / (2.0 + f);
  const Vector z = s * s;
  const Vector z2 = z * z;
  const Vector low = (0.666666666666667 + z * 0.39999999999899444) +
                     z2 * (0.2857142862600327 + z * 0.22222211130259878);
  const Vector high = (0.18182889455674947 + z * 0.15331710618210773) + z2 * 0.14616585424888623;
  const Vector small = s * (z * (low + z2 * z2 * high) - f) + exponent * kLog2Low;
  const Vector value = exponent * kLog2High + (f + small);
  const Vector outside = x == splat(0) ? splat(-__builtin_inf()) : splat(__builtin_nan(""));
  return x > splat(0) ? (x < splat(__builtin_inf()) ? value : x) : outside;
}

BG_INLINE Vector log(Vector x) {
  const auto subnormal = x < splat(0x1p-1022);
  const Decomposed parts = decompose(subnormal ? x * 0x1p54 : x);
  return logarithm(x, subnormal ? parts.exponent - 54.0 : parts.exponent, parts.fraction);
}

BG_INLINE Vector log1p(Vector x) {
  const Vector sum = 1.0 + x;
  const Decomposed parts = decompose(sum);
  // From x itself, because the sum has lost its last digits.
  const Vector fraction = x * parts.inverse_scale + (parts.inverse_scale - 1.0);
  return logarithm(sum, parts.exponent, x < splat(0x1p60) ? fraction : parts.fraction);
}

}  // namespace bayesgpu::generated
