#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "csrc/diagnostics/cuda/stream.h"
#include "csrc/support/cuda/check.h"

// CUB, which is what Thrust's sort calls, because only CUB sorts many segments in one launch.

namespace bayesgpu::diagnostics {
namespace {

constexpr int kKeyBits = 64;

/// Given no memory, a CUB algorithm only reports how much it needs.
template <class Algorithm>
void run_with_memory(const Stream& stream, const Algorithm& algorithm) {
  size_t bytes = 0;
  check_cuda(algorithm(nullptr, bytes), "planning the sort of the draws");
  const Memory memory = stream.allocate(bytes);
  check_cuda(algorithm(memory.get(), bytes), "sorting the draws");
}

}  // namespace

void Stream::sort(const SortArrays& arrays) const {
  run_with_memory(*this, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, arrays.keys, arrays.sorted_keys,
                                           arrays.positions, arrays.sorted_positions,
                                           static_cast<int>(arrays.size), 0, kKeyBits, handle);
  });
}

void Stream::sort(const SortArrays& arrays, const SortSegments& segments) const {
  run_with_memory(*this, [&](void* memory, size_t& bytes) {
    return cub::DeviceSegmentedRadixSort::SortPairs(
        memory, bytes, arrays.keys, arrays.sorted_keys, arrays.positions, arrays.sorted_positions,
        static_cast<int>(arrays.size), static_cast<int>(segments.count), segments.begins,
        segments.ends, 0, kKeyBits, handle);
  });
}

}  // namespace bayesgpu::diagnostics
