#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

/// How to read a data file. What is left unset is taken from the file, where that is unambiguous.
struct ReadOptions {
  /// Columns to read as categories, each with its levels in order: `{{"size", {"small", "big"}}}`.
  /// An empty list sorts the levels, by value if all are numbers and otherwise bytewise.
  std::map<std::string, std::vector<std::string>> categorical;
  /// The cells that stand for a missing value.
  std::vector<std::string> missing = {"", "NA", "#N/A"};
  /// Any name that iconv knows, such as "UTF-16" or "windows-1252".
  std::string encoding = "UTF-8";
  /// Between the cells of a CSV file.
  std::optional<char> delimiter;
  /// '.' or ',', in a CSV file.
  std::optional<char> decimal;
  /// The line of a CSV file that names the columns, counted from 1.
  std::optional<int64_t> header_line;
};

}  // namespace bayesgpu
