#include "csrc/compiler/condense/table.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "csrc/compiler/condense/moments.h"

namespace bayesgpu::compiler {
namespace {

uint64_t bits(double value) { return std::bit_cast<uint64_t>(value); }

// The columns whose spread within the group counts.
std::vector<size_t> spread_columns(const std::vector<Column>& columns, const Group& group) {
  std::vector<size_t> spread;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].role == Role::kQuadratic && !is_constant(columns[i], group)) spread.push_back(i);
  }
  return spread;
}

// Taken about the first row, so that equal values give exactly themselves.
std::vector<double> means_of(const std::vector<Column>& columns, const Group& group) {
  std::vector<long double> sums(columns.size());
  for (const int32_t row : group) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].role != Role::kKey) sums[i] += columns[i][row] - columns[i][group.front()];
    }
  }
  std::vector<double> means(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    means[i] = columns[i][group.front()];
    if (sums[i] != 0) means[i] = static_cast<double>(means[i] + sums[i] / std::ssize(group));
  }
  return means;
}

void append_condensed(const std::vector<Column>& columns, const Group& group,
                      WeightedRows& result) {
  const std::vector<size_t> spread = spread_columns(columns, group);
  const size_t count = spread.size() + 1;
  if (group.size() <= count) {
    for (const int32_t row : group) {
      result.weights.push_back(1);
      for (const Column& column : columns) result.values.push_back(column[row]);
    }
    return;
  }
  const std::vector<double> means = means_of(columns, group);
  std::vector<double> deviations;
  deviations.reserve(group.size() * spread.size());
  for (const int32_t row : group) {
    for (const size_t i : spread) deviations.push_back(columns[i][row] - means[i]);
  }
  deviations = fewest_rows_like(deviations, std::ssize(spread));
  auto deviation = deviations.begin();
  for (size_t row = 0; row < count; ++row) {
    result.weights.push_back(static_cast<double>(group.size()) / static_cast<double>(count));
    const auto values = result.values.insert(result.values.end(), means.begin(), means.end());
    for (const size_t i : spread) values[static_cast<int64_t>(i)] += *deviation++;
  }
}

}  // namespace

std::vector<Group> group_by_keys(const std::vector<Column>& columns, int64_t rows, int64_t most) {
  std::vector<Column> keys;
  std::ranges::copy_if(columns, std::back_inserter(keys),
                       [](const Column& column) { return column.role == Role::kKey; });
  const auto hash = [&](int32_t row) {
    uint64_t mixed = 0;
    for (const Column& key : keys)
      mixed = std::rotl((mixed + bits(key[row])) * 0xFF51AFD7ED558CCD, 29);
    return mixed;
  };
  const auto same = [&](int32_t a, int32_t b) {
    return std::ranges::all_of(keys,
                               [&](const Column& key) { return bits(key[a]) == bits(key[b]); });
  };
  std::unordered_map<int32_t, int32_t, decltype(hash), decltype(same)> numbers(most, hash, same);
  std::vector<int32_t> number_of_row(rows);
  for (int32_t row = 0; row < rows; ++row) {
    number_of_row[row] = numbers.try_emplace(row, numbers.size()).first->second;
    if (std::ssize(numbers) > most) return {};
  }
  std::vector<Group> groups(numbers.size());
  for (int32_t row = 0; row < rows; ++row) groups[number_of_row[row]].push_back(row);
  return groups;
}

bool is_constant(const Column& column, const Group& group) {
  return std::ranges::all_of(
      group, [&](int32_t row) { return bits(column[row]) == bits(column[group.front()]); });
}

std::optional<WeightedRows> condense_table(const std::vector<Column>& columns, int64_t rows,
                                           int64_t most) {
  const std::vector<Group> groups = group_by_keys(columns, rows, most);
  int64_t count = 0;
  for (const Group& group : groups) {
    count += std::min(std::ssize(group), std::ssize(spread_columns(columns, group)) + 1);
  }
  if (groups.empty() || count > most) return std::nullopt;
  WeightedRows result;
  for (const Group& group : groups) append_condensed(columns, group, result);
  return result;
}

}  // namespace bayesgpu::compiler
