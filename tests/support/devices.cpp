#include "tests/support/devices.h"

#include <torch/cuda.h>

namespace bayesgpu::test {

void OnDevice::SetUp() {
  if (device().is_cuda() && !torch::cuda::is_available()) GTEST_SKIP() << "no CUDA device";
}

}  // namespace bayesgpu::test
