#pragma once
#include <cstdint>
#include <vector>

namespace bayesgpu::diagnostics {

/// Sorts numbers on one thread, keeping its working memory from call to call.
class RadixSorter {
 public:
  /// `sorted[i]` becomes `keys[order[i]]`, in increasing order. No key may be NaN.
  void sort(const double* keys, int64_t count, double* sorted, int32_t* order);

 private:
  std::vector<uint32_t> buckets_;
  std::vector<int32_t> spare_;
};

}  // namespace bayesgpu::diagnostics
