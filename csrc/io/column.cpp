#include "csrc/io/column.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "csrc/io/limits.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// Sorts the levels by value if all are numbers, so that 10 follows 9, and otherwise bytewise.
void put_in_order(std::vector<std::string>& levels, const std::string& column) {
  const auto value = [](const std::string& level) {
    return parse_number(level).value_or(kMissing);
  };
  std::ranges::sort(levels);
  if (std::ranges::any_of(levels, [](double x) { return std::isnan(x); }, value)) return;
  std::ranges::stable_sort(levels, {}, value);
  const auto same = std::ranges::adjacent_find(levels, {}, value);
  if (same != levels.end()) {
    fail("column ", in_quotes(column), " has ", in_quotes(same[0]), " and ", in_quotes(same[1]),
         ", which could be one level or two. Spell them alike, or list both in `categorical`.");
  }
}

/// The text without what a typist varies: capitals, spacing and a full stop at the end.
std::string folded(std::string_view level) {
  std::string text = as_seen(level);
  std::erase(text, ' ');
  if (text.ends_with('.')) text.pop_back();
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// A level with a placeholder for each accented Latin letter, which Unicode can write as one
/// character or with a separate accent.
struct Unaccented {
  explicit Unaccented(std::string_view level) {
    constexpr CodeRange kAccented[] = {{0xC0, 0x24F}, {0x1E00, 0x1EFF}};
    constexpr CodeRange kAccents[] = {{0x300, 0x36F}};
    while (!level.empty()) {
      const char32_t code = take_character(level);
      if (is_among(code, kAccents) && !letters.empty()) {
        letters.back() = 0;
        has_separate_accent = true;
      } else {
        letters += is_among(code, kAccented) ? 0 : code;
      }
    }
  }

  std::u32string letters;
  bool has_separate_accent = false;
};

}  // namespace

ColumnBuilder::ColumnBuilder(std::string name, FileState& file)
    : column_{.name = std::move(name)}, file_(&file) {
  const auto declared = file.options.categorical.find(column_.name);
  if (declared == file.options.categorical.end()) return;
  declared_ = true;
  levels_given_ = !declared->second.empty();
  column_.labels = declared->second;
  for (const auto& label : column_.labels) codes_.emplace(label, codes_.size());
}

void ColumnBuilder::add_text(std::string_view cell, int64_t line) {
  const ReadOptions& options = file_->options;
  const bool is_level = levels_given_ && codes_.contains(std::string(cell));
  if (!is_level && std::ranges::find(options.missing, cell) != options.missing.end()) {
    return push(kMissing);
  }
  const auto value = options.decimal ? parse_number(cell, *options.decimal) : parse_number(cell);
  if (!is_level && value && std::isnan(*value)) return push(kMissing);
  if (declared_ || !value) return add_word(cell, line);

  if (numbers_.count++ == 0) numbers_.first = sighting(cell, line);
  if (!options.decimal && file_->decimals.is_news(cell)) file_->decimals.add(sighting(cell, line));
  push(*value);
}

void ColumnBuilder::add_number(double value) {
  if (std::isnan(value)) return push(value);
  if (declared_) return add_text(shortest_text(value));
  if (numbers_.count++ == 0) numbers_.first = sighting(shortest_text(value), 0);
  push(value);
}

Column ColumnBuilder::finish(std::vector<int64_t> shape) && {
  if (words_.count > 0 && !levels_given_) {
    if (!declared_) check_is_text();
    check_spellings();
    check_accents();
    if (!declared_) check_totals();
    sort_levels();
  }
  column_.shape = std::move(shape);
  return std::move(column_);
}

Sighting ColumnBuilder::sighting(std::string_view cell, int64_t line) const {
  return {column_.name, std::string(cell), line, column_.values.size()};
}

void ColumnBuilder::push(double value) {
  if (++file_->values > kMaxValues) fail("it is over the limit of ", kMaxValues, " values.");
  column_.values.push_back(value);
}

void ColumnBuilder::add_word(std::string_view cell, int64_t line) {
  if (words_.count++ == 0) words_.first = sighting(cell, line);
  const auto [entry, is_new] = codes_.try_emplace(std::string(cell), codes_.size());
  if (is_new && levels_given_) {
    fail(sighting(cell, line).describe(),
         " is not among the levels given for it: ", listed(column_.labels),
         ". Correct the cell, or add the level in `categorical`.");
  }
  if (is_new) {
    column_.labels.emplace_back(cell);
    arrivals_.push_back({line, column_.values.size()});
  }
  push(static_cast<double>(entry->second));
}

void ColumnBuilder::check_is_text() const {
  constexpr std::string_view kOrCategories =
      ", or name the column in `categorical` if it holds categories.";
  const Sighting& word = words_.first;
  if (std::ranges::all_of(column_.labels, resembles_number)) {
    fail(word.describe(), " is not a plain number. Save it without thousands separators, units ",
         "or brackets", file_->options.decimal ? " and with the mark given in `decimal`" : "",
         kOrCategories);
  }
  if (numbers_.count >= words_.count) {
    const bool may_be_header = word.line > 0 && word.index < numbers_.first.index;
    fail(word.describe(), " is not a number, unlike ", numbers_.count, " other cells there. ",
         "Correct it, list it in `missing`",
         may_be_header ? ", set `header_line` if that line is the header" : "", kOrCategories);
  }
  if (numbers_.count > 0) {
    fail(numbers_.first.describe(), " is a number, but ", word.describe(), " is not. Correct ",
         "the cells, list the words in `missing`", kOrCategories);
  }
}

Sighting ColumnBuilder::arrival(size_t code) const {
  return {column_.name, column_.labels[code], arrivals_[code].line, arrivals_[code].index};
}

void ColumnBuilder::check_spellings() const {
  std::unordered_map<std::string, size_t> codes_by_spelling;
  for (size_t code = 0; code < column_.labels.size(); ++code) {
    const std::string& label = column_.labels[code];
    const std::string seen = as_seen(label);
    if (std::ranges::count(file_->options.missing, seen) > 0) {
      fail(arrival(code).describe(), " looks like a missing value, ", in_quotes(seen),
           ". Correct it, or list it in `missing`.");
    }
    // Naming a column vouches only for the differences that its owner can see.
    const auto [other, is_new] = codes_by_spelling.emplace(declared_ ? seen : folded(seen), code);
    if (is_new) continue;
    const std::string& first = column_.labels[other->second];
    fail(arrival(code).describe(), " looks like another spelling of ", in_quotes(first),
         ". Spell them alike, or ", as_seen(first) == seen ? "list the levels" : "name the column",
         " in `categorical` if they differ.");
  }
}

void ColumnBuilder::check_accents() const {
  std::unordered_map<std::u32string, size_t> separately_accented;
  for (size_t code = 0; code < column_.labels.size(); ++code) {
    const Unaccented level(column_.labels[code]);
    if (level.has_separate_accent) separately_accented.emplace(level.letters, code);
  }
  if (separately_accented.empty()) return;
  for (const std::string& label : column_.labels) {
    const Unaccented level(label);
    const auto other = separately_accented.find(level.letters);
    if (level.has_separate_accent || other == separately_accented.end()) continue;
    fail(arrival(other->second).describe(), " looks like ", in_quotes(label),
         " with its accent as a character of its own. Spell them alike, or list the levels in "
         "`categorical` if they differ.");
  }
}

void ColumnBuilder::check_totals() const {
  constexpr auto kTotals = std::to_array<std::string_view>(
      {"total", "total:", "totals", "grandtotal", "sum", "average", "mean"});
  const Sighting last = arrival(column_.labels.size() - 1);
  if (last.line > 0 && last.index + 1 == column_.values.size() &&
      std::ranges::find(kTotals, folded(last.text)) != kTotals.end()) {
    fail(last.describe(), " looks like a row of totals. Remove that row, or name the column in ",
         "`categorical` if the row is data.");
  }
}

void ColumnBuilder::sort_levels() {
  put_in_order(column_.labels, column_.name);
  std::vector<double> sorted_code(codes_.size());
  for (size_t code = 0; code < sorted_code.size(); ++code) {
    sorted_code[codes_.at(column_.labels[code])] = static_cast<double>(code);
  }
  for (double& value : column_.values) {
    if (!std::isnan(value)) value = sorted_code[static_cast<size_t>(value)];
  }
}

}  // namespace bayesgpu::io
