#pragma once
#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/diagnostics/chunk.h"

namespace bayesgpu::diagnostics {

/// What to compute. Columns that nothing asks for may be NaN.
struct Request {
  bool raw_nested_rhat = false;
  bool mcse = false;  ///< With the mean, the sd and the R-hat of the raw draws.
  bool rhat = false;
  bool ess_bulk = false;
  bool ess_tail = false;
  bool faults = false;
  /// If not 0, `rhat` comes with a nested one.
  int64_t superchains = 0;
  std::vector<double> probabilities;

  int64_t columns() const { return kColumnCount + std::ssize(probabilities); }
};

/// A request, with its input and output in the memory of one device.
struct Job {
  Layout layout;
  Request request;
  /// Their variables are numbered on from one to the next.
  std::vector<DrawsView> blocks;
  /// One variable of 1s and 0s, for `kMarkedScore`; or none.
  DrawsView marks;
  double* table = nullptr;    ///< `[variable, request.columns()]`
  uint8_t* faults = nullptr;  ///< `[variable, chain]`, if requested.

  int64_t variables() const {
    int64_t count = 0;
    for (const DrawsView& block : blocks) count += block.variables;
    return count;
  }

  /// The parts of the blocks that hold variables `first` to `first + count`.
  std::vector<DrawsView> slice(int64_t first, int64_t count) const {
    std::vector<DrawsView> parts;
    for (const DrawsView& block : blocks) {
      const int64_t begin = std::max<int64_t>(first, 0);
      const int64_t end = std::min(first + count, block.variables);
      if (begin < end) parts.push_back(block.narrow(begin, end - begin));
      first -= block.variables;
    }
    return parts;
  }
};

/// A GPU takes as many variables at a time as have this many draws: enough for a reduction's first
/// level to fill a large one.
constexpr int64_t kDrawsInChunk = int64_t{1} << 24;

/// About the most bytes that a job needs beside its input and output, for `draws` of each variable.
inline double working_memory(double draws, double variables) {
  constexpr double kBytesPerDraw = 128;
  return kBytesPerDraw * std::clamp<double>(kDrawsInChunk, draws, draws * variables);
}

/// Owns memory of some device.
using Memory = std::shared_ptr<void>;

/// Variables run side by side, each on one thread, so the thread count changes no bit.
void run_on_cpu(const Job& job);

/// Runs on the device's current stream, which it waits for a few times a chunk, to learn whether
/// Geyer's sums have ended. Only in a build with CUDA.
void run_on_cuda(const Job& job, int device);

}  // namespace bayesgpu::diagnostics
