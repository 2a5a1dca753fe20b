#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "csrc/io/csv_layout.h"
#include "csrc/io/csv_records.h"
#include "csrc/io/limits.h"
#include "csrc/io/readers.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

using Cells = std::span<const std::string_view>;

/// Sends each cell of a row to the column that the header puts above it.
class Table {
 public:
  Table(Cells header, const CsvLayout& layout, const ReadOptions& options)
      : layout_(layout), state_{options} {
    while (!header.empty() && header.back().empty()) header = header.first(header.size() - 1);
    if (header.size() > kMaxColumns) fail("it is over the limit of ", kMaxColumns, " columns.");
    if (layout.header_is_short) columns_.emplace_back();
    std::set<std::string_view> names;
    for (const std::string_view name : header) {
      auto& column = columns_.emplace_back();
      if (name.empty()) continue;
      if (!names.insert(name).second) {
        fail("the header at line ", layout.header_line, " has ", in_quotes(name), " twice. Give ",
             "every column its own name.");
      }
      column.emplace(std::string(name), state_);
    }
  }

  void add_row(Cells cells, int64_t line) {
    if (cells.size() < columns_.size()) reject_width(cells, line);
    if (layout_.header_is_short) check_row_name(cells[0], line);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (auto* column = named_column(i)) {
        column->add_text(cells[i], line);
      } else if (i > 0 && !cells[i].empty()) {  // An unnamed first column holds the row names.
        fail(in_quotes(cells[i]), " in cell ", i + 1, " of line ", line,
             " has no name above it in ", "the header at line ", layout_.header_line,
             ". Name that column, or put quotes ", "around a cell that contains ",
             in_quotes({&layout_.delimiter, 1}), ".");
      }
    }
    ++rows_;
  }

  std::vector<Column> finish() && {
    if (rows_ == 0) {
      fail("it has no rows below the header at line ", layout_.header_line,
           ". Check that it is a CSV table and was saved whole.");
    }
    std::vector<Column> columns;
    for (auto& column : columns_) {
      if (column) columns.push_back(std::move(*column).finish({rows_}));
    }
    state_.decimals.check(layout_.delimiter);
    return columns;
  }

 private:
  ColumnBuilder* named_column(size_t index) {
    if (index >= columns_.size()) return nullptr;
    auto& column = columns_[index];
    return column ? &*column : nullptr;
  }

  [[noreturn]] void reject_width(Cells cells, int64_t line) const {
    fail("line ", line, ", which starts with ", in_quotes(cells[0]), ", has ", cells.size(),
         " of the ", columns_.size(), " cells that the header at line ", layout_.header_line,
         " calls for. Complete or remove that line, or set `header_line` or `delimiter`.");
  }

  /// R's row names differ, so a repeat shows that the header is short for some other reason.
  void check_row_name(std::string_view name, int64_t line) {
    if (row_names_.emplace(name).second) return;
    fail("the rows have one cell more than the header at line ", layout_.header_line, ", but the ",
         "first is no row name: line ", line, " repeats ", in_quotes(name), ". Name every column.");
  }

  CsvLayout layout_;
  FileState state_;
  std::vector<std::optional<ColumnBuilder>> columns_;
  std::unordered_set<std::string> row_names_;
  int64_t rows_ = 0;
};

}  // namespace

std::vector<Column> read_csv(TextFile& file, const ReadOptions& options) {
  const CsvLayout layout = find_layout(file, options);
  file.rewind_for_good();
  CsvRecords records(file, layout.delimiter, layout.header_line);
  if (!records.next()) {
    records.check_well_formed();
    fail("it is empty", options.header_line ? " from `header_line` on" : "",
         ". Give a header and rows.");
  }
  Table table(records.cells(), layout, options);
  while (records.next()) table.add_row(records.cells(), records.line());
  records.check_well_formed();
  return std::move(table).finish();
}

}  // namespace bayesgpu::io
