#pragma once
#include <optional>

#include "csrc/compiler/record/aten_call.h"
#include "csrc/compiler/record/memory.h"

namespace bayesgpu::compiler {

/// Lowers an operator that only moves or adds up elements, at places that the parameters do not
/// affect. Returns nothing for any other call.
std::optional<NodeId> lower_indexing(const AtenCall& call, Memory& memory, Graph& graph);

}  // namespace bayesgpu::compiler
