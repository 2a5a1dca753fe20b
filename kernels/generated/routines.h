#pragma once
#include "kernels/generated/gamma.h"

// Work whose elements depend on each other, on row-major arrays in a chain's working memory. Each
// is a template only so that a model that does not call it does not pay to compile it. Elements
// that a routine does not write stay 0.

namespace bayesgpu::generated {

struct Range {
  Int begin;
  Int end;
};

BG_FUNCTION Range block_at(Int begin, Int size) {
  return {begin, smaller(begin + kBlockSide, size)};
}

/// Calls `finish(i, j, total)` for each element of a block, row by row, with the sum of
/// `left(i, k) * right(j, k)` over `depth`. The block's operands pass through the first cache a
/// stretch at a time, and a tile of its totals through the registers.
template <class Left, class Right, class Finish>
BG_INLINE void multiply_block(Range rows, Range columns, Range depth, Left left, Right right,
                              Finish finish) {
  constexpr Int kStretch = 32;
  constexpr Int kTileSize = kTileSide * kTileSide;
  Real totals[kBlockSide][kBlockSide];
  const auto total = [&](Int i, Int j) -> Real& {
    return totals[i - rows.begin][j - columns.begin];
  };
  for (Int start = depth.begin; start < depth.end; start += kStretch) {
    for (Int top = rows.begin; top < rows.end; top += kTileSide) {
      for (Int first = columns.begin; first < columns.end; first += kTileSide) {
        Real tile[kTileSize];
        BG_UNROLL for (Int e = 0; e < kTileSize; ++e) {
          tile[e] =
              start == depth.begin ? real(0) : total(top + e / kTileSide, first + e % kTileSide);
        }
        for (Int k = start; k < smaller(start + kStretch, depth.end); ++k) {
          Real factors[kTileSide];
          BG_UNROLL for (Int i = 0; i < kTileSide; ++i) {
            factors[i] = in_registers(left(smaller(top + i, rows.end - 1), k));
          }
          BG_UNROLL for (Int j = 0; j < kTileSide; ++j) {
            const Real other = in_registers(right(smaller(first + j, columns.end - 1), k));
            BG_UNROLL for (Int i = 0; i < kTileSide; ++i) {
              tile[i * kTileSide + j] = tile[i * kTileSide + j] + factors[i] * other;
            }
          }
        }
        BG_UNROLL for (Int e = 0; e < kTileSize; ++e)
            total(top + e / kTileSide, first + e % kTileSide) = tile[e];
      }
    }
  }
  for (Int i = rows.begin; i < rows.end; ++i) {
    for (Int j = columns.begin; j < columns.end; ++j) {
      finish(i, j, depth.begin < depth.end ? total(i, j) : real(0));
    }
  }
}

/// Reads the lower triangle. The status is 0, or the number of a pivot that is not positive.
template <class Frame>
BG_FUNCTION void cholesky(const Frame f, Int matrix, Int factor, Int status, Int n) {
  const auto lower = [&](Int i, Int k) { return load(f, f.work, factor + i * n + k); };
  Real failed = real(0);
  for (Int first = 0; first < n; first += kBlockSide) {
    Real inverses[kBlockSide];
    const auto finish = [&](Int i, Int j, Real known) {
      if (j > i) return;
      for (Int k = first; k < j; ++k) known = known + lower(i, k) * lower(j, k);
      const Real rest = load(f, f.work, matrix + i * n + j) - known;
      if (j < i) return store(f, f.work, factor + i * n + j, rest * inverses[j - first]);
      failed = where(rest > real(0), failed, where(failed == real(0), real(j + 1), failed));
      store(f, f.work, factor + j * n + j, sqrt(rest));
      inverses[j - first] = 1.0 / lower(j, j);
    };
    for (Int top = first; top < n; top += kBlockSide) {
      multiply_block(block_at(top, n), block_at(first, n), {0, first}, lower, lower, finish);
    }
  }
  store(f, f.work, status, failed);
}

/// Solves a lower triangular system by substitution. `starts(c)` is the first row in which column c
/// of the right side is not 0; it must not fall as c grows.
template <class Matrix, class Side, class Get, class Set, class Starts>
BG_INLINE void substitute(Int n, Int columns, bool unit_diagonal, Matrix matrix, Side side, Get get,
                          Set set, Starts starts) {
  for (Int top = 0; top < n; top += kBlockSide) {
    const Range rows = block_at(top, n);
    Real inverses[kBlockSide];
    for (Int i = top; i < rows.end; ++i) {
      inverses[i - top] = unit_diagonal ? real(1) : 1.0 / matrix(i, i);
    }
    const auto finish = [&](Int i, Int c, Real known) {
      for (Int k = top; k < i; ++k) known = known + matrix(i, k) * get(c, k);
      set(c, i, (side(c, i) - known) * inverses[i - top]);
    };
    for (Int c = 0; c < columns && starts(c) < rows.end; c += kBlockSide) {
      multiply_block(rows, block_at(c, columns), {starts(c), top}, matrix, get, finish);
    }
  }
}

/// Each right side and each solution is a row. An upper system is a lower one read backwards.
template <class Frame>
BG_FUNCTION void solve_triangular(const Frame f, Int matrix, Int sides, Int solutions, Int n,
                                  Int count, bool upper, bool unit_diagonal) {
  const Int origin = upper ? n - 1 : 0;
  const Int step = upper ? -1 : 1;
  const auto place = [&](Int i) { return origin + step * i; };
  substitute(
      n, count, unit_diagonal,
      [&](Int i, Int k) { return load(f, f.work, matrix + place(i) * n + place(k)); },
      [&](Int c, Int i) { return load(f, f.work, sides + c * n + place(i)); },
      [&](Int c, Int i) { return load(f, f.work, solutions + c * n + place(i)); },
      [&](Int c, Int i, Real value) { store(f, f.work, solutions + c * n + place(i), value); },
      [](Int /*c*/) { return Int{0}; });
}

/// The inverse of the matrix whose lower Cholesky factor is given. `root` receives the transpose of
/// the factor's inverse.
template <class Frame>
BG_FUNCTION void cholesky_inverse(const Frame f, Int factor, Int inverse, Int root, Int n) {
  const auto upper = [&](Int i, Int k) { return load(f, f.work, root + i * n + k); };
  substitute(
      n, n, false, [&](Int i, Int k) { return load(f, f.work, factor + i * n + k); },
      [](Int c, Int i) { return real(c == i ? 1 : 0); }, upper,
      [&](Int c, Int i, Real value) {
        if (i >= c) store(f, f.work, root + c * n + i, value);
      },
      [](Int c) { return c; });
  for (Int top = 0; top < n; top += kBlockSide) {
    for (Int first = 0; first <= top; first += kBlockSide) {
      multiply_block(block_at(top, n), block_at(first, n), {top, n}, upper, upper,
                     [&](Int i, Int j, Real total) {
                       store(f, f.work, inverse + i * n + j, total);
                       store(f, f.work, inverse + j * n + i, total);
                     });
    }
  }
}

template <class Frame>
BG_FUNCTION void copy_elements(const Frame& f, Int from, Int to, Int count) {
  for (Int e = 0; e < count; ++e) store(f, f.work, to + e, load(f, f.work, from + e));
}

/// Exchanges line `j` of `n` with line number `pivot`, which counts from 1 and differs by chain.
/// Lines are `spacing` apart, and have `length` elements that are `stride` apart.
template <class Frame>
BG_FUNCTION void exchange(const Frame& f, Int lines, Int n, Int spacing, Int length, Int stride,
                          Int j, Real pivot) {
  for (Int i = j + 1; i < n; ++i) {
    const auto chosen = pivot == real(i + 1);
    if (!any(chosen)) continue;
    for (Int e = lines; e < lines + length * stride; e += stride) {
      const Real above = load(f, f.work, e + j * spacing);
      const Real below = load(f, f.work, e + i * spacing);
      store(f, f.work, e + j * spacing, where(chosen, below, above));
      store(f, f.work, e + i * spacing, where(chosen, above, below));
    }
  }
}

/// With partial pivoting, and LAPACK's layout, pivots and status.
template <class Frame>
BG_FUNCTION void lu_factor(const Frame f, Int matrix, Int factors, Int pivots, Int status, Int n) {
  const auto get = [&](Int i, Int k) { return load(f, f.work, factors + i * n + k); };
  copy_elements(f, matrix, factors, n * n);
  Real failed = real(0);
  for (Int j = 0; j < n; ++j) {
    Real largest = fabs(get(j, j));
    Real pivot = real(j + 1);
    for (Int i = j + 1; i < n; ++i) {
      pivot = where(fabs(get(i, j)) > largest, real(i + 1), pivot);
      largest = maximum(fabs(get(i, j)), largest);
    }
    store(f, f.work, pivots + j, pivot);
    exchange(f, factors, n, n, n, 1, j, pivot);
    failed = where(largest + failed == real(0), real(j + 1), failed);
    const Real inverse = where(largest == real(0), real(0), 1.0 / get(j, j));
    for (Int i = j + 1; i < n; ++i) {
      const Real factor = get(i, j) * inverse;
      store(f, f.work, factors + i * n + j, factor);
      for (Int k = j + 1; k < n; ++k)
        store(f, f.work, factors + i * n + k, get(i, k) - factor * get(j, k));
    }
  }
  store(f, f.work, status, failed);
}

/// Makes or undoes the exchanges of `lu_factor` in each of `count` vectors.
template <class Frame>
BG_FUNCTION void apply_pivots(const Frame f, Int pivots, Int vectors, Int results, Int n, Int count,
                              bool undo) {
  copy_elements(f, vectors, results, n * count);
  for (Int step = 0; step < n; ++step) {
    const Int j = undo ? n - 1 - step : step;
    exchange(f, results, n, 1, count, n, j, load(f, f.work, pivots + j));
  }
}

/// Down each column.
template <class Frame>
BG_FUNCTION void running_sum(const Frame f, Int terms, Int sums, Int length, Int columns) {
  for (Int c = 0; c < columns; ++c) {
    Real total = real(0);
    for (Int i = 0; i < length; ++i) {
      total = total + load(f, f.work, terms + i * columns + c);
      store(f, f.work, sums + i * columns + c, total);
    }
  }
}

}  // namespace bayesgpu::generated
