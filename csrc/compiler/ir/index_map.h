#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "csrc/compiler/ir/pool.h"

namespace bayesgpu::compiler {

using Shape = std::vector<int64_t>;
using Tables = Pool<int32_t>;

int64_t element_count(const Shape& shape);
/// Row-major strides.
Shape contiguous_strides(const Shape& shape);

/// Sends each index of `shape` to a flat position: `offset + strides . index`, plus, if there is
/// a table, its entry at `table + table_strides . index`. This one form describes views,
/// broadcasts, gathers and scatters.
struct IndexMap {
  static constexpr int64_t kNoTable = -1;

  Shape shape;
  Shape strides;
  int64_t offset = 0;
  int64_t table = kNoTable;
  Shape table_strides;

  static IndexMap contiguous(const Shape& shape) { return {shape, contiguous_strides(shape)}; }
  /// The map that lists `positions` in row-major order. Only irregular axes go into a table.
  static IndexMap fit(const Shape& shape, std::span<const int32_t> positions, Tables& tables);

  /// Every position, in row-major order.
  std::vector<int32_t> positions(const Tables& tables) const;
  /// Whether the positions are 0, 1, 2, ...
  bool is_identity() const;
};

}  // namespace bayesgpu::compiler
