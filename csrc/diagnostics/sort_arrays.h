#pragma once
#include <cstdint>

namespace bayesgpu::diagnostics {

/// Keys to sort and the positions that travel with them. Each array has `size` entries.
struct SortArrays {
  const double* keys;
  const int32_t* positions;
  double* sorted_keys;
  int32_t* sorted_positions;
  int64_t size;
};

/// Ranges of those arrays, each to be sorted alone. What lies between them is left untouched.
struct SortSegments {
  const int32_t* begins;
  const int32_t* ends;
  int64_t count;
};

}  // namespace bayesgpu::diagnostics
