#include "csrc/diagnostics/cuda/stream.h"
#include "csrc/diagnostics/grid_backend.h"
#include "csrc/support/cuda/check.h"

namespace bayesgpu::diagnostics {
namespace {

template <class Step>
__global__ void __launch_bounds__(kThreadsPerBlock) run_step(const GridKernel<Step> kernel) {
  kernel(blockIdx.x, threadIdx.x);
}

struct CudaDevice : Stream {
  template <class Step>
  void launch(const GridKernel<Step>& kernel) const {
    run_step<<<static_cast<unsigned>(kernel.blocks()), kThreadsPerBlock, 0, handle>>>(kernel);
    check_launch("launching a kernel of the diagnostics");
  }

  double read(const double* number) const {
    constexpr const char* kWhat = "computing the diagnostics";
    double value = 0;
    check_cuda(cudaMemcpyAsync(&value, number, sizeof(value), cudaMemcpyDeviceToHost, handle),
               kWhat);
    check_cuda(cudaStreamSynchronize(handle), kWhat);
    return value;
  }
};

}  // namespace

void run_on_stream(const Job& job, const Stream& stream) {
  const CudaDevice device{stream};
  run_on_grid(job, device);
}

}  // namespace bayesgpu::diagnostics
