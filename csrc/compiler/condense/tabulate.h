#pragma once
#include <optional>

#include "csrc/compiler/ir/plan.h"

namespace bayesgpu::compiler {

/// Finds costly values that depend on a row only through data with few distinct values, such as a
/// count's gamma function or the logarithm of a group's scale. Returns a phase that computes each
/// once, to run before `phase`, which then looks them up. Another call may find more.
std::optional<Phase> tabulate(Phase& phase, Plan& plan, Graph& graph);

}  // namespace bayesgpu::compiler
