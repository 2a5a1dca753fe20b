#pragma once
#include <bayesgpu/distribution.h>

#include <array>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

namespace bayesgpu::test {

/// The entries of the catalogue that some file of this folder holds to independent values.
std::set<std::string>& covered();

/// Adds to those. Call it at namespace scope. Returns true.
bool covers(const std::set<std::string>& names);

/// One scalar distribution at several points, in the form that scalar_table.py describes.
struct Group {
  Group(nlohmann::json spec, nlohmann::json rows);

  /// With one entry of `point[1]`, `point[2]`, ... for each "parameter" or "data".
  Distribution at(const std::vector<at::Tensor>& point) const;
  /// The value's column, and then each argument's.
  std::vector<at::Tensor> columns(at::Device device = at::kCPU) const;
  std::string describe(int64_t row) const { return spec.dump() + " at " + rows[row][0].dump(); }

  nlohmann::json spec;
  nlohmann::json rows;
  /// For each column, whether it has slopes.
  std::vector<bool> varies;
};

const std::vector<Group>& scalar_table();

/// JSON has no infinities, so they are strings.
double number(const nlohmann::json& entry);

inline constexpr std::array kFunctions{"log_prob", "log_cdf", "log_sf"};

/// Puts all groups into one model, and returns for each `[function, row, 1 + column]`: the result
/// and its slope in each column.
std::vector<at::Tensor> evaluate(const std::vector<Group>& groups, bool compiled,
                                 at::Device device);

}  // namespace bayesgpu::test
