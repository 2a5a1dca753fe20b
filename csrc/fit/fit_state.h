#pragma once
#include <bayesgpu/run_info.h>
#include <bayesgpu/variable.h>

#include <functional>
#include <string>
#include <vector>

namespace bayesgpu {

/// Everything behind a Fit.
struct FitState {
  /// Parameters and deterministics, in the order of their sites.
  std::vector<Variable> variables;
  /// The parameters' entries, `[chain, draw, value]`, with any strides, on the fit's device.
  at::Tensor values;
  /// Computes the named deterministic, `[n, shape...]`, from values `[n, value]`.
  std::function<at::Tensor(const std::string&, const at::Tensor&)> derive;
  SampleStats stats;
  RunInfo info;
};

}  // namespace bayesgpu
