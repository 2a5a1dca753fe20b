#pragma once
#include "kernels/generated/routines.h"

namespace bayesgpu::generated {

/// Defined by the emitted text.
BG_FUNCTION void run_phase(const Frame& frame, int phase, Int block);

BG_FUNCTION Frame starting_at(Frame frame, int lane) {
  frame.position += lane;
  frame.gradient += lane;
  frame.log_density += lane;
  frame.work += lane;
  return frame;
}

/// Merges one element of up to kFanIn records into the first of them.
BG_FUNCTION void run_combine(const Frame& frame, const Combine& combine, Int task) {
  const Int size = combine.ends[kMinimum];
  const Int element = task % size;
  const auto op = static_cast<Reduction>((element >= combine.ends[kSum] ? 1 : 0) +
                                         (element >= combine.ends[kProduct] ? 1 : 0) +
                                         (element >= combine.ends[kMaximum] ? 1 : 0));
  const Int first = task / size * kFanIn * combine.spacing;
  const Int limit = first + kFanIn * combine.spacing;
  const Int end = limit < combine.blocks ? limit : combine.blocks;
  Real total = identity<Real>(op);
  for (Int block = first; block < end; block += combine.spacing) {
    total = reduce(op, total, load(frame, frame.work, combine.offset + block * size + element));
  }
  store(frame, frame.work, combine.offset + first * size + element, total);
}

BG_FUNCTION void run_task(const Frame& frame, const Step& step, Int task) {
  if (step.first_phase == step.end_phase) run_combine(frame, step.combine, task);
  for (int phase = step.first_phase; phase < step.end_phase; ++phase) run_phase(frame, phase, task);
}

}  // namespace bayesgpu::generated
