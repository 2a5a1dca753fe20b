#include "csrc/support/parallel.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <atomic>
#include <exception>

// Once the host program has called at::set_num_threads, MKL no longer follows OpenMP's setting.
// This returns the previous value, and is null if LibTorch has no MKL.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((weak)) int MKL_Set_Num_Threads_Local(int threads);

namespace bayesgpu {

// OpenMP rather than a pool of our own: ATen's idle workers spin, and would compete with it.
void parallel_for(int64_t count, c10::function_ref<void(int64_t)> task) {
  if (count <= 1 || thread_count() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < count; ++i) {
    if (failed) continue;
    try {
      task(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

int thread_count() { return omp_in_parallel() != 0 ? 1 : at::get_num_threads(); }

ThreadLimit::ThreadLimit(int threads) : previous_(at::get_num_threads()) {
  omp_set_num_threads(threads);
  if (MKL_Set_Num_Threads_Local != nullptr) previous_mkl_ = MKL_Set_Num_Threads_Local(threads);
}

ThreadLimit::~ThreadLimit() {
  omp_set_num_threads(previous_);
  if (MKL_Set_Num_Threads_Local != nullptr) MKL_Set_Num_Threads_Local(previous_mkl_);
}

}  // namespace bayesgpu
