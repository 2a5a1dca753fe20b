#include "csrc/compiler/codegen/schedule.h"

#include <algorithm>
#include <bit>

namespace bayesgpu::compiler {
namespace {

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Lays a phase's accumulators side by side, grouped by operation, so one combine serves them all.
generated::Combine allocate_record(const Plan& plan, const Phase& phase, Schedule& schedule) {
  generated::Combine combine{.offset = static_cast<int>(schedule.work_size), .spacing = 1};
  int64_t size = 0;
  for (int op = generated::kSum; op <= generated::kMinimum; ++op) {
    for (const Statement& statement : phase.statements) {
      if (!statement.accumulate || reduction_of(*statement.accumulate) != op) continue;
      schedule.offsets[statement.buffer] = schedule.work_size + size;
      size += plan.buffers.at(statement.buffer);
    }
    combine.ends[op] = static_cast<int>(size);
  }
  return combine;
}

Blocking choose_blocking(const Phase& phase, int64_t record_size, const SplitPolicy& policy) {
  const int64_t cost = phase.rows * phase.row_cost;

  const int64_t block_cost =
      std::max(policy.min_block_cost, policy.min_cost_per_total * record_size);
  int64_t wanted = cost < policy.min_phase_cost
                       ? 1
                       : std::clamp<int64_t>(cost / block_cost, 1, policy.max_blocks);
  // A few blocks should divide evenly among threads.
  if (wanted < 16) wanted = std::bit_floor<uint64_t>(wanted);
  const int64_t block_rows = divide_up(phase.rows, wanted);
  return {block_rows, divide_up(phase.rows, block_rows), record_size};
}

void add_phase_step(Schedule& schedule, int phase, int blocks) {
  auto* last =
      schedule.steps.empty() ? nullptr : std::get_if<generated::Step>(&schedule.steps.back());
  if (blocks == 1 && last != nullptr && last->tasks == 1 && last->end_phase == phase) {
    ++last->end_phase;
  } else {
    schedule.steps.emplace_back(generated::Step{blocks, phase, phase + 1});
  }
}

}  // namespace

// Below about 0.1 ms a tile, waking other threads at every tick costs more than it gains.
SplitPolicy SplitPolicy::for_cpu() { return {400'000, 50'000, generated::kFanIn, 64}; }

// Enough threads to fill the largest cards, but no split that saves less than its two launches.
SplitPolicy SplitPolicy::for_cuda(int64_t chains) {
  return {2'000, 250, divide_up(int64_t{1} << 18, chains), 16};
}

generated::Reduction reduction_of(Op op) {
  if (op == Op::kMax) return generated::kMaximum;
  if (op == Op::kMin) return generated::kMinimum;
  return op == Op::kMul ? generated::kProduct : generated::kSum;
}

Schedule make_schedule(const Plan& plan, const SplitPolicy& policy) {
  Schedule schedule;
  schedule.blockings.resize(plan.stages.size());
  for (int number = 0; number < std::ssize(plan.stages); ++number) {
    const auto* phase = std::get_if<Phase>(&plan.stages[number]);
    if (phase == nullptr) {
      schedule.steps.emplace_back(std::get<CallStage>(plan.stages[number]));
      continue;
    }
    generated::Combine combine = allocate_record(plan, *phase, schedule);
    const int record_size = combine.ends[generated::kMinimum];
    schedule.blockings[number] = choose_blocking(*phase, record_size, policy);
    combine.blocks = static_cast<int>(schedule.blockings[number].blocks);
    schedule.work_size += int64_t{combine.blocks} * record_size;
    require_addressable(schedule.work_size);

    add_phase_step(schedule, number, combine.blocks);
    for (; record_size > 0 && combine.spacing < combine.blocks;
         combine.spacing *= generated::kFanIn) {
      const auto groups = divide_up(combine.blocks, combine.spacing * generated::kFanIn);
      schedule.steps.emplace_back(
          generated::Step{.tasks = static_cast<int>(groups) * record_size, .combine = combine});
    }
  }
  for (const auto& [buffer, size] : plan.buffers) {
    if (schedule.offsets.try_emplace(buffer, schedule.work_size).second) schedule.work_size += size;
  }
  require_addressable(schedule.work_size);
  return schedule;
}

}  // namespace bayesgpu::compiler
