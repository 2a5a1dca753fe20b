#pragma once
#include <algorithm>
#include <new>
#include <vector>

#include "csrc/diagnostics/job.h"
#include "csrc/diagnostics/radix_sort.h"
#include "csrc/diagnostics/vectorised.h"

namespace bayesgpu::diagnostics {

/// The `Pipeline`'s schedule for one CPU thread: loops with the column in vector lanes.
class CpuBackend {
 public:
  static constexpr int kLagsAtOnce = 2;
  static constexpr int64_t kRunLength = int64_t{1} << 31;

  static Memory allocate(size_t bytes) {
    static constexpr std::align_val_t kCacheLine{64};
    return {::operator new(bytes, kCacheLine),
            [](void* memory) { ::operator delete(memory, kCacheLine); }};
  }

  static double read(const double* number) { return *number; }

  template <class Step>
  static void for_each(Grid grid, const Step& step) {
    run_vectorised([=] {
      for (int64_t v = 0; v < grid.variables; ++v) {
        if (grid.columns == 1) {
          for (int64_t row = 0; row < grid.rows; ++row) step(v, row, 0);
          continue;
        }
        for (int64_t row = 0; row < grid.rows; ++row) {
#pragma omp simd
          for (int64_t column = 0; column < grid.columns; ++column) step(v, row, column);
        }
      }
    });
  }

  template <int kSums, class Term>
  void sum(Grid grid, const Term& term, double* out) {
    // Few columns are widened to several rows, which fills the vectors and hides latency.
    const int64_t rows_at_once = (kMinLanes + grid.columns - 1) / grid.columns;
    const int64_t width = grid.columns * std::clamp<int64_t>(grid.rows, 1, rows_at_once);
    if (std::ssize(lanes_) < width) lanes_.resize(width);
    run_vectorised([=, lanes = lanes_.data()] {
      double* result = out;
      for (int64_t v = 0; v < grid.variables; ++v) {
#pragma GCC unroll 8
        for (int k = 0; k < kSums; ++k, result += grid.columns) {
          sum_into_lanes(term, v, k, term_count(term, grid.rows * grid.columns, v, k), lanes,
                         width);
          for (int64_t column = 0; column < grid.columns; ++column) {
            double total = 0;
            for (int64_t j = column; j < width; j += grid.columns) total += lanes[j];
            result[column] = total;
          }
        }
      }
    });
  }

  void sort(Grid grid, int64_t stride, const double* keys, double* sorted, int32_t* order) {
    for (int64_t v = 0; v < grid.variables; ++v) {
      sorter_.sort(keys + v * stride, grid.columns, sorted + v * stride, order + v * stride);
    }
  }

 private:
  static constexpr int64_t kMinLanes = 32;

  template <class Term>
  static BG_HOST_DEVICE void sum_into_lanes(const Term& term, int64_t v, int k, int64_t count,
                                            double* lanes, int64_t width) {
    std::fill_n(lanes, width, 0.0);
    int64_t i = 0;
    for (; i + 4 * width <= count; i += 4 * width) {
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        lanes[j] += (term(v, i + j, k) + term(v, i + width + j, k)) +
                    (term(v, i + 2 * width + j, k) + term(v, i + 3 * width + j, k));
      }
    }
    for (; i < count; i += width) {
      const int64_t rest = std::min(width, count - i);
#pragma omp simd
      for (int64_t j = 0; j < rest; ++j) lanes[j] += term(v, i + j, k);
    }
  }

  std::vector<double> lanes_;
  RadixSorter sorter_;
};

}  // namespace bayesgpu::diagnostics
