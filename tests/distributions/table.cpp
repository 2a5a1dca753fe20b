#include "tests/distributions/table.h"

#include <bayesgpu/tensor_functions.h>

#include <fstream>
#include <utility>

#include "csrc/distributions/catalogue.h"
#include "csrc/engine/engine.h"
#include "tests/compiler/compare.h"

namespace bayesgpu::test {
namespace {

using Tensors = std::vector<at::Tensor>;

Distribution build(const nlohmann::json& spec, Tensors::const_iterator& next) {
  Constructor::Arguments arguments(spec.size() - 1);
  for (size_t i = 1; i < spec.size(); ++i) {
    if (spec[i].is_array()) arguments[i - 1] = build(spec[i], next);
    if (spec[i].is_string()) arguments[i - 1] = Operand(*next++);
    if (spec[i].is_number()) arguments[i - 1] = Operand(spec[i].get<double>());
  }
  return catalogue().at(spec[0]).make(arguments);
}

}  // namespace

std::set<std::string>& covered() {
  static std::set<std::string> names;
  return names;
}

bool covers(const std::set<std::string>& names) {
  covered().insert(names.begin(), names.end());
  return true;
}

double number(const nlohmann::json& entry) {
  return entry.is_string() ? std::stod(entry.get<std::string>()) : entry.get<double>();
}

Group::Group(nlohmann::json spec_json, nlohmann::json rows_json)
    : spec(std::move(spec_json)), rows(std::move(rows_json)), varies(rows[0][0].size()) {
  for (const nlohmann::json& row : rows) {
    for (size_t i = 0; i < varies.size(); ++i) varies[i] = varies[i] || !row[1][i + 1].is_null();
  }
}

Distribution Group::at(const Tensors& point) const {
  auto next = point.begin() + 1;
  return build(spec, next);
}

Tensors Group::columns(at::Device device) const {
  Tensors result;
  for (size_t i = 0; i < varies.size(); ++i) {
    std::vector<double> column;
    for (const nlohmann::json& row : rows) column.push_back(number(row[0][i]));
    result.push_back(at::tensor(column).to(device));
  }
  return result;
}

const std::vector<Group>& scalar_table() {
  static const std::vector<Group> table = [] {
    std::vector<Group> groups;
    std::ifstream file("tests/distributions/scalar_table.json");
    for (const nlohmann::json& group : nlohmann::json::parse(file)) {
      groups.emplace_back(group["distribution"], group["rows"]);
    }
    return groups;
  }();
  return table;
}

// The position holds, for each group, a weight for each function and row, and then the columns. The
// slope in a weight is the function's value. Chain k gives weight to function k alone.
Tensors evaluate(const std::vector<Group>& groups, bool compiled, at::Device device) {
  constexpr int64_t kCount = kFunctions.size();
  std::vector<Tensors> columns;
  Tensors parts;
  std::vector<int64_t> sizes;
  for (const Group& group : groups) {
    // Repeated, since a few rows would be unrolled, and to a length of the group's own, which
    // gives it a function of its own. Both shorten the compilation.
    const int64_t rows = 40 + std::ssize(columns);
    const at::Tensor repeated = at::arange(rows) % static_cast<int64_t>(group.rows.size());
    columns.push_back(group.columns());
    for (at::Tensor& column : columns.back()) column = column.take(repeated);
    for (const at::Tensor& weights : at::eye(kCount, kWidth, at::kDouble).unbind()) {
      parts.push_back(weights.expand({rows, kWidth}));
    }
    for (const at::Tensor& column : columns.back()) {
      parts.push_back(column.unsqueeze(1).expand({rows, kWidth}));
    }
    sizes.resize(parts.size(), rows);
  }
  const at::Tensor positions = at::cat(parts);

  const auto total = [&](const at::Tensor& position) {
    const Tensors pieces = position.split_with_sizes(sizes);
    auto next = pieces.begin();
    at::Tensor sum = at::zeros({});
    for (size_t g = 0; g < groups.size(); ++g) {
      const auto weights = std::exchange(next, next + kCount);
      Tensors point = columns[g];
      for (size_t i = 0; i < point.size(); ++i, ++next) {
        if (groups[g].varies[i]) point[i] = *next;
      }
      const Distribution distribution = groups[g].at(point);
      sum = sum + (weights[0] * distribution.log_prob(point[0])).sum();
      if (groups[g].rows[0][2].is_null()) continue;
      sum = sum + (weights[1] * distribution.log_cdf(point[0])).sum() +
            (weights[2] * distribution.log_sf(point[0])).sum();
    }
    return sum;
  };
  const LogDensity density{total, positions.select(1, 0).clone(), /*writes_in_place=*/false};
  if (compiled) {
    EXPECT_EQ(lower(density, *make_cpu_target()).library_calls, std::set<std::string>());
  }
  const EngineSettings settings{.device = device, .width = kWidth};
  const auto engine =
      compiled ? make_compiled_engine(density, settings) : make_autograd_engine(density, settings);
  const at::Tensor there = positions.to(device);
  const at::Tensor gradients = at::zeros_like(there);
  engine->evaluate(there, there.new_zeros({kWidth}), gradients);

  const Tensors slopes = gradients.cpu().slice(1, 0, kCount).t().split_with_sizes(sizes, 1);
  auto next = slopes.begin();
  Tensors results;
  for (const Group& group : groups) {
    Tensors entries = {at::stack({next[0][0], next[1][1], next[2][2]})};
    next += kCount;
    for (size_t i = 0; i < group.varies.size(); ++i) entries.push_back(*next++);
    results.push_back(at::stack(entries, -1).slice(1, 0, group.rows.size()));
  }
  return results;
}

}  // namespace bayesgpu::test
