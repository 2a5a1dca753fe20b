#pragma once
#include "kernels/generated/cpu_exp_log.h"

// Functions of generated code that are the same for any kind of value. NVRTC has no digamma, and
// libmvec has neither that nor lgamma.

namespace bayesgpu::generated {

constexpr double kInfinity = __builtin_bit_cast(double, 0x7ff0000000000000ULL);
constexpr double kPi = 3.141592653589793;

// As in ATen, a NaN on either side wins.
BG_FUNCTION Real maximum(Real a, Real b) { return a != a ? a : (a > b ? a : b); }
BG_FUNCTION Real minimum(Real a, Real b) { return a != a ? a : (a < b ? a : b); }

BG_FUNCTION Real identity(Reduction op) {
  if (op == kSum || op == kProduct) return real(op == kSum ? 0 : 1);
  return real(op == kMaximum ? -kInfinity : kInfinity);
}

BG_FUNCTION Real reduce(Reduction op, Real a, Real b) {
  if (op == kSum || op == kProduct) return op == kSum ? a + b : a * b;
  return op == kMaximum ? maximum(a, b) : minimum(a, b);
}

template <Reduction kOp, class Term>
BG_FUNCTION Real fold(Int begin, Int end, Term term) {
  Real a = identity(kOp);
  if constexpr (kFoldTotals == 4) {
    Real b = a;
    Real c = a;
    Real d = a;
    for (; begin + 4 <= end; begin += 4) {
      a = reduce(kOp, a, term(begin));
      b = reduce(kOp, b, term(begin + 1));
      c = reduce(kOp, c, term(begin + 2));
      d = reduce(kOp, d, term(begin + 3));
    }
    a = reduce(kOp, reduce(kOp, a, b), reduce(kOp, c, d));
  }
  for (; begin < end; ++begin) a = reduce(kOp, a, term(begin));
  return a;
}

BG_FUNCTION Int smaller(Int a, Int b) { return a < b ? a : b; }

// These two are the halves of a matrix product, whose `term` takes a row and a column. Several rows
// at a time share the loads of a column.

template <Reduction kOp, class Term>
BG_FUNCTION void fold_each_row(Real* results, Int rows, Int columns, Term term) {
  Int row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) {
    Real totals[kTileRows];
    BG_UNROLL for (Real& total : totals) total = identity(kOp);
    for (Int column = 0; column < columns; ++column) {
      BG_UNROLL for (Int i = 0; i < kTileRows; ++i) {
        totals[i] = reduce(kOp, totals[i], term(row + i, column));
      }
    }
    BG_UNROLL for (Int i = 0; i < kTileRows; ++i) results[row + i] = totals[i];
  }
  for (; row < rows; ++row) {
    results[row] = identity(kOp);
    for (Int column = 0; column < columns; ++column) {
      results[row] = reduce(kOp, results[row], term(row, column));
    }
  }
}

template <class Term, class Add>
BG_FUNCTION void sum_over_rows(Int rows, Int columns, Term term, Add add) {
  Int row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) {
    for (Int column = 0; column < columns; ++column) {
      Real total = term(row, column);
      BG_UNROLL for (Int i = 1; i < kTileRows; ++i) total += term(row + i, column);
      add(column, total);
    }
  }
  for (; row < rows; ++row) {
    for (Int column = 0; column < columns; ++column) add(column, term(row, column));
  }
}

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
    product *= x + real(i);
  }
  const auto small = x < real(10);
  return {small ? x + 10.0 : x, small ? product : real(1), small ? slope : real(0)};
}

/// Pi times the distance from the nearest integer.
BG_FUNCTION Real half_turns(Real x) { return kPi * (x - floor(x + 0.5)); }

/// Stirling's series. The error is about 1e-14 at most, which near the roots 1 and 2 is absolute.
BG_FUNCTION Real log_gamma(Real x) {
  const auto negative = x < real(0);
  const Lifted lifted = lift(negative ? 1.0 - x : x);
  const Real z = lifted.argument;
  const Real r = 1.0 / z;
  const Real s = r * r;
  Real series = 1.0 / 1188 + s * (-691.0 / 360360 + s * (1.0 / 156));
  series = 1.0 / 12 + s * (-1.0 / 360 + s * (1.0 / 1260 + s * (-1.0 / 1680 + s * series)));
  constexpr double kHalfLogTwoPiOverE = 0.41893853320467274;
  const Real value =
      (z - 0.5) * (log(z) - 1.0) + kHalfLogTwoPiOverE + r * series - log(fabs(lifted.product));
  if (!any(negative)) return value;
  return negative ? log(kPi / fabs(sin(half_turns(x)))) - value : value;
}

BG_FUNCTION Real digamma(Real x) {
  const auto negative = x < real(0);
  const Lifted lifted = lift(negative ? 1.0 - x : x);
  const Real r = 1.0 / lifted.argument;
  const Real s = r * r;
  Real series = 1.0 / 132 + s * (-691.0 / 32760 + s * (1.0 / 12));
  series = 1.0 / 12 + s * (-1.0 / 120 + s * (1.0 / 252 + s * (-1.0 / 240 + s * series)));
  const Real value =
      log(lifted.argument) - 0.5 * r - s * series - lifted.product_slope / lifted.product;
  if (!any(negative)) return value;
  return negative ? value - kPi / tan(half_turns(x)) : value;
}

}  // namespace bayesgpu::generated
