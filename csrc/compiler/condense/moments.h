#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace bayesgpu::compiler {

/// For `rows` of `columns` numbers whose means are 0: `columns + 1` rows with those means and the
/// same covariances (divisor: the number of rows). There must be more rows than columns.
std::vector<double> fewest_rows_like(std::span<const double> rows, int64_t columns);

}  // namespace bayesgpu::compiler
