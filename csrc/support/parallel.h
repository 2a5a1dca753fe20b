#pragma once
#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace bayesgpu {

/// Calls `task(0)` to `task(count - 1)` in any order, on the threads that ATen uses too, and
/// rethrows the first exception. Tasks must not rely on the caller's thread-local state.
void parallel_for(int64_t count, c10::function_ref<void(int64_t)> task);

/// How many threads `parallel_for` would use from here.
int thread_count();

/// Sets the threads of `parallel_for` and ATen for the calling thread alone, until destroyed.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
  int previous_mkl_ = 0;
};

}  // namespace bayesgpu
