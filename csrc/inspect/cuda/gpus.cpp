#include "csrc/inspect/cuda/gpus.h"

#include <cuda_runtime_api.h>

#include <stdexcept>

#include "csrc/support/cuda/check.h"

namespace bayesgpu {

void add_gpus(SystemInfo& info) try {
  info.cuda_version =
      std::to_string(CUDART_VERSION / 1000) + '.' + std::to_string(CUDART_VERSION % 1000 / 10);
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "looking for a GPU");
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp card{};
    check_cuda(cudaGetDeviceProperties(&card, device), "asking about a GPU");
    info.gpus.push_back(std::string(card.name) + ", sm_" +
                        std::to_string(10 * card.major + card.minor) + ", " +
                        std::to_string(card.totalGlobalMem >> 30) + " GiB");
  }
} catch (const std::runtime_error& error) {
  info.why_no_gpu = error.what();
}

}  // namespace bayesgpu
