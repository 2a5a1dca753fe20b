#pragma once

// What the host passes to generated code. The headers of this folder are pasted into that code,
// so they include nothing from outside it.

namespace bayesgpu::generated {

/// The memory of a program. A chain's arrays are columns of `[element, lanes]` buffers.
struct Frame {
  const double* data;
  const int* tables;
  const int* arguments;
  const double* position;
  double* gradient;
  double* log_density;
  double* work;
  int lanes;
  /// `data` in float32, if any phase computes in that.
  const float* single_data;
};

enum Reduction { kSum, kProduct, kMaximum, kMinimum };

/// Merges the records of partial results that a phase's blocks left in `work`, in a fixed order.
struct Combine {
  /// Where block 0's record starts. It receives the result.
  int offset;
  /// Where the elements of each Reduction end in a record; the last is the record's size.
  int ends[4];
  int blocks;
  /// The distance between the blocks that earlier combines have left.
  int spacing;
};

/// Records that one task merges.
constexpr int kFanIn = 64;

/// Work that every chain does as `tasks` independent tasks: blocks of rows of a run of phases or,
/// if that run is empty, a combine.
struct Step {
  int tasks;
  int first_phase;
  int end_phase;
  Combine combine;
};

}  // namespace bayesgpu::generated
