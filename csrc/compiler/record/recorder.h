#pragma once
#include <vector>

#include "csrc/compiler/ir/graph.h"
#include "csrc/compiler/record/library_call.h"
#include "csrc/scope/log_density.h"

namespace bayesgpu::compiler {

struct Recording {
  Program program;
  /// One for each of the graph's calls.
  std::vector<LibraryCall> calls;
};

/// Runs autograd once, at the density's example, and lowers what it did.
Recording record(const LogDensity& density);

}  // namespace bayesgpu::compiler
