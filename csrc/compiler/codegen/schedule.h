#pragma once
#include <map>
#include <variant>
#include <vector>

#include "csrc/compiler/ir/plan.h"
#include "kernels/generated/frame.h"

namespace bayesgpu::compiler {

/// How a phase's rows are cut into blocks.
struct Blocking {
  int64_t block_rows = 1;
  int64_t blocks = 1;
  /// The distance between the blocks' records of partial results.
  int64_t record_size = 0;
};

/// A plan fitted to a target: where buffers lie, and what to run in which order.
struct Schedule {
  /// Of each buffer in a chain's working memory.
  std::map<BufferId, int64_t> offsets;
  int64_t work_size = 0;
  /// One for each stage of the plan.
  std::vector<Blocking> blockings;
  std::vector<std::variant<generated::Step, CallStage>> steps;
};

/// When a phase is worth cutting up. Costs are in additions, for one chain. None of this depends
/// on the machine, so sums are taken in the same order with any number of threads.
struct SplitPolicy {
  /// A cheaper phase runs as one block, together with its neighbours.
  int64_t min_phase_cost;
  int64_t min_block_cost;
  int64_t max_blocks;
  /// Each block clears and merges a record, which must stay a small part of its work.
  int64_t min_cost_per_total;

  static SplitPolicy for_cpu();
  static SplitPolicy for_cuda(int64_t chains);
};

Schedule make_schedule(const Plan& plan, const SplitPolicy& policy);

generated::Reduction reduction_of(Op op);

}  // namespace bayesgpu::compiler
