#pragma once
#include "kernels/generated/task.h"

namespace bayesgpu::generated {

/// One thread for each task of each chain, on a one-dimensional grid.
extern "C" __global__ void bayesgpu_step(Frame frame, Step step) {
  const long long thread = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  const long long task = thread / frame.lanes;
  if (task >= step.tasks) return;
  run_task(starting_at(frame, static_cast<int>(thread - task * frame.lanes)), step,
           static_cast<Int>(task));
}

}  // namespace bayesgpu::generated
