#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "csrc/compiler/toolchain/cuda/nvrtc.h"
#include "csrc/engine/target.h"
#include "csrc/support/cuda/check.h"

namespace bayesgpu {
namespace {

class CudaTarget : public GridTarget {
 public:
  explicit CudaTarget(const EngineSettings& settings)
      : GridTarget(settings.width),
        device_(settings.device.has_index() ? settings.device.index()
                                            : c10::cuda::current_device()) {}

  CudaTarget(const CudaTarget&) = delete;
  CudaTarget& operator=(const CudaTarget&) = delete;

  ~CudaTarget() override {
    if (library_ == nullptr) return;
    // A destructor cannot report a failure, but must not leave it for the next launch to find.
    if (cudaStreamSynchronize(c10::cuda::getCurrentCUDAStream(device_)) != cudaSuccess ||
        cudaLibraryUnload(library_) != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
    }
  }

  void load(const std::string& phases) override {
    const c10::cuda::CUDAGuard guard(device_);
    const int architecture = 10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                             attribute(cudaDevAttrComputeCapabilityMinor);
    cubin_ = compiler::compile_cubin(phases, architecture);
    check_cuda(
        cudaLibraryLoadData(&library_, cubin_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading the compiled model");
    check_cuda(cudaLibraryGetKernel(&kernel_, library_, "bayesgpu_step"),
               "finding the compiled model's kernel");
  }

  void run(const ProgramBuffers& buffers, const generated::Step& step) override {
    const c10::cuda::CUDAGuard guard(device_);
    // The launch copies these, so a captured graph does not point into this stack frame.
    generated::Frame frame = buffers.frame(0);
    generated::Step copy = step;
    void* arguments[] = {&frame, &copy};
    const auto [blocks, threads] = grid(step);
    check_cuda(cudaLaunchKernel(static_cast<const void*>(kernel_), dim3(blocks), dim3(threads),
                                arguments, 0, c10::cuda::getCurrentCUDAStream(device_)),
               "launching the compiled model");
  }

 private:
  int attribute(cudaDeviceAttr name) const {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, name, device_), "asking for the card's architecture");
    return value;
  }

  c10::DeviceIndex device_;
  std::string cubin_;
  cudaLibrary_t library_ = nullptr;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace

std::unique_ptr<Target> make_cuda_target(const EngineSettings& settings) {
  return std::make_unique<CudaTarget>(settings);
}

}  // namespace bayesgpu
