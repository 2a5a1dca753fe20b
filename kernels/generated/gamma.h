#pragma once
#include "kernels/generated/folds.h"

// NVRTC has no digamma, and libmvec has neither that nor lgamma.

namespace bayesgpu::generated {

constexpr double kPi = 3.141592653589793;

/// Lifts an argument to 10 or more, where the asymptotic series are exact to double precision:
/// Gamma(x) = Gamma(argument) / product.
struct Lifted {
  Real argument;
  Real product;
  Real product_slope;
};

BG_FUNCTION Lifted lift(Real x) {
  Real product = x;
  Real slope = real(1);
  for (int i = 1; i < 10; ++i) {
    slope = slope * (x + real(i)) + product;
    product = product * (x + real(i));
  }
  const auto small = x < real(10);
  return {where(small, x + 10.0, x), where(small, product, real(1)), where(small, slope, real(0))};
}

/// Pi times the distance from the nearest integer.
BG_FUNCTION Real half_turns(Real x) { return kPi * (x - floor(x + 0.5)); }

/// Stirling's series. The error is about 1e-14 at most, which near the roots 1 and 2 is absolute.
BG_FUNCTION Real log_gamma(Real x) {
  const auto negative = x < real(0);
  const Lifted lifted = lift(where(negative, 1.0 - x, x));
  const Real z = lifted.argument;
  const Real r = 1.0 / z;
  const Real s = r * r;
  Real series = 1.0 / 1188 + s * (-691.0 / 360360 + s * (1.0 / 156));
  series = 1.0 / 12 + s * (-1.0 / 360 + s * (1.0 / 1260 + s * (-1.0 / 1680 + s * series)));
  constexpr double kHalfLogTwoPiOverE = 0.41893853320467274;
  const Real value =
      (z - 0.5) * (log(z) - 1.0) + kHalfLogTwoPiOverE + r * series - log(fabs(lifted.product));
  if (!any(negative)) return value;
  return where(negative, log(kPi / fabs(sin(half_turns(x)))) - value, value);
}

BG_FUNCTION Real digamma(Real x) {
  const auto negative = x < real(0);
  const Lifted lifted = lift(where(negative, 1.0 - x, x));
  const Real r = 1.0 / lifted.argument;
  const Real s = r * r;
  Real series = 1.0 / 132 + s * (-691.0 / 32760 + s * (1.0 / 12));
  series = 1.0 / 12 + s * (-1.0 / 120 + s * (1.0 / 252 + s * (-1.0 / 240 + s * series)));
  const Real value =
      log(lifted.argument) - 0.5 * r - s * series - lifted.product_slope / lifted.product;
  if (!any(negative)) return value;
  return where(negative, value - kPi / tan(half_turns(x)), value);
}

// The series cancel too much for float32.
BG_FUNCTION Single log_gamma(Single x) { return narrow(log_gamma(widen(x))); }
BG_FUNCTION Single digamma(Single x) { return narrow(digamma(widen(x))); }

}  // namespace bayesgpu::generated
