#include <ATen/ops/empty.h>
#include <bayesgpu/diagnostics.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "csrc/diagnostics/statistics.h"

namespace bayesgpu {
namespace {

using diagnostics::Request;

/// Draws that are not float64 are converted this many at a time.
constexpr int64_t kMaxConvertedDraws = int64_t{1} << 24;

template <class... Parts>
[[noreturn]] void refuse(const char* function, const Parts&... parts) {
  throw std::invalid_argument(c10::str(function, ": ", parts...));
}

void check_draws(const char* function, const at::Tensor& draws) {
  if (!draws.defined()) refuse(function, "got an undefined tensor. Pass draws [chain, draw, ...].");
  if (draws.layout() != at::kStrided || draws.is_nested() || draws.is_quantized() ||
      draws.is_complex()) {
    refuse(function, "draws must be a dense tensor of real numbers, but got ", draws.toString(),
           ". Convert it first.");
  }
  if (draws.dim() < 2) {
    refuse(function, "draws must have the shape [chain, draw, ...], but got ", draws.sizes(),
           ". For a single chain, use unsqueeze(0).");
  }
}

/// `count` columns of the table from `first` on, as `[column, ...]`.
at::Tensor columns(const at::Tensor& draws, const Request& request, int64_t first, int64_t count) {
  const at::IntArrayRef shape = draws.sizes().slice(2);
  const int64_t variables = c10::multiply_integers(shape);
  const at::Tensor flat = draws.detach().reshape({draws.size(0), draws.size(1), variables});
  const int64_t total = std::max<int64_t>(draws.size(0) * draws.size(1), 1);
  const int64_t step = draws.scalar_type() == at::kDouble
                           ? variables
                           : std::max<int64_t>(kMaxConvertedDraws / total, 1);

  const at::Tensor result = at::empty({count, variables}, flat.options().dtype(at::kDouble));
  for (int64_t v = 0; v < variables; v += step) {
    const auto statistics = diagnostics::compute_statistics({flat.slice(2, v, v + step)}, request);
    result.slice(1, v, v + step).copy_(statistics.table.narrow(1, first, count).t());
  }
  std::vector<int64_t> sizes = shape.vec();
  sizes.insert(sizes.begin(), count);
  return result.view(sizes);
}

at::Tensor statistic(const char* function, const at::Tensor& draws, const Request& request,
                     diagnostics::Column column) {
  check_draws(function, draws);
  if (request.superchains > draws.size(0)) {
    refuse(function, "got ", request.superchains, " superchains but only ", draws.size(0),
           " chains. Give the number of groups of chains that shared a start.");
  }
  return columns(draws, request, column, 1).squeeze(0);
}

}  // namespace

at::Tensor rhat(const at::Tensor& draws) {
  return statistic("rhat", draws, {.rhat = true}, diagnostics::kRhat);
}

at::Tensor nested_rhat(const at::Tensor& draws, int64_t superchains) {
  if (superchains < 2) {
    refuse("nested_rhat", "needs at least 2 superchains to compare, but got ", superchains,
           ". Without superchains, use rhat.");
  }
  return statistic("nested_rhat", draws, {.raw_nested_rhat = true, .superchains = superchains},
                   diagnostics::kRawNestedRhat);
}

at::Tensor ess_bulk(const at::Tensor& draws) {
  return statistic("ess_bulk", draws, {.ess_bulk = true}, diagnostics::kEssBulk);
}

at::Tensor ess_tail(const at::Tensor& draws) {
  return statistic("ess_tail", draws, {.ess_tail = true}, diagnostics::kEssTail);
}

at::Tensor mcse_mean(const at::Tensor& draws) {
  return statistic("mcse_mean", draws, {.mcse = true}, diagnostics::kMcseMean);
}

at::Tensor quantiles(const at::Tensor& draws, const std::vector<double>& probabilities) {
  check_draws("quantiles", draws);
  for (const double probability : probabilities) {
    if (std::isnan(probability) || probability < 0 || probability > 1) {
      refuse("quantiles", "probabilities must lie between 0 and 1, but got ", probability,
             ". Write 5% as 0.05.");
    }
  }
  return columns(draws, {.probabilities = probabilities}, diagnostics::kColumnCount,
                 std::ssize(probabilities));
}

}  // namespace bayesgpu
