#include "csrc/io/csv_records.h"

#include <algorithm>

#include "csrc/io/limits.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00A0";

std::string_view trimmed(std::string_view cell) {
  for (size_t before = 0; before != cell.size();) {
    before = cell.size();
    if (cell.starts_with(' ')) cell.remove_prefix(1);
    if (cell.ends_with(' ')) cell.remove_suffix(1);
    if (cell.starts_with(kNoBreakSpace)) cell.remove_prefix(kNoBreakSpace.size());
    if (cell.ends_with(kNoBreakSpace)) cell.remove_suffix(kNoBreakSpace.size());
  }
  return cell;
}

}  // namespace

CsvRecords::CsvRecords(TextFile& file, char delimiter, int64_t first_line)
    : file_(file), first_line_(first_line) {
  // Strict, because the lenient mode lets one lost quote swallow the rows after it.
  csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, size_t{1} << 14);
}

bool CsvRecords::next() {
  while (next_row_ < rows_.size() || !finished_) {
    if (next_row_ == rows_.size()) {
      parse_block();
      continue;
    }
    const Row& row = rows_[next_row_++];
    line_ = row.line;
    cells_.clear();
    for (; next_cell_ < row.cells_end; ++next_cell_) {
      const size_t begin = ends_[next_cell_];
      cells_.push_back(trimmed({text_.data() + begin, ends_[next_cell_ + 1] - begin}));
    }
    // A lone empty cell was written as "", which is how a one-column table holds a missing value.
    if (cells_.size() == 1 || !std::ranges::all_of(cells_, &std::string_view::empty)) return true;
  }
  return false;
}

void CsvRecords::check_well_formed() const {
  if (!problem_.empty()) fail("the row at line ", open_row_line_, " ", problem_);
}

void CsvRecords::end_cell(void* text, size_t size, void* records) {
  auto& self = *static_cast<CsvRecords*>(records);
  const std::string_view cell(static_cast<const char*>(text), size);
  self.open_row_breaks_ += std::ranges::count(cell, '\n');
  self.text_ += cell;
  self.ends_.push_back(self.text_.size());
  self.after_carriage_return_ = false;
}

void CsvRecords::end_row(int terminator, void* records) {
  auto& self = *static_cast<CsvRecords*>(records);
  const bool ends_crlf = terminator == '\n' && self.after_carriage_return_;
  self.after_carriage_return_ = terminator == '\r';
  if (ends_crlf) return;
  self.rows_.push_back({self.ends_.size() - 1, self.open_row_line_});
  self.open_row_line_ += 1 + self.open_row_breaks_;
  self.open_row_breaks_ = 0;
}

std::string_view CsvRecords::skip_to_first_line(std::string_view block) {
  for (; open_row_line_ < first_line_ && !block.empty(); block.remove_prefix(1)) {
    if (block[0] == '\r' || block[0] == '\n') {
      end_row(block[0], this);
    } else {
      after_carriage_return_ = false;
    }
  }
  return block;
}

void CsvRecords::parse_block() {
  // Only the cells of the open row remain.
  const size_t used_bytes = ends_[next_cell_];
  text_.erase(0, used_bytes);
  ends_.erase(ends_.begin(), ends_.begin() + next_cell_);
  for (size_t& end : ends_) end -= used_bytes;
  rows_.clear();
  next_row_ = next_cell_ = 0;

  std::string_view block = file_.next();
  finished_ = block.empty();
  block = skip_to_first_line(block);
  const bool parsed = finished_ ? csv_fini(&parser_, end_cell, end_row, this) == 0
                                : csv_parse(&parser_, block.data(), block.size(), end_cell, end_row,
                                            this) == block.size();

  const size_t open_cells = ends_.size() - (rows_.empty() ? 0 : rows_.back().cells_end);
  if (!parsed) {
    problem_ =
        "has a stray or unclosed quote. Put a cell that contains quotes between quotes and double "
        "them, or set `header_line` if that line is a title.";
  } else if (csv_get_buffer_size(&parser_) > kMaxCellBytes) {
    problem_ = "has a cell over the limit of " + std::to_string(kMaxCellBytes) +
               " bytes. Look for an unclosed quote.";
  } else if (open_cells > kMaxColumns + 1) {
    problem_ = "is over the limit of " + std::to_string(kMaxColumns) + " columns.";
  }
  finished_ = finished_ || !problem_.empty();
}

}  // namespace bayesgpu::io
