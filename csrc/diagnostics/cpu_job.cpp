#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "csrc/diagnostics/cpu_backend.h"
#include "csrc/diagnostics/pipeline.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::diagnostics {
namespace {

// Reads each cache line of neighbouring variables once, where the pipeline would for each of them.
DrawsView separated(const DrawsView& block, const Layout& layout, std::vector<double>& storage) {
  // A stride of a power of two would send all variables to the same lines of the cache.
  const int64_t stride = layout.total + 24;
  storage.resize(block.variables * stride);
  for (int64_t draw = 0; draw < layout.draws; ++draw) {
    for (int64_t chain = 0; chain < layout.chains; ++chain) {
      const double* source = block.data + draw * block.draw_stride + chain * block.chain_stride;
      for (int64_t v = 0; v < block.variables; ++v)
        storage[v * stride + draw * layout.chains + chain] = source[v];
    }
  }
  return {storage.data(), block.variables, 1, layout.chains, stride};
}

}  // namespace

void run_on_cpu(const Job& job) {
  // A worker holds about 60 bytes a draw, so very long variables get fewer workers.
  constexpr int64_t kMaxDrawsInWork = int64_t{1} << 26;
  // Neighbouring variables may share cache lines, so a worker takes several when there are plenty.
  constexpr int64_t kMaxBatch = 8;
  constexpr int64_t kBatchesPerWorker = 3;
  constexpr int64_t kMaxDrawsToSeparate = int64_t{1} << 19;

  const int64_t count = job.variables();
  const int64_t workers =
      std::clamp<int64_t>(std::min(count, kMaxDrawsInWork / job.layout.total), 1, thread_count());
  const int64_t batch = std::clamp<int64_t>(count / (workers * kBatchesPerWorker), 1, kMaxBatch);

  std::atomic<int64_t> next = 0;
  parallel_for(workers, [&](int64_t /*worker*/) {
    CpuBackend backend;
    Pipeline pipeline(job, backend, 1);
    std::vector<double> storage;

    for (int64_t first = next.fetch_add(batch); first < count; first = next.fetch_add(batch)) {
      int64_t row = first;
      for (DrawsView block : job.slice(first, batch)) {
        if (block.variables > 1 && block.variable_stride == 1 &&
            job.layout.total <= kMaxDrawsToSeparate) {
          block = separated(block, job.layout, storage);
        }
        for (int64_t v = 0; v < block.variables; ++v)
          pipeline.run(std::array{block.narrow(v, 1)}, row++);
      }
    }
  });
}

}  // namespace bayesgpu::diagnostics
