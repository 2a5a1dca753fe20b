#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <stdexcept>

#include "csrc/diagnostics/cuda/stream.h"

namespace bayesgpu::diagnostics {
namespace {

/// The caching allocator ties a block to the current stream, and reuses it only there.
Memory allocate_on_current_stream(size_t bytes) {
  const auto block =
      std::make_shared<c10::DataPtr>(c10::cuda::CUDACachingAllocator::get()->allocate(bytes));
  return {block, block->get()};
}

}  // namespace

void run_on_cuda(const Job& job, int device) {
  const c10::cuda::CUDAGuard guard(static_cast<c10::DeviceIndex>(device));
  try {
    run_on_stream(job, {c10::cuda::getCurrentCUDAStream().stream(), allocate_on_current_stream});
  } catch (const c10::OutOfMemoryError& error) {
    throw std::runtime_error(
        c10::str("The GPU has no room for the diagnostics' working memory. Keep fewer draws, or "
                 "move them to the CPU. ",
                 error.what_without_backtrace()));
  }
}

}  // namespace bayesgpu::diagnostics
