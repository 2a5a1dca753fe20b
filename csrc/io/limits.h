#pragma once
#include <cstddef>

// Far above real use. They turn a wrong or damaged file into a quick error.

namespace bayesgpu::io {

constexpr size_t kMaxFileBytes = size_t{16} << 30;
constexpr size_t kMaxValues = size_t{1} << 30;
constexpr size_t kMaxColumns = 100'000;
constexpr size_t kMaxCellBytes = size_t{1} << 20;
constexpr size_t kMaxNesting = 16;

}  // namespace bayesgpu::io
