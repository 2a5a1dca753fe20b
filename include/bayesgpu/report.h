#pragma once
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

struct ReportOptions {
  /// Default: the name of the model's file.
  std::optional<std::string> title;
  /// What to list and plot, as in plots.h. The verdict still covers every parameter.
  std::vector<std::string> variables;
  /// The predictive checks, LOO and the graph run the model, which in a loaded fit is code from the
  /// store.
  bool run_model = true;
  /// Default: the fit's. A loaded fit of a C++ model has none.
  Model model;
  /// Whether an earlier report may be replaced. Nothing else ever is.
  bool force = false;
};

/// Writes the verdict, the summary and all plots as one HTML file that needs no script or network.
///
/// A section that cannot be made says why, and the result lists those reasons. The file appears
/// whole or not at all. Throws as `Fit::save` does, and for an unknown variable.
std::vector<std::string> report(const Fit& fit, const std::filesystem::path& file,
                                const ReportOptions& options = {});

}  // namespace bayesgpu
