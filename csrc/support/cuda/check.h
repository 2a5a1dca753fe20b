#pragma once
#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace bayesgpu {

/// What the user can do about a CUDA failure; empty if nothing.
inline const char* cuda_remedy(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return " The GPU is out of memory: use fewer chains or draws, or device=cpu.";
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
      return " Install an NVIDIA driver that supports this CUDA version, or use device=cpu.";
    case cudaErrorNoDevice:
      return " Check CUDA_VISIBLE_DEVICES, or use device=cpu.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return " This build does not support the card: rebuild with CMAKE_CUDA_ARCHITECTURES set "
             "for it, or use device=cpu.";
    default:
      return "";
  }
}

/// Throws std::runtime_error unless `status` is success. `what` completes "CUDA failed while".
inline void check_cuda(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  // Left set, the error would be blamed on the host program's next launch.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(std::string("CUDA failed while ") + what + ": " +
                           cudaGetErrorString(status) + "." + cuda_remedy(status));
}

/// Call after a kernel launch.
inline void check_launch(const char* what) { check_cuda(cudaGetLastError(), what); }

}  // namespace bayesgpu
