#include "csrc/mcmc/cuda/graph.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "csrc/support/cuda/check.h"

namespace bayesgpu::sampling {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

/// Long enough to hide the launch, and short enough that little is wasted at a window's end.
constexpr std::chrono::microseconds kGraphDuration{400};
constexpr int64_t kMostSteps = 16;

std::mutex capture_mutex;

/// The default stream cannot be captured, and LibTorch's pooled ones may be in use by others. Ours
/// is kept, because LibTorch keeps a cuBLAS workspace for every stream it has seen.
c10::cuda::CUDAStream capture_stream(c10::DeviceIndex device) {
  static std::map<c10::DeviceIndex, cudaStream_t> streams;
  cudaStream_t& stream = streams[device];
  if (stream == nullptr) {
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  }
  return c10::cuda::getStreamFromExternal(stream, device);
}

std::chrono::nanoseconds run_to_end(c10::function_ref<void()> step, cudaStream_t stream) {
  const auto start = std::chrono::steady_clock::now();
  // Also when the step throws, nothing may be left running on a stream that the caller never sees.
  const auto drain = c10::make_scope_exit([&] { cudaStreamSynchronize(stream); });
  step();
  check_cuda(cudaStreamSynchronize(stream), "running the sampler");
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

std::unique_ptr<Graph> Graph::capture(c10::DeviceIndex device, c10::function_ref<void()> step) {
  check_cuda(cudaStreamSynchronize(c10::cuda::getCurrentCUDAStream(device)), "running the sampler");
  const std::scoped_lock lock(capture_mutex);
  const c10::cuda::CUDAStream stream = capture_stream(device);
  const c10::cuda::CUDAStreamGuard on_capture_stream(stream);
  // Loading kernels and making library handles, which a first run does, is not allowed in a
  // capture.
  run_to_end(step, stream);
  const int64_t steps =
      std::clamp<int64_t>(kGraphDuration / run_to_end(step, stream), 1, kMostSteps);
  std::unique_ptr<Graph> graph(new Graph(device, steps, stream));
  return graph->record(stream, step) ? std::move(graph) : nullptr;
}

Graph::Graph(c10::DeviceIndex device, int64_t steps, cudaStream_t stream)
    : device_(device), steps_(steps), pool_(at::cuda::graph_pool_handle()) {
  allocator::beginAllocateToPool(device_, pool_,
                                 [stream](cudaStream_t other) { return other == stream; });
}

bool Graph::record(cudaStream_t stream, c10::function_ref<void()> step) {
  const auto stop = c10::make_scope_exit([&] { allocator::endAllocateToPool(device_, pool_); });
  // Thread-local, so that the host program's other threads may go on using CUDA.
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal),
             "starting a graph capture");
  bool recorded = true;
  try {
    for (int64_t i = 0; i < steps_; ++i) step();
  } catch (...) {
    // The step has just run plainly, so it is the capture that it objects to.
    recorded = false;
  }
  cudaGraph_t graph = nullptr;
  recorded = cudaStreamEndCapture(stream, &graph) == cudaSuccess && recorded;
  // The flag lets a graph be launched again when LibTorch allocates by cudaMallocAsync.
  recorded =
      recorded && cudaGraphInstantiateWithFlags(
                      &executable_, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch) == cudaSuccess;
  if (!recorded) static_cast<void>(cudaGetLastError());
  if (graph != nullptr) check_cuda(cudaGraphDestroy(graph), "releasing a graph");
  return recorded;
}

// These calls fail only in a broken context, which has been reported already.
Graph::~Graph() {
  if (executable_ != nullptr) static_cast<void>(cudaGraphExecDestroy(executable_));
  try {
    allocator::releasePool(device_, pool_);
    // Nothing else could reuse the pool's memory, so repeated fits would pile it up.
    allocator::emptyCache(pool_);
  } catch (const c10::Error&) {
    static_cast<void>(cudaGetLastError());
  }
}

void Graph::replay(int64_t steps) const {
  for (int64_t done = 0; done < steps; done += steps_) {
    check_cuda(cudaGraphLaunch(executable_, c10::cuda::getCurrentCUDAStream(device_)),
               "launching a graph");
  }
}

}  // namespace bayesgpu::sampling
