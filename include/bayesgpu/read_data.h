#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/read_options.h>

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace bayesgpu {

/// Reads a CSV table, or a JSON object of numbers and rectangular arrays.
///
/// Numbers become float64, with NaN where one is missing. Text becomes int64 codes of its levels,
/// or float64 codes if some are missing. Throws std::invalid_argument, naming the line, the value
/// and the remedy, for a file that is malformed or could be read in two ways.
Data read_data(const std::filesystem::path& path, const ReadOptions& options = {});

/// Merges several files. A name that two of them have is an error.
Data read_data(const std::vector<std::filesystem::path>& paths, const ReadOptions& options = {});

/// Keeps `{"a.csv", "b.json"}` from being taken for the two ends of one path.
inline Data read_data(std::initializer_list<std::filesystem::path> paths,
                      const ReadOptions& options = {}) {
  return read_data(std::vector(paths), options);
}

/// Reads the text of a JSON data file.
Data parse_json_data(std::string_view text);

}  // namespace bayesgpu
