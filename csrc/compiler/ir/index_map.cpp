#include "csrc/compiler/ir/index_map.h"

#include <functional>
#include <numeric>
#include <optional>

namespace bayesgpu::compiler {
namespace {

std::vector<int32_t> strided_positions(const Shape& shape, const Shape& strides, int64_t offset) {
  std::vector<int32_t> positions(element_count(shape));
  if (positions.empty()) return positions;
  positions[0] = offset;
  int64_t filled = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; filled *= shape[axis--]) {
    for (int64_t i = filled; i < filled * shape[axis]; ++i) {
      positions[i] = positions[i - filled] + strides[axis];
    }
  }
  return positions;
}

// The distance between neighbours on an axis, if it is the same everywhere.
std::optional<int64_t> constant_step(std::span<const int32_t> positions, int64_t size,
                                     int64_t stride) {
  if (size == 1) return 0;
  const int64_t step = positions[stride] - positions[0];
  for (int64_t start = 0; start < std::ssize(positions); start += size * stride) {
    for (int64_t i = start; i < start + (size - 1) * stride; ++i) {
      if (positions[i + stride] - positions[i] != step) return std::nullopt;
    }
  }
  return step;
}

}  // namespace

int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies<>());
  return strides;
}

IndexMap IndexMap::fit(const Shape& shape, std::span<const int32_t> positions, Tables& tables) {
  IndexMap map{shape, Shape(shape.size())};
  if (positions.empty()) return map;
  const Shape layout = contiguous_strides(shape);
  Shape table_shape(shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto step = constant_step(positions, shape[axis], layout[axis]);
    map.strides[axis] = step.value_or(0);
    if (!step) table_shape[axis] = shape[axis];
  }
  if (element_count(table_shape) == 1) {
    map.offset = positions[0];
    return map;
  }
  std::vector<int32_t> table = strided_positions(table_shape, layout, 0);
  for (int32_t& entry : table) entry = positions[entry];
  map.table = tables.add(table);
  map.table_strides = contiguous_strides(table_shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (table_shape[axis] == 1) map.table_strides[axis] = 0;
  }
  return map;
}

std::vector<int32_t> IndexMap::positions(const Tables& tables) const {
  std::vector<int32_t> result = strided_positions(shape, strides, offset);
  if (table != kNoTable) {
    const std::vector<int32_t> entries = strided_positions(shape, table_strides, table);
    for (size_t i = 0; i < result.size(); ++i) result[i] += tables.values()[entries[i]];
  }
  return result;
}

bool IndexMap::is_identity() const {
  const Shape layout = contiguous_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != layout[axis]) return false;
  }
  return offset == 0 && table == kNoTable;
}

}  // namespace bayesgpu::compiler
