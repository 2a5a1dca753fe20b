#pragma once
#include <csv.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "csrc/io/text_file.h"

namespace bayesgpu::io {

/// The rows of a CSV file as libcsv splits them, with cells trimmed and blank rows left out.
class CsvRecords {
 public:
  /// Starts at `first_line`; the lines above it need not be CSV.
  CsvRecords(TextFile& file, char delimiter, int64_t first_line);
  ~CsvRecords() { csv_free(&parser_); }
  CsvRecords(const CsvRecords&) = delete;
  CsvRecords& operator=(const CsvRecords&) = delete;

  /// Moves to the next row. False at the end, or at a malformed row.
  bool next();
  /// Throws if `next` stopped at a malformed row.
  void check_well_formed() const;

  /// Valid until `next`.
  std::span<const std::string_view> cells() const { return cells_; }
  int64_t line() const { return line_; }

 private:
  struct Row {
    size_t cells_end;
    int64_t line;
  };

  static void end_cell(void* text, size_t size, void* records);
  static void end_row(int terminator, void* records);
  std::string_view skip_to_first_line(std::string_view block);
  void parse_block();

  TextFile& file_;
  csv_parser parser_{};
  int64_t first_line_;
  bool finished_ = false;
  std::string problem_;

  // What libcsv has reported and `next` has not passed on: cell i is text_[ends_[i], ends_[i + 1]).
  std::string text_;
  std::vector<size_t> ends_ = {0};
  std::vector<Row> rows_;
  size_t next_row_ = 0;
  size_t next_cell_ = 0;

  int64_t open_row_line_ = 1;
  int64_t open_row_breaks_ = 0;  ///< Line breaks within the open row's quoted cells.
  bool after_carriage_return_ = false;

  std::vector<std::string_view> cells_;
  int64_t line_ = 0;
};

}  // namespace bayesgpu::io
