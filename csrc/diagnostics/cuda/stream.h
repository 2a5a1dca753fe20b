#pragma once
#include <cuda_runtime_api.h>

#include "csrc/diagnostics/job.h"
#include "csrc/diagnostics/sort_arrays.h"

namespace bayesgpu::diagnostics {

/// A stream of the current device, and a source of memory that is ordered on it.
struct Stream {
  cudaStream_t handle;
  Memory (*allocate)(size_t bytes);

  void sort(const SortArrays& arrays) const;
  void sort(const SortArrays& arrays, const SortSegments& segments) const;
};

void run_on_stream(const Job& job, const Stream& stream);

}  // namespace bayesgpu::diagnostics
