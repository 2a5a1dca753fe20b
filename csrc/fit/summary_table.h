#pragma once
#include <bayesgpu/summary.h>

#include <optional>
#include <string>
#include <vector>

// The parts of a printed summary, for any layout.

namespace bayesgpu {

/// Whether the entries are estimates with standard errors, and not statistics of draws.
inline bool is_optimum(const Summary& summary) { return summary.method == "optimize"; }

/// The verdict in words.
struct Headline {
  std::string lead;
  /// Starts in lower case, and has no full stop.
  std::string text;
};
/// None for draws that nothing judges.
std::optional<Headline> headline_of(const Summary& summary);

std::vector<std::string> table_headings(const Summary& summary);
std::vector<std::string> table_row(const Summary& summary, const EntrySummary& entry);

/// Which entries to show: the worst by each diagnostic, then the first few of every variable.
std::vector<bool> choose_rows(const Summary& summary, int64_t max_rows);

/// The R-hat that the verdict uses.
double shown_rhat(const Summary& summary, const EntrySummary& entry);

}  // namespace bayesgpu
