#pragma once
#include "kernels/diagnostics/chunk.h"

// The device form of steps and sums: one thread a cell, with no barrier and no atomic.

namespace bayesgpu::diagnostics {

constexpr int kThreadsPerBlock = 256;

/// A step as a kernel. Neighbouring threads get neighbouring columns, so their accesses coalesce.
template <class Step>
struct GridKernel {
  Grid grid;
  Step step;

  int64_t blocks() const {
    return (grid.variables * grid.rows * grid.columns + kThreadsPerBlock - 1) / kThreadsPerBlock;
  }

  BG_HOST_DEVICE void operator()(int64_t block, int64_t thread) const {
    const int64_t cell = block * kThreadsPerBlock + thread;
    const int64_t line = cell / grid.columns;
    const int64_t v = line / grid.rows;
    if (v < grid.variables) step(v, line - v * grid.rows, cell - line * grid.columns);
  }
};

/// One level of a reduction: `out[variable, k, lane]` sums the term over the indices below `count`
/// that equal the lane modulo `lanes`, in a fixed order. Grid: variable, 1, lane.
template <int kSums, class Term>
struct SumLanes {
  Term term;
  int64_t count;
  int64_t lanes;
  double* out;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t lane) const {
    double sums[kSums] = {};
    int64_t limits[kSums];
    for (int k = 0; k < kSums; ++k) limits[k] = term_count(term, count, v, k);
    for (int64_t i = lane; i < limits[0]; i += lanes) {
      for (int k = 0; k < kSums; ++k) {
        if (i < limits[k]) sums[k] += term(v, i, k);
      }
    }
    for (int k = 0; k < kSums; ++k) out[(v * kSums + k) * lanes + lane] = sums[k];
  }
};

/// What a sort of each variable's keys carries along, and where its segments lie.
/// Grid: variable, 1, key.
struct PrepareSort {
  int64_t stride;
  int64_t length;
  int32_t* positions;
  int32_t* begins;
  int32_t* ends;

  BG_HOST_DEVICE void operator()(int64_t v, int64_t /*row*/, int64_t i) const {
    positions[v * stride + i] = static_cast<int32_t>(i);
    if (i > 0) return;
    begins[v] = static_cast<int32_t>(v * stride);
    ends[v] = static_cast<int32_t>(v * stride + length);
  }
};

}  // namespace bayesgpu::diagnostics
