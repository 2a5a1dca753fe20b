#include "csrc/compiler/condense/moments.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/geqrf.h>

#include <algorithm>
#include <cmath>

#include "csrc/support/parallel.h"

namespace bayesgpu::compiler {
namespace {

// R of a QR factorisation keeps the digits that sums of squares would lose. It is taken of a few
// rows at a time, on top of the R so far, since that stays in the cache.
std::vector<double> triangular_root(std::span<const double> rows, int64_t columns) {
  const ThreadLimit same_bits(1);
  const auto most = static_cast<size_t>(columns * std::max<int64_t>(1024, 8 * columns));
  std::vector<double> root;
  while (!rows.empty()) {
    const std::span<const double> next = rows.first(std::min(rows.size(), most));
    rows = rows.subspan(next.size());
    const at::Tensor stacked =
        at::empty({(std::ssize(root) + std::ssize(next)) / columns, columns}, at::kDouble);
    std::ranges::copy(next, std::ranges::copy(root, stacked.mutable_data_ptr<double>()).out);
    const at::Tensor factored = std::get<0>(at::geqrf(stacked));
    const auto entries = factored.accessor<double, 2>();
    root.assign(columns * columns, 0);
    for (int64_t i = 0; i < columns; ++i) {
      for (int64_t j = i; j < columns; ++j) root[i * columns + j] = entries[i][j];
    }
  }
  return root;
}

}  // namespace

// A reflection spreads R's rows over one more, which keeps their products and makes their sum 0.
std::vector<double> fewest_rows_like(std::span<const double> rows, int64_t columns) {
  if (columns == 0) return {};
  std::vector<double> result = triangular_root(rows, columns);
  result.resize((columns + 1) * columns);
  const double root_count = std::sqrt(columns + 1);
  const double scale = root_count / std::sqrt(std::ssize(rows) / columns);
  for (int64_t j = 0; j < columns; ++j) {
    double sum = 0;
    for (int64_t i = 0; i < columns; ++i) sum += result[i * columns + j];
    for (int64_t i = 0; i <= columns; ++i) {
      double& entry = result[i * columns + j];
      entry = scale * (entry - sum / root_count / (i < columns ? root_count + 1 : 1));
    }
  }
  return result;
}

}  // namespace bayesgpu::compiler
