#pragma once
#include <map>

#include "csrc/compiler/ir/graph.h"
#include "csrc/compiler/record/library_call.h"
#include "csrc/compiler/record/limits.h"
#include "csrc/scope/log_density.h"

namespace bayesgpu::compiler {

struct Recording {
  Program program;
  /// The graph's calls that have no routine, by their numbers.
  std::map<int64_t, LibraryCall> calls;
};

/// Runs autograd once, at the density's example, and lowers what it did.

Recording record(const LogDensity& density, const Limits& limits);

}  // namespace bayesgpu::compiler
