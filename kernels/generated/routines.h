#pragma once
#include "kernels/generated/functions.h"

// Work whose elements depend on each other, on row-major arrays in a chain's working memory. Each
// is a template only so that a model that does not call it does not pay to compile it.

namespace bayesgpu::generated {

/// Reads the lower triangle. The status is 0, or the number of a pivot that is not positive.
template <class Frame>
BG_FUNCTION void cholesky(const Frame f, Int matrix, Int factor, Int status, Int n) {
  Real failed = real(0);
  for (Int j = 0; j < n; ++j) {
    const auto rest = [&](Int i) {
      return load(f, f.work, matrix + i * n + j) - fold<kSum>(0, j, [&](Int k) {
               return load(f, f.work, factor + i * n + k) * load(f, f.work, factor + j * n + k);
             });
    };
    const Real pivot = rest(j);
    failed = pivot > real(0) ? failed : (failed == real(0) ? real(j + 1) : failed);
    const Real diagonal = sqrt(pivot);
    const Real inverse = 1.0 / diagonal;
    store(f, f.work, factor + j * n + j, diagonal);
    for (Int i = j + 1; i < n; ++i) store(f, f.work, factor + i * n + j, rest(i) * inverse);
  }
  store(f, f.work, status, failed);
}

template <class Frame>
BG_FUNCTION void solve_triangular(const Frame f, Int matrix, Int right_side, Int solution, Int n,
                                  Int columns, bool upper, bool unit_diagonal) {
  for (Int step = 0; step < n; ++step) {
    const Int i = upper ? n - 1 - step : step;
    const Real inverse = unit_diagonal ? real(1) : 1.0 / load(f, f.work, matrix + i * n + i);
    for (Int c = 0; c < columns; ++c) {
      const Real known = fold<kSum>(upper ? i + 1 : 0, upper ? n : i, [&](Int k) {
        return load(f, f.work, matrix + i * n + k) * load(f, f.work, solution + k * columns + c);
      });
      store(f, f.work, solution + i * columns + c,
            (load(f, f.work, right_side + i * columns + c) - known) * inverse);
    }
  }
}

/// Gauss-Jordan elimination. Each chain has its own pivots, so rows are exchanged by selection.
template <class Frame>
BG_FUNCTION void invert(const Frame f, Int matrix, Int inverse, Int status, Int reduced, Int n) {
  const auto place = [&](Int i, Int k) {
    return k < n ? reduced + i * n + k : inverse + i * n + k - n;
  };
  const auto get = [&](Int i, Int k) { return load(f, f.work, place(i, k)); };
  const auto set = [&](Int i, Int k, Real value) { store(f, f.work, place(i, k), value); };
  for (Int i = 0; i < n; ++i) {
    for (Int k = 0; k < n; ++k) {
      set(i, k, load(f, f.work, matrix + i * n + k));
      set(i, n + k, real(i == k ? 1 : 0));
    }
  }
  Real failed = real(0);
  for (Int j = 0; j < n; ++j) {
    for (Int i = j + 1; i < n; ++i) {
      const auto larger = fabs(get(i, j)) > fabs(get(j, j));
      for (Int k = j; k < 2 * n; ++k) {
        const Real above = get(j, k);
        const Real below = get(i, k);
        set(j, k, larger ? below : above);
        set(i, k, larger ? above : below);
      }
    }
    failed = get(j, j) == real(0) ? real(j + 1) : failed;
    const Real scale = 1.0 / get(j, j);
    for (Int k = j; k < 2 * n; ++k) set(j, k, get(j, k) * scale);
    for (Int i = 0; i < n; ++i) {
      if (i == j) continue;
      const Real factor = get(i, j);
      for (Int k = j; k < 2 * n; ++k) set(i, k, get(i, k) - factor * get(j, k));
    }
  }
  store(f, f.work, status, failed);
}

/// Down each column.
template <class Frame>
BG_FUNCTION void running_sum(const Frame f, Int terms, Int sums, Int length, Int columns) {
  for (Int c = 0; c < columns; ++c) {
    Real total = real(0);
    for (Int i = 0; i < length; ++i) {
      total += load(f, f.work, terms + i * columns + c);
      store(f, f.work, sums + i * columns + c, total);
    }
  }
}

}  // namespace bayesgpu::generated
