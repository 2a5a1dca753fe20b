#pragma once
#include <bayesgpu/summary.h>

#include <string>
#include <vector>

// The parts of a printed summary, for any layout.

namespace bayesgpu {

std::vector<std::string> table_headings(const Summary& summary);
std::vector<std::string> table_row(const Summary& summary, const EntrySummary& entry);

/// Which entries to show: the worst by each diagnostic, then the first few of every variable.
std::vector<bool> choose_rows(const Summary& summary, int64_t max_rows);

/// The R-hat that the verdict uses.
double shown_rhat(const Summary& summary, const EntrySummary& entry);

}  // namespace bayesgpu
