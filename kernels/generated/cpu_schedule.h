#pragma once
#include "kernels/generated/task.h"

namespace bayesgpu::generated {

/// Runs some of a step's tasks on one tile of chains.
// NOLINTNEXTLINE(misc-definitions-in-headers): pasted into one source.
extern "C" void bayesgpu_step(const Frame& tile, const Step& step, int first_task, int end_task) {
  for (int task = first_task; task < end_task; ++task) {
    for (int lane = 0; lane < kLanes; lane += kValueLanes) {
      run_task(starting_at(tile, lane), step, task);
    }
  }
}

}  // namespace bayesgpu::generated
