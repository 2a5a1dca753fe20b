#pragma once
#include "csrc/compiler/ir/graph.h"

namespace bayesgpu::compiler {

/// Finds the loops of the forward and the backward pass, and makes each step a segment of its own.
///
/// Nothing is fused across segments. The steps of a loop thus give the same text with other
/// arguments, and the emitter writes that text once.
void assign_segments(Program& program);

}  // namespace bayesgpu::compiler
