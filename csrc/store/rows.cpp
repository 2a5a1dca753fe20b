#include "csrc/store/rows.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <sstream>
#include <utility>

#include "csrc/support/parallel.h"

namespace bayesgpu::store {
namespace {

/// A block of all quantities as `[chain, draw, column]`, on the CPU.
at::Tensor read_block(const DrawGroup& group, const DrawBlock& block, int64_t width) {
  at::Tensor table = at::empty({block.chains, block.draws, width}, at::kDouble);
  int64_t offset = 0;
  for (const Quantity& quantity : group.quantities) {
    std::vector<int64_t> shape = quantity.variable.shape;
    shape.insert(shape.begin(), {block.chains, block.draws});
    std::vector<int64_t> reversed(shape.size());
    std::iota(reversed.begin(), reversed.end(), 0);
    std::reverse(reversed.begin() + 2, reversed.end());
    const at::Tensor values = quantity.source(block).reshape(shape).permute(reversed);
    const int64_t size = quantity.variable.size();
    table.narrow(2, offset, size).view(values.sizes()).copy_(values);
    offset += size;
  }
  return table;
}

/// The 0-based indices of a variable's column.
std::vector<int64_t> indices_of(const Variable& variable, int64_t column) {
  std::vector<int64_t> indices;
  if (variable.imputed) {
    // Its place in the data, as in "17,2".
    std::istringstream place(variable.labels.at(0).at(column));
    for (std::string index; std::getline(place, index, ',');) indices.push_back(std::stoll(index));
    return indices;
  }
  for (const int64_t length : variable.shape) {
    indices.push_back(column % length);
    column /= length;
  }
  return indices;
}

}  // namespace

Renamed respell(std::vector<Quantity>& quantities, Spelling spelling,
                std::set<std::string> reserved) {
  std::vector<std::string> names;
  names.reserve(quantities.size());
  for (const Quantity& quantity : quantities) names.push_back(quantity.variable.name);
  Renamed spelled = spell_all(names, spelling, std::move(reserved));
  for (Quantity& quantity : quantities) quantity.variable.name = spelled.at(quantity.variable.name);
  std::erase_if(spelled, [](const auto& pair) { return pair.first == pair.second; });
  return spelled;
}

std::vector<std::string> column_names(const std::vector<Quantity>& quantities,
                                      std::string_view open, std::string_view between,
                                      std::string_view close) {
  std::vector<std::string> names;
  for (const Quantity& quantity : quantities) {
    for (int64_t entry = 0, size = quantity.variable.size(); entry < size; ++entry) {
      std::string& name = names.emplace_back(quantity.variable.name);
      std::string_view separator = open;
      for (const int64_t index : indices_of(quantity.variable, entry)) {
        name.append(std::exchange(separator, between)).append(std::to_string(index + 1));
      }
      if (!quantity.variable.shape.empty()) name += close;
    }
  }
  return names;
}

void append_number(double number, std::string_view infinity, std::string& text) {
  if (std::isnan(number)) {
    text += "NaN";
  } else if (std::isinf(number)) {
    text.append(number < 0 ? "-" : "").append(infinity);
  } else {
    char digits[32];
    const bool is_whole = std::fabs(number) < 1e15 && number == std::trunc(number);
    text.append(digits,
                is_whole
                    ? std::to_chars(digits, std::end(digits), number, std::chars_format::fixed).ptr
                    : std::to_chars(digits, std::end(digits), number).ptr);
  }
}

void write_rows(const DrawGroup& group, std::string_view infinity,
                const std::function<void(int64_t chain, std::string_view rows)>& write) {
  constexpr int64_t kNumbersPerTask = 1 << 16;
  int64_t width = 0;
  for (const Quantity& quantity : group.quantities) width += quantity.variable.size();
  const int64_t rows_per_task = 1 + kNumbersPerTask / width;
  std::vector<std::string> texts;
  for (const DrawBlock& block : blocks_of(group.chains, group.draws, width)) {
    const at::Tensor table = read_block(group, block, width);
    const auto* numbers = table.const_data_ptr<double>();
    const int64_t tasks_per_chain = (block.draws - 1) / rows_per_task + 1;
    texts.resize(block.chains * tasks_per_chain);
    parallel_for(std::ssize(texts), [&](int64_t task) {
      const int64_t chain = task / tasks_per_chain;
      const int64_t first = task % tasks_per_chain * rows_per_task;
      std::string text = std::move(texts[task]);
      text.clear();
      for (int64_t draw = first; draw < std::min(first + rows_per_task, block.draws); ++draw) {
        const double* row = numbers + (chain * block.draws + draw) * width;
        for (int64_t column = 0; column < width; ++column) {
          append_number(row[column], infinity, text);
          text += column + 1 < width ? ',' : '\n';
        }
      }
      texts[task] = std::move(text);
    });
    for (int64_t task = 0; task < std::ssize(texts); ++task) {
      write(block.first_chain + task / tasks_per_chain, texts[task]);
    }
  }
}

}  // namespace bayesgpu::store
