#pragma once
#include "kernels/generated/cpu_single.h"

// Reductions of generated code, for any kind of value.

namespace bayesgpu::generated {

constexpr double kInfinity = __builtin_bit_cast(double, 0x7ff0000000000000ULL);

template <class Value>
BG_INLINE Value constant(double number) {
  if constexpr (sizeof(Value) == sizeof(Real)) {
    return real(number);
  } else {
    return single(static_cast<float>(number));
  }
}

// As in ATen, a NaN on either side wins.

template <class Value>
BG_INLINE Value maximum(Value a, Value b) {
  return where(a != a, a, where(a > b, a, b));  // NOLINT(misc-redundant-expression)
}

template <class Value>
BG_INLINE Value minimum(Value a, Value b) {
  return where(a != a, a, where(a < b, a, b));  // NOLINT(misc-redundant-expression)
}

BG_INLINE Int smaller(Int a, Int b) { return a < b ? a : b; }

template <class Value>
BG_INLINE Value identity(Reduction op) {
  if (op == kSum || op == kProduct) return constant<Value>(op == kSum ? 0 : 1);
  return constant<Value>(op == kMaximum ? -kInfinity : kInfinity);
}

template <class Value>
BG_INLINE Value reduce(Reduction op, Value a, Value b) {
  if (op == kSum || op == kProduct) return op == kSum ? a + b : a * b;
  return op == kMaximum ? maximum(a, b) : minimum(a, b);
}

template <Reduction kOp, class Term>
BG_INLINE auto fold(Int begin, Int end, Term term) {
  using Value = decltype(term(0));
  Value totals[kFoldTotals];
  BG_UNROLL for (Value& total : totals) total = identity<Value>(kOp);
  if constexpr (kFoldTotals > 1) {
    for (; begin + kFoldTotals <= end; begin += kFoldTotals) {
      BG_UNROLL for (Int i = 0; i < kFoldTotals; ++i) {
        totals[i] = reduce(kOp, totals[i], term(begin + i));
      }
    }
    BG_UNROLL for (Int i = 1; i < kFoldTotals; ++i) totals[0] = reduce(kOp, totals[0], totals[i]);
  }
  for (; begin < end; ++begin) totals[0] = reduce(kOp, totals[0], term(begin));
  return totals[0];
}

/// Calls `finish(i, total)` with the fold of `term(i, k)` over k, for each i below `count`. Several
/// totals at a time share the loads of each k, as a matrix product needs.
template <Reduction kOp, class Term, class Finish>
BG_INLINE void fold_each(Int count, Int length, Term term, Finish finish) {
  using Value = decltype(term(0, 0));
  constexpr Int kTotals = sizeof(Value) < sizeof(Real) ? 8 : kTileLength;
  // The last tile overlaps the one before, which costs no more than a single total's waits.
  for (Int done = 0; done < count && count >= kTotals; done += kTotals) {
    const Int first = smaller(done, count - kTotals);

    Value totals[kTotals];
    BG_UNROLL for (Value& total : totals) total = identity<Value>(kOp);
    for (Int k = 0; k < length; ++k) {
      BG_UNROLL for (Int i = 0; i < kTotals; ++i) totals[i] =
          reduce(kOp, totals[i], term(first + i, k));
    }
    BG_UNROLL for (Int i = 0; i < kTotals; ++i) {
      if (first + i >= done) finish(first + i, totals[i]);
    }
  }
  for (Int first = 0; first < count && count < kTotals; ++first) {
    Value total = identity<Value>(kOp);
    for (Int k = 0; k < length; ++k) total = reduce(kOp, total, term(first, k));
    finish(first, total);
  }
}

// These two are the halves of a matrix product, whose `term` takes a row and a column.

template <Reduction kOp, class Value, class Term>
BG_INLINE void fold_each_row(Value* results, Int rows, Int columns, Term term) {
  if constexpr (kBatch == 1) {
    for (Int row = 0; row < rows; ++row) {
      results[row] = fold<kOp>(0, columns, [&](Int column) { return term(row, column); });
    }
  } else {
    fold_each<kOp>(rows, columns, term, [&](Int row, Value total) { results[row] = total; });
  }
}

template <class Term, class Add>
BG_INLINE void sum_over_rows(Int rows, Int columns, Term term, Add add) {
  if constexpr (kBatch == 1) {
    for (Int column = 0; column < columns; ++column) add(column, term(0, column));
  } else {
    fold_each<kSum>(columns, rows, [&](Int column, Int row) { return term(row, column); }, add);
  }
}

// Up to kBatch numbers. A chain whose product might leave the range of normal numbers gets each
// logarithm.
template <bool kPlusOne, class Value>
BG_INLINE void pool_batch(Value* x, Int count) {
  constexpr int kExponents = sizeof(Value) < sizeof(Real) ? 112 : 992;
  constexpr double kLargest = 1ULL << (kExponents / kBatch < 62 ? kExponents / kBatch : 62);
  const Value zero = constant<Value>(0);
  const Value one = constant<Value>(1);
  // With kPlusOne it is the product less 1, which keeps the digits of small terms.
  Value product = x[0];
  Value least = x[0];
  Value most = x[0];
  for (Int i = 1; i < count; ++i) {
    product = kPlusOne ? product * (one + x[i]) + x[i] : product * x[i];
    least = where(least < x[i], least, x[i]);
    most = where(most > x[i], most, x[i]);
  }
  // A NaN may hide the extremes, but it reaches the product.
  const auto apart = where(most > constant<Value>(kLargest), -one, least) <
                     constant<Value>(kPlusOne ? 0 : 1 / kLargest);
  const Int needed = any(apart) ? count : 1;
  for (Int i = 0; i < needed; ++i) {
    const Value argument = where(apart, x[i], product);
    const Value logarithm = kPlusOne ? log1p(argument) : log(argument);
    x[i] = i == 0 ? logarithm : where(apart, logarithm, zero);
  }
  for (Int i = needed; i < count; ++i) x[i] = zero;
}

/// Replaces numbers by others with the same sum as their logarithms (those of 1 + x, if
/// `kPlusOne`): for each batch the logarithm of its product, then zeros.
template <bool kPlusOne, class Value>
BG_INLINE void pool_logarithms(Value* x, Int count) {
  for (Int first = 0; first < count; first += kBatch) {
    pool_batch<kPlusOne>(x + first, smaller(count - first, kBatch));
  }
}

}  // namespace bayesgpu::generated
