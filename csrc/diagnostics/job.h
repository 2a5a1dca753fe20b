#pragma once
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/diagnostics/chunk.h"

namespace bayesgpu::diagnostics {

/// What to compute. Columns that nothing asks for may be NaN.
struct Request {
  bool moments = false;  ///< Mean, sd and the R-hats of the raw draws.
  bool mcse = false;
  bool rhat = false;
  bool ess_bulk = false;
  bool ess_tail = false;
  bool faults = false;
  /// If not 0, every R-hat comes with a nested one.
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
};

/// Owns memory of some device.
using Memory = std::shared_ptr<void>;

/// Variables run side by side, each on one thread, so the thread count changes no bit.
void run_on_cpu(const Job& job);

}  // namespace bayesgpu::diagnostics
