#pragma once
#include <cstdint>

namespace bayesgpu::compiler {

/// Beyond these sizes a library is faster than a target's generated code.
struct Limits {
  /// Terms in each row of a large matrix product.
  int64_t widest_row;
  /// The side of a matrix to factorise.
  int64_t largest_matrix;
};

}  // namespace bayesgpu::compiler
