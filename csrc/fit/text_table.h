#pragma once
#include <string>
#include <string_view>
#include <vector>

// Laying out UTF-8 text for a terminal.

namespace bayesgpu {

/// Lines whose first cells are flush left and whose other cells line up on their decimal points.
/// The first row holds the headings, and no row is longer.
std::string align_table(const std::vector<std::vector<std::string>>& rows);

/// `text` broken at spaces into lines, the first starting with `prefix` and the rest indented.
std::string wrap(std::string_view prefix, std::string_view text);

}  // namespace bayesgpu
