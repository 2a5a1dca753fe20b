#pragma once
#include <string>
#include <vector>

#include "csrc/report/selection.h"

// The parts of a report that are words and numbers, as HTML.

namespace bayesgpu::html {

/// The verdict, then `doubts` about the model, the notices and the chief figures.
std::string verdict(const plots::Selection& selection, const std::vector<std::string>& doubts);

std::string summary_table(const plots::Selection& selection);

/// How the fit was made, and the model's source if the fit holds it.
std::string run_details(const plots::Selection& selection);

}  // namespace bayesgpu::html
