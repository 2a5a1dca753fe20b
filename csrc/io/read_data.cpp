#include <ATen/ops/from_blob.h>
#include <bayesgpu/read_data.h>

#include <map>
#include <utility>

#include "csrc/io/readers.h"
#include "csrc/io/text.h"

namespace bayesgpu {
namespace {

void check(const ReadOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    io::fail("`decimal` is ", io::in_quotes({&*options.decimal, 1}), ". Give '.' or ','.");
  }
  if (options.delimiter == '"' || options.delimiter == '\n' || options.delimiter == '\r') {
    io::fail("`delimiter` is a quote or a line break. Give the character between the cells.");
  }
  if (options.header_line && *options.header_line < 1) {
    io::fail("`header_line` is ", *options.header_line, ". Lines count from 1.");
  }
}

/// By content too, because a pipe has no extension.
bool is_json(const std::filesystem::path& path, io::TextFile& file) {
  const std::string_view start = file.next();
  const size_t first = start.find_first_not_of(" \t\r\n");
  return path.extension() == ".json" || (first != std::string_view::npos && start[first] == '{');
}

std::vector<io::Column> read_file(const std::filesystem::path& path, const ReadOptions& options) {
  try {
    io::TextFile file(path, options.encoding);
    return is_json(path, file) ? io::read_json(file, options) : io::read_csv(file, options);
  } catch (const std::invalid_argument& error) {
    io::fail("Cannot read ", path, ": ", error.what());
  }
}

/// By value, so that each column is freed as soon as it is copied.
void add(io::Column column, Data& data) {
  data.set(column.name, at::from_blob(column.values.data(), column.shape, at::kDouble),
           std::move(column.labels));
}

}  // namespace

Data parse_json_data(std::string_view text) try {
  io::TextFile file(text);
  Data data;
  for (auto& column : io::read_json(file, {})) add(std::move(column), data);
  return data;
} catch (const std::invalid_argument& error) {
  io::fail("Cannot read ", io::in_quotes(text), ": ", error.what());
}

Data read_data(const std::filesystem::path& path, const ReadOptions& options) {
  return read_data(std::vector{path}, options);
}

Data read_data(const std::vector<std::filesystem::path>& paths, const ReadOptions& options) {
  check(options);
  Data data;
  std::map<std::string, const std::filesystem::path*> origins;
  for (const auto& path : paths) {
    for (auto& column : read_file(path, options)) {
      const auto [origin, is_new] = origins.emplace(column.name, &path);
      if (!is_new) {
        io::fail("Both ", *origin->second, " and ", path, " have ", io::in_quotes(column.name),
                 ". Rename or remove one.");
      }
      add(std::move(column), data);
    }
  }
  for (const auto& declared : options.categorical) {
    if (!data.contains(declared.first)) {
      io::fail("`categorical` names ", io::in_quotes(declared.first), ", but the data have only ",
               io::listed(data.names()), ".");
    }
  }
  return data;
}

}  // namespace bayesgpu
