#include "csrc/io/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kTypographicMinus = "\u2212";

bool contains(std::string_view text, char c) { return std::ranges::find(text, c) != text.end(); }

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// "1.234" and "12,000", but not "0.123" or "1234.567".
bool could_be_thousands(std::string_view number) {
  number.remove_prefix(std::min(number.find_first_of(kDigits), number.size()));
  const size_t mark = number.find_first_not_of(kDigits);
  return mark <= 3 && number[0] != '0' && number.size() == mark + 4 &&
         number.find_last_not_of(kDigits) == mark;
}

}  // namespace

std::string Sighting::describe() const {
  const std::string place =
      line > 0 ? "line " + std::to_string(line) + " (row " + std::to_string(index + 1) + ")"
               : "entry " + std::to_string(index);
  return in_quotes(text) + " at " + place + " of column " + in_quotes(column);
}

std::optional<double> parse_number(std::string_view text, char decimal) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const bool typographic = text.starts_with(kTypographicMinus);
  if (decimal == '.' && !typographic) return parse_plain(text);
  if (decimal != '.' && contains(text, '.')) return std::nullopt;
  std::string plain(text);
  if (typographic) plain.replace(0, kTypographicMinus.size(), 1, '-');
  std::ranges::replace(plain, decimal, '.');
  return parse_plain(plain);
}

std::optional<double> parse_number(std::string_view text) {
  const auto value = parse_number(text, '.');
  return value ? value : parse_number(text, ',');
}

bool resembles_number(std::string_view text) {
  constexpr auto kDressing = std::to_array<std::string_view>(
      {"%", "$", "\u20AC", "\u00A3", "\u00A5", "(", ")", "'", "\u2019", " ", "\u00A0", "\u202F"});
  std::string bare(text);
  for (const auto part : kDressing) erase_all(bare, part);
  // Every mark but the last sets off thousands, which tells 1.234.567 from the date 1.12.2024.
  for (size_t mark = 0; (mark = bare.find_first_of(".,")) != bare.find_last_of(".,");) {
    if (bare.find_first_not_of(kDigits, mark + 1) != mark + 4) return false;
    bare.erase(mark, 1);
  }
  return parse_number(bare).has_value();
}

bool DecimalEvidence::is_news(std::string_view number) const {
  const auto teaches = [&](const Mark& mark, char c) {
    return !mark.settled && contains(number, c) && (!mark.first || !could_be_thousands(number));
  };
  return teaches(point_, '.') || teaches(comma_, ',');
}

void DecimalEvidence::add(const Sighting& number) {
  Mark& mark = contains(number.text, ',') ? comma_ : point_;
  if (!mark.first) mark.first = number;
  mark.settled = !could_be_thousands(number.text);
}

void DecimalEvidence::check(char delimiter) const {
  if (point_.first && comma_.first) {
    fail(point_.first->describe(), " has a point, but ", comma_.first->describe(),
         " has a comma. Save the file with one decimal mark and no thousands separators, or name ",
         "a column that is not numbers in `categorical`.");
  }
  // Where commas or tabs divide the cells, a point has only ever one meaning.
  const bool comma = comma_.first.has_value();
  const Mark& mark = comma ? comma_ : point_;
  if (mark.first && !mark.settled && (comma || delimiter == ';')) {
    fail(mark.first->describe(), " could have decimals or a thousands separator. For decimals set ",
         "`decimal` to '", comma ? ',' : '.', "'; otherwise save the file without separators.");
  }
}

std::string shortest_text(double value) {
  std::array<char, 32> text{};
  // Left to choose, to_chars writes 100000 as 1e+05.
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e17;
  const auto format = whole ? std::chars_format::fixed : std::chars_format::general;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format).ptr};
}

}  // namespace bayesgpu::io
