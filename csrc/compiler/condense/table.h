#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "csrc/compiler/condense/roles.h"

namespace bayesgpu::compiler {

/// One number of each row, seen where it lies among the constants or the table entries.
struct Column {
  const double* data = nullptr;
  const int32_t* entries = nullptr;
  int64_t stride = 0;
  Role role = Role::kKey;

  double operator[](int64_t row) const {
    return data != nullptr ? data[row * stride] : entries[row * stride];
  }
};

/// The numbers of some rows.
using Group = std::vector<int32_t>;

/// The rows that agree in every key, in the order of their first ones. None if that gives more than
/// `most` groups.
std::vector<Group> group_by_keys(const std::vector<Column>& columns, int64_t rows, int64_t most);
bool is_constant(const Column& column, const Group& group);

struct WeightedRows {
  std::vector<double> weights;
  /// `[row, column]`.
  std::vector<double> values;
};

/// Rows whose weighted totals are those of the table's, unless that takes more than `most`.
std::optional<WeightedRows> condense_table(const std::vector<Column>& columns, int64_t rows,
                                           int64_t most);

}  // namespace bayesgpu::compiler
