#include <algorithm>
#include <atomic>

#include "csrc/diagnostics/cpu_backend.h"
#include "csrc/diagnostics/pipeline.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::diagnostics {

void run_on_cpu(const Job& job) {
  // A worker holds about 60 bytes a draw, so very long variables get fewer workers.
  constexpr int64_t kMaxDrawsInWork = int64_t{1} << 26;
  // Neighbouring variables may share cache lines, so a worker takes several when there are plenty.
  constexpr int64_t kMaxBatch = 8;
  constexpr int64_t kBatchesPerWorker = 8;

  const int64_t count = job.variables();
  const int64_t workers =
      std::clamp<int64_t>(std::min(count, kMaxDrawsInWork / job.layout.total), 1, thread_count());
  const int64_t batch = std::clamp<int64_t>(count / (workers * kBatchesPerWorker), 1, kMaxBatch);

  std::atomic<int64_t> next = 0;
  parallel_for(workers, [&](int64_t /*worker*/) {
    CpuBackend backend;
    Pipeline pipeline(job, backend, 1);
    for (int64_t first = next.fetch_add(batch); first < count; first = next.fetch_add(batch)) {
      for (int64_t v = first; v < std::min(first + batch, count); ++v) {
        pipeline.run(job.slice(v, 1), v);
      }
    }
  });
}

}  // namespace bayesgpu::diagnostics
