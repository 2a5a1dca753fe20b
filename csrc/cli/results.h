#pragma once
#include <bayesgpu/fit.h>

#include <string>
#include <vector>

#include "csrc/cli/inputs.h"

namespace bayesgpu::cli {

/// How a command prints a fit.
struct SummaryOutput {
  bool json = false;
  /// As given: each is a name, or several with commas between.
  std::vector<std::string> variables;
  std::optional<int64_t> max_rows;

  /// The names that `variables` asks for. Throws std::invalid_argument for one that is neither
  /// `known` nor "lp".
  std::vector<std::string> choose(const std::vector<Variable>& known) const;

  /// Results go to standard output, and notices to standard error.
  Status print(const Fit& fit) const;
  /// Prints the result of `fit`, its seed and its time, even if it then could not be saved.
  Status print_fit(const ModelInput& model, const DataInput& data,
                   const std::function<Fit(const Model&, const Data&)>& fit) const;
  /// Prints the result of `simulate` and its seed, even if it then could not be saved.
  Status print_simulation(const std::function<Fit()>& simulate) const;
};

/// --json, --variables and --max-rows.
const SummaryOutput& add_summary_output(Flags& flags);

}  // namespace bayesgpu::cli
