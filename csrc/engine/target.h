#pragma once
#include <ATen/core/Tensor.h>

#include <memory>
#include <string>

#include "csrc/compiler/codegen/schedule.h"
#include "csrc/compiler/record/limits.h"
#include "csrc/engine/engine.h"

namespace bayesgpu {

/// A compiled program's memory. The last four are `[tile, element, lane]`.
struct ProgramBuffers {
  at::Tensor data;
  /// Empty unless some phase computes in float32.
  at::Tensor single_data;

  at::Tensor tables;
  at::Tensor arguments;
  at::Tensor position;
  at::Tensor gradient;
  at::Tensor log_density;
  at::Tensor work;

  generated::Frame frame(int64_t tile) const;
};

/// Where generated code runs. A target owns the schedule of threads, and nothing else.
class Target {
 public:
  virtual ~Target() = default;

  /// Chains in one tile.
  virtual int64_t lanes() const = 0;
  virtual compiler::Limits limits() const = 0;
  virtual compiler::PlanOptions plan_options() const = 0;
  virtual compiler::SplitPolicy split_policy() const = 0;

  /// Compiles the emitted text. Throws CompileError.
  virtual void load(const std::string& phases) = 0;
  /// Runs, or queues, every task of a step for every chain.
  virtual void run(const ProgramBuffers& buffers, const generated::Step& step) = 0;
  /// Runs a step of one task on the calling thread. Only CPU targets are asked to.
  virtual void run_tile(const generated::Frame& /*tile*/, const generated::Step& /*step*/) const {}
};

/// What the CUDA target shares with its stand-in on the host, which tests use.
class GridTarget : public Target {
 public:
  static constexpr compiler::Limits kLimits{.widest_row = 64, .largest_matrix = 64};

  explicit GridTarget(int64_t chains) : chains_(chains) {}

  int64_t lanes() const override { return chains_; }
  compiler::Limits limits() const override { return kLimits; }
  compiler::PlanOptions plan_options() const override { return {.invert_scatters = true}; }
  compiler::SplitPolicy split_policy() const override {
    return compiler::SplitPolicy::for_cuda(chains_);
  }

 protected:
  struct Grid {
    unsigned blocks;
    unsigned threads;
  };

  /// Few threads go in small blocks, which spread over more multiprocessors. Even with 255
  /// registers a thread, 128 threads fit on one.
  Grid grid(const generated::Step& step) const {
    const int64_t total = chains_ * step.tasks;
    const int64_t threads = total < (1 << 15) ? 32 : 128;
    return {static_cast<unsigned>((total + threads - 1) / threads), static_cast<unsigned>(threads)};
  }

 private:
  int64_t chains_;
};

std::unique_ptr<Target> make_cpu_target();
/// Exists only in a CUDA build.
std::unique_ptr<Target> make_cuda_target(const EngineSettings& settings);

std::unique_ptr<Engine> make_compiled_engine(const LogDensity& density,
                                             const EngineSettings& settings,
                                             std::unique_ptr<Target> target);

}  // namespace bayesgpu
