#include "csrc/mcmc/cuda/gpu.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "csrc/mcmc/cuda/graph.h"
#include "csrc/mcmc/cuda/launch.h"
#include "csrc/support/cuda/check.h"

namespace bayesgpu::sampling {
namespace {

class GpuTicker final : public Ticker {
 public:
  GpuTicker(const Engine& engine, at::Device device)
      : engine_(engine),
        memory_(at::empty({sizeof(DeviceWindow)}, at::dtype(at::kByte).device(device))),
        window_(static_cast<DeviceWindow*>(memory_.data_ptr())) {}

  // After an exception, ticks may still be queued.
  ~GpuTicker() override { static_cast<void>(cudaStreamSynchronize(stream())); }

  // In the kernel every chain reads all the directions for itself, a few at a time.
  bool prefers_products(int64_t dim, int64_t rank) const override {
    return team_size_for(dim) != TeamSize::kThread && (rank > 32 || dim * rank > 16384);
  }

  void begin(const Job& job, const EngineBuffers& engine, bool same_calls) override {
    team_ = team_size_for(job.arguments.dim);
    width_ = job.arguments.width;
    if (!same_calls) graph_.reset();
    // A copy from pageable memory has read its source by the time it returns.
    const DeviceWindow window{job.arguments, engine, 0};
    check_cuda(cudaMemcpyAsync(window_, &window, sizeof window, cudaMemcpyHostToDevice, stream()),
               "starting a window");
  }

  void launch(unsigned stages) override { launch_tick(team_, width_, stages, window_, stream()); }

  int64_t repeat(c10::function_ref<void()> tick, int64_t count) override {
    if (!graph_ && may_capture_ && engine_.capturable()) {
      graph_ = Graph::capture(memory_.get_device(), tick);
      may_capture_ = graph_ != nullptr;
    }
    if (graph_) {
      graph_->replay(count);
    } else {
      for (int64_t i = 0; i < count; ++i) tick();
    }
    decltype(window_->completed) completed = 0;
    check_cuda(cudaMemcpyAsync(&completed, &window_->completed, sizeof completed,
                               cudaMemcpyDeviceToHost, stream()),
               "running the sampler");
    check_cuda(cudaStreamSynchronize(stream()), "running the sampler");
    return completed;
  }

 private:
  cudaStream_t stream() const { return c10::cuda::getCurrentCUDAStream(memory_.get_device()); }

  const Engine& engine_;
  at::Tensor memory_;
  DeviceWindow* window_;
  TeamSize team_ = TeamSize::kThread;
  int64_t width_ = 0;
  bool may_capture_ = true;
  std::unique_ptr<Graph> graph_;
};

}  // namespace

at::Device open_gpu(at::Device device) try {
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "looking for a GPU");
  if (device.index() >= count) {
    throw std::runtime_error("This machine shows " + std::to_string(count) +
                             " GPUs, numbered from 0. Choose one of them, or use device=cpu.");
  }
  if (!device.has_index()) device.set_index(c10::cuda::current_device());
  const c10::cuda::CUDAGuard guard(device);
  // LibTorch has its own list of supported cards.
  at::ones({1}, at::dtype(at::kDouble).device(device)).item();
  check_tick_supported();
  return device;
} catch (const c10::Error& error) {
  throw std::runtime_error(std::string("LibTorch cannot run on this GPU; use device=cpu. ") +
                           error.what_without_backtrace());
}

double gpu_memory(at::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  size_t free = 0;
  size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const auto stats = c10::cuda::CUDACachingAllocator::getDeviceStats(device.index());
  constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  return static_cast<double>(free) + stats.reserved_bytes[kAll].current -
         stats.allocated_bytes[kAll].current;
}

std::unique_ptr<Ticker> make_gpu_ticker(const Engine& engine, at::Device device) {
  return std::make_unique<GpuTicker>(engine, device);
}

}  // namespace bayesgpu::sampling
