#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu::cli {

/// A message of the library's with the options that it names spelled as flags: "option max_depth"
/// and "`max_depth`" become "--max-depth", and "draws=500" becomes "--draws 500". Quoted text, and
/// lines after the first, are the user's and stay as they are.
std::string with_flags(std::string_view message);

// Both write to standard error.
void print_error(std::string_view message);
void print_notices(const std::vector<std::string>& notices);

}  // namespace bayesgpu::cli
