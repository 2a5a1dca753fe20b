#pragma once
#include <map>

#include "csrc/compiler/ir/graph.h"
#include "csrc/compiler/record/library_call.h"
#include "csrc/scope/log_density.h"

namespace bayesgpu::compiler {

struct Recording {
  Program program;
  /// The graph's calls that have no routine, by their numbers.
  std::map<int64_t, LibraryCall> calls;
};

/// Runs autograd once, at the density's example, and lowers what it did.
/// A large matrix product is fused if it has at most `widest_row` terms for each of its rows.
Recording record(const LogDensity& density, int64_t widest_row);

}  // namespace bayesgpu::compiler
