#include "csrc/fit/text_table.h"

#include <algorithm>
#include <span>

#include "csrc/io/text.h"

namespace bayesgpu {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kColumnGap = 2;

using io::CodeRange;
/// Combining marks, joiners and variation selectors.
constexpr CodeRange kZeroWidth[] = {{0x300, 0x36F},   {0x1AB0, 0x1AFF}, {0x1DC0, 0x1DFF},
                                    {0x200B, 0x200F}, {0x20D0, 0x20FF}, {0xFE00, 0xFE0F}};
/// East Asian scripts and emoji.
constexpr CodeRange kDoubleWidth[] = {{0x1100, 0x115F},   {0x2E80, 0xA4CF},  {0xAC00, 0xD7A3},
                                      {0xF900, 0xFAFF},   {0xFF00, 0xFF60},  {0xFFE0, 0xFFE6},
                                      {0x1F300, 0x1FAFF}, {0x20000, 0x3FFFD}};

/// Columns on a terminal. `wcswidth` would depend on the process's locale.
size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const char32_t code = io::take_character(text);
    width += io::is_among(code, kZeroWidth) ? 0 : io::is_among(code, kDoubleWidth) ? 2 : 1;
  }
  return width;
}

size_t whole_part(std::string_view number) { return std::min(number.find('.'), number.size()); }

}  // namespace

std::string align_table(const std::vector<std::vector<std::string>>& rows) {
  const std::vector<std::string>& headings = rows.front();
  size_t name_width = 0;
  std::vector<size_t> fractions(headings.size(), 0);
  std::vector<size_t> wholes(headings.size(), 0);
  for (const auto& row : std::span(rows).subspan(1)) {
    name_width = std::max(name_width, display_width(row.front()));
    for (size_t column = 1; column < row.size(); ++column) {
      wholes[column] = std::max(wholes[column], whole_part(row[column]));
      fractions[column] = std::max(fractions[column], row[column].size() - whole_part(row[column]));
    }
  }

  std::string text;
  for (const auto& row : rows) {
    std::string line = row.front();
    // A label comes from the data, and may hold a line break.
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, ' ');
    line.append(name_width - std::min(name_width, display_width(line)), ' ');
    for (size_t column = 1; column < row.size(); ++column) {
      const std::string& cell = row[column];
      const size_t width = std::max(wholes[column] + fractions[column], headings[column].size());
      const size_t after =
          &row == &headings ? 0 : fractions[column] - (cell.size() - whole_part(cell));
      line.append(kColumnGap + width - cell.size() - after, ' ').append(cell).append(after, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string wrap(std::string_view prefix, std::string_view text) {
  std::string lines(prefix);
  size_t width = prefix.size();
  for (size_t begin = 0; begin < text.size();) {
    const std::string_view word = text.substr(begin, text.find(' ', begin) - begin);
    if (begin > 0 && width + 1 + display_width(word) > kLineWidth) {
      lines.append("\n").append(prefix.size(), ' ');
      width = prefix.size();
    } else if (begin > 0) {
      lines += ' ';
      ++width;
    }
    lines += word;
    width += display_width(word);
    begin += word.size() + 1;
  }
  return lines + '\n';
}

}  // namespace bayesgpu
