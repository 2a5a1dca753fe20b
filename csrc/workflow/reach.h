#pragma once
#include <optional>
#include <string>

#include "csrc/workflow/survey.h"

// A loop hides its statistics from Lineage, so they are found by moving a third of a column's rows
// and seeing how far that reaches. A lag reaches only its neighbours, and a recurrence reaches the
// far third through the middle one. A baseline reaches past the middle, and a mean both ways.

namespace bayesgpu::workflow {

struct Baseline {
  const Site* site = nullptr;
  int64_t row = 0;
};

/// A row of one of the survey's `loops` that is applied to the other rows of a `wanted` site,
/// unless the `fresh` values of that column give the same result.
std::optional<Baseline> find_baseline(const Experiment& experiment, const Survey& survey,
                                      const std::string& column, const at::Tensor& fresh,
                                      const Names& wanted);

}  // namespace bayesgpu::workflow
