#include "csrc/mcmc/cuda/launch.h"
#include "csrc/support/cuda/check.h"

namespace bayesgpu::sampling {
namespace {

struct CudaThread {
  __device__ int index() const { return threadIdx.x; }
  __device__ int block() const { return blockIdx.x; }
  __device__ double shuffle_xor(double value, int mask) const {
    return __shfl_xor_sync(0xFFFFFFFF, value, mask);
  }
  __device__ void sync_warp() const { __syncwarp(); }
  __device__ void sync_block() const { __syncthreads(); }
  __device__ Pack* shared() const {
    __shared__ Pack sums[kWarpsPerBlock];
    return sums;
  }
};

/// As many as fit on a multiprocessor before registers spill in earnest.
constexpr int kResidentBlocks = 3;

template <TeamSize kTeam>
__global__ void __launch_bounds__(kBlockSize, kResidentBlocks)
    tick_kernel(unsigned stages, const TickArguments* __restrict__ arguments,
                const EngineBuffers* __restrict__ engine, unsigned long long* completed) {
  if (tick_in_grid<kTeam>(CudaThread{}, stages, *arguments, *engine)) atomicAdd(completed, 1ULL);
}

}  // namespace

void launch_tick(TeamSize team, int64_t width, unsigned stages, DeviceWindow* window,
                 cudaStream_t stream) {
  const auto kernel = team == TeamSize::kThread ? tick_kernel<TeamSize::kThread>
                      : team == TeamSize::kWarp ? tick_kernel<TeamSize::kWarp>
                                                : tick_kernel<TeamSize::kBlock>;
  kernel<<<static_cast<unsigned>(grid_size(team, width)), kBlockSize, 0, stream>>>(
      stages, &window->arguments, &window->engine, &window->completed);
  check_launch("launching the sampler's kernel");
}

void check_tick_supported() {
  cudaFuncAttributes attributes;
  check_cuda(cudaFuncGetAttributes(&attributes, tick_kernel<TeamSize::kThread>),
             "loading the sampler's kernel");
}

}  // namespace bayesgpu::sampling
