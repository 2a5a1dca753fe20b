#pragma once
#include <algorithm>

#include "csrc/diagnostics/pipeline.h"
#include "csrc/diagnostics/sort_arrays.h"
#include "kernels/diagnostics/grid.h"

namespace bayesgpu::diagnostics {

struct GridLimits {
  int64_t chunk_draws = kDrawsInChunk;
  int64_t chunk_variables = int64_t{1} << 15;
  /// A segmented sort gives each variable a single block, which suits many short ones. A few long
  /// ones each get the whole device in turn, at a fixed cost of about one block's work on this
  /// many keys.
  int64_t keys_per_sort = int64_t{1} << 12;
};

/// The `Pipeline`'s schedule for a GPU. A `Device` does its work in the order of the calls:
///
///   Memory allocate(bytes)        which may be released once its last use has been queued
///   void launch(grid_kernel)
///   void sort(arrays), void sort(arrays, segments)
///   double read(pointer)
template <class Device>
class GridBackend {
 public:
  static constexpr int kLagsAtOnce = kMaxSums;
  static constexpr int64_t kRunLength = 8;

  GridBackend(Device& device, int64_t keys_per_sort)
      : device_(device), keys_per_sort_(keys_per_sort) {}

  Memory allocate(size_t bytes) { return device_.allocate(bytes); }
  double read(const double* number) { return device_.read(number); }

  template <class Step>
  void for_each(Grid grid, const Step& step) {
    const GridKernel<Step> kernel{grid, step};
    if (kernel.blocks() > 0) device_.launch(kernel);
  }

  /// A tree whose shape follows from the grid alone, so every run gives the same bits.
  template <int kSums, class Term>
  void sum(Grid grid, const Term& term, double* out) {
    const int64_t rows_left = std::max<int64_t>((grid.rows + kFanIn - 1) / kFanIn, 1);
    const int64_t lanes = rows_left * grid.columns;
    const auto sum_into = [&](double* target) {
      for_each({grid.variables, 1, lanes},
               SumLanes<kSums, Term>{term, grid.rows * grid.columns, lanes, target});
    };
    if (rows_left == 1) {
      sum_into(out);
      return;
    }
    const Memory memory = allocate(grid.variables * kSums * lanes * sizeof(double));
    auto* partial = static_cast<double*>(memory.get());
    sum_into(partial);
    sum<1>({grid.variables * kSums, rows_left, grid.columns}, Elements{partial, lanes}, out);
  }

  void sort(Grid grid, int64_t stride, const double* keys, double* sorted, int32_t* order) {
    const int64_t size = (grid.variables - 1) * stride + grid.columns;
    const Memory memory = allocate((2 * grid.variables + size) * sizeof(int32_t));
    auto* begins = static_cast<int32_t*>(memory.get());
    int32_t* ends = begins + grid.variables;
    int32_t* positions = ends + grid.variables;
    for_each(grid, PrepareSort{stride, grid.columns, positions, begins, ends});
    if (grid.columns <= grid.variables * keys_per_sort_) {
      device_.sort({keys, positions, sorted, order, size}, {begins, ends, grid.variables});
      return;
    }
    for (int64_t at = 0; at < size; at += stride) {
      device_.sort({keys + at, positions + at, sorted + at, order + at, grid.columns});
    }
  }

 private:
  static constexpr int64_t kFanIn = 32;

  Device& device_;
  int64_t keys_per_sort_;
};

/// Runs a job that has some variables and draws, in chunks of bounded memory.
template <class Device>
void run_on_grid(const Job& job, Device& device, const GridLimits& limits = {}) {
  const int64_t count = job.variables();
  const int64_t capacity = std::clamp<int64_t>(limits.chunk_draws / job.layout.total, 1,
                                               std::min(count, limits.chunk_variables));
  GridBackend<Device> backend(device, limits.keys_per_sort);
  Pipeline<GridBackend<Device>> pipeline(job, backend, capacity);
  for (int64_t first = 0; first < count; first += capacity) {
    pipeline.run(job.slice(first, capacity), first);
  }
}

}  // namespace bayesgpu::diagnostics
