#include "csrc/compiler/toolchain/host.h"
#include "csrc/engine/target.h"
#include "csrc/support/parallel.h"
#include "kernels/platform.h"

namespace bayesgpu {
namespace {

class CpuTarget : public Target {
 public:
  int64_t lanes() const override { return kTileLanes; }
  compiler::Limits limits() const override { return {.widest_row = 2048, .largest_matrix = 320}; }
  compiler::PlanOptions plan_options() const override { return {}; }
  compiler::SplitPolicy split_policy() const override { return compiler::SplitPolicy::for_cpu(); }

  void load(const std::string& phases) override {
    kernel_ = std::make_unique<compiler::HostKernel>(phases);
  }

  void run(const ProgramBuffers& buffers, const generated::Step& step) override {
    const int64_t tiles = buffers.work.size(0);
    // A combine's tasks are too small to hand out one by one.
    const int batch = step.first_phase == step.end_phase ? step.tasks : 1;
    // Tiles vary fastest, so that a block of data is still in the cache for the next one.
    parallel_for(tiles * (step.tasks / batch), [&](int64_t job) {
      const int first = static_cast<int>(job / tiles) * batch;
      kernel_->run(buffers.frame(job % tiles), step, first, first + batch);
    });
  }

  void run_tile(const generated::Frame& tile, const generated::Step& step) const override {
    kernel_->run(tile, step, 0, 1);
  }

 private:
  std::unique_ptr<compiler::HostKernel> kernel_;
};

}  // namespace

std::unique_ptr<Target> make_cpu_target() { return std::make_unique<CpuTarget>(); }

}  // namespace bayesgpu
