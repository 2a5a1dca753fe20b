#include "csrc/io/csv_layout.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "csrc/io/csv_records.h"
#include "csrc/io/numbers.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

constexpr size_t kSampleRows = 200;
/// Commas come last and so lose ties, since they also occur in numbers and names.
constexpr std::string_view kDelimiters = "\t;|,";

struct RowShape {
  int64_t line = 0;
  size_t cells = 0;
  size_t reach = 0;  ///< The cells up to the last that is not empty.
  size_t filled = 0;
  size_t numbers = 0;
  bool is_comment = false;
};

/// The first rows under one delimiter.
struct Sample {
  char delimiter = ',';
  std::vector<RowShape> rows;
  size_t width = 0;  ///< The commonest number of cells.
  size_t rows_of_width = 0;

  size_t score() const { return width > 1 ? rows_of_width : 0; }
};

RowShape shape_of(const CsvRecords& records) {
  RowShape row{.line = records.line(), .is_comment = records.cells()[0].starts_with('#')};
  for (const std::string_view cell : records.cells()) {
    ++row.cells;
    if (cell.empty()) continue;
    row.reach = row.cells;
    ++row.filled;
    row.numbers += parse_number(cell) ? 1 : 0;
  }
  return row;
}

Sample take_sample(TextFile& file, char delimiter, const ReadOptions& options) {
  file.rewind();
  CsvRecords records(file, delimiter, options.header_line.value_or(1));
  Sample sample{.delimiter = delimiter};
  std::map<size_t, size_t> rows_by_width;
  while (sample.rows.size() < kSampleRows && records.next()) {
    const RowShape& row = sample.rows.emplace_back(shape_of(records));
    if (++rows_by_width[row.cells] >= sample.rows_of_width) {
      sample.width = row.cells;
      sample.rows_of_width = rows_by_width[row.cells];
    }
  }
  return sample;
}

Sample best_sample(TextFile& file, const ReadOptions& options) {
  if (options.delimiter) return take_sample(file, *options.delimiter, options);
  std::vector<Sample> samples;
  for (const char delimiter : kDelimiters) samples.push_back(take_sample(file, delimiter, options));
  const auto best = std::ranges::max_element(samples, {}, &Sample::score);
  return best->score() > 0 ? *best : samples.back();
}

/// The columns that hold anything. Spreadsheets pad rows with empty cells.
size_t table_reach(const Sample& sample) {
  size_t reach = 0;
  for (const RowShape& row : sample.rows) {
    if (row.cells == sample.width) reach = std::max(reach, row.reach);
  }
  return reach;
}

/// Whether the row is a header that lacks only the cell above the row names.
bool is_short_header(const Sample& sample, size_t index) {
  const RowShape& row = sample.rows[index];
  if (index + 1 == sample.rows.size() || row.cells + 1 != sample.width || row.filled != row.reach ||
      sample.rows[index + 1].cells != sample.width || row.reach + 1 != table_reach(sample)) {
    return false;
  }
  // Otherwise it is a title, and the next row, having no numbers, is the header.
  const bool all_text = std::ranges::none_of(sample.rows, std::identity(), &RowShape::numbers);
  return sample.rows[index + 1].numbers > 0 || (all_text && row.reach > 1);
}

size_t find_header(const Sample& sample) {
  const size_t reach = table_reach(sample);
  for (size_t index = 0; index < sample.rows.size(); ++index) {
    const RowShape& row = sample.rows[index];
    if (row.is_comment && row.cells != sample.width) continue;
    const bool mostly_filled = row.filled > 2 && 2 * row.filled > reach;
    if (row.reach >= reach || mostly_filled || is_short_header(sample, index)) return index;
  }
  return 0;
}

}  // namespace

CsvLayout find_layout(TextFile& file, const ReadOptions& options) {
  const Sample sample = best_sample(file, options);
  if (sample.rows.empty()) return {sample.delimiter, options.header_line.value_or(1)};

  const size_t index = options.header_line ? 0 : find_header(sample);
  const RowShape& header = sample.rows[index];
  // Under a title, even one number suggests that the real header was passed over.
  if (!options.header_line && header.numbers > 0 &&
      (index > 0 || header.numbers == header.filled)) {
    fail("line ", header.line, " should name the columns, but it holds numbers. Give every column ",
         "a name in a header, or set `header_line` to the header's line.");
  }
  const bool is_short = is_short_header(sample, index);
  if (is_short && header.reach == 1 && sample.delimiter == ',' && !options.delimiter) {
    fail("line ", header.line, " has one name, but the rows below have a comma. Set `delimiter` ",
         "to ';' if those are decimal commas, or to ',' if each row starts with its name.");
  }
  return {sample.delimiter, header.line, is_short};
}

}  // namespace bayesgpu::io
