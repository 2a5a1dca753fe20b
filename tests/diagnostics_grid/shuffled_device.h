#pragma once
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "csrc/diagnostics/grid_backend.h"

namespace bayesgpu::diagnostics {

/// A GPU played by the host: every thread of every block runs, in a random order, in memory of the
/// exact size that starts full of NaNs and negative integers.
class ShuffledDevice {
 public:
  explicit ShuffledDevice(unsigned seed) : random_(seed) {}

  Memory allocate(size_t bytes) {
    void* memory = std::memset(std::malloc(bytes), 0xFF, bytes);
    peak_bytes_ = std::max(peak_bytes_, live_bytes_ += bytes);
    return {memory, [this, bytes](void* block) {
              live_bytes_ -= bytes;
              std::free(block);
            }};
  }

  template <class Step>
  void launch(const GridKernel<Step>& kernel) {
    static_assert(std::is_trivially_copyable_v<GridKernel<Step>> && sizeof(kernel) <= 4096,
                  "CUDA copies a kernel's arguments bytewise, up to 4 KB");
    if (kernel.blocks() < 1) throw std::invalid_argument("CUDA refuses an empty grid");
    for (const int32_t thread : shuffled(kernel.blocks() * kThreadsPerBlock)) {
      kernel(thread / kThreadsPerBlock, thread % kThreadsPerBlock);
    }
  }

  static void sort(const SortArrays& arrays) { sort_range(arrays, 0, arrays.size); }

  static void sort(const SortArrays& arrays, const SortSegments& segments) {
    for (int64_t i = 0; i < segments.count; ++i) {
      sort_range(arrays, segments.begins[i], segments.ends[i]);
    }
  }

  static double read(const double* number) { return *number; }

  size_t peak_bytes() const { return peak_bytes_; }

 private:
  std::vector<int32_t> shuffled(int64_t count) {
    std::vector<int32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  static void sort_range(const SortArrays& arrays, int64_t begin, int64_t end) {
    if (end > arrays.size) throw std::out_of_range("CUB's working memory ends at the arrays' size");
    std::vector<std::pair<double, int32_t>> pairs;
    pairs.reserve(end - begin);
    for (int64_t i = begin; i < end; ++i) pairs.emplace_back(arrays.keys[i], arrays.positions[i]);
    std::ranges::sort(pairs);
    for (int64_t i = begin; i < end; ++i) {
      arrays.sorted_keys[i] = pairs[i - begin].first;
      arrays.sorted_positions[i] = pairs[i - begin].second;
    }
  }

  std::mt19937 random_;
  size_t live_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace bayesgpu::diagnostics
