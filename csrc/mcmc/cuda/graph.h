#pragma once
#include <c10/core/Allocator.h>
#include <c10/core/Device.h>
#include <c10/util/FunctionRef.h>
#include <cuda_runtime_api.h>

#include <memory>

namespace bayesgpu::sampling {

/// Several steps of CUDA work, captured once and launched as one.
///
/// at::cuda::CUDAGraph would put the process's random generator into capture mode, under other
/// threads' feet, and cannot recover from a capture that fails.
class Graph {
 public:
  /// Runs `step` twice for real, in order with the current stream, and then captures enough steps
  /// to make a launch worthwhile. Null if they cannot be captured.
  static std::unique_ptr<Graph> capture(c10::DeviceIndex device, c10::function_ref<void()> step);

  /// The last launch must have finished.
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Queues at least `steps` steps on the current stream.
  void replay(int64_t steps) const;

 private:
  Graph(c10::DeviceIndex device, int64_t steps, cudaStream_t stream);
  bool record(cudaStream_t stream, c10::function_ref<void()> step);

  c10::DeviceIndex device_;
  int64_t steps_;
  /// Holds the memory of the steps' temporary tensors, which must not be lent to others.
  c10::MempoolId_t pool_;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace bayesgpu::sampling
