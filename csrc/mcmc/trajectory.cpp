#include "csrc/mcmc/trajectory.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "csrc/mcmc/host_vectors.h"

namespace bayesgpu::sampling {
namespace {

constexpr int64_t kMostDraws = 2048;
/// More than one, since the very slowest is so partly by chance.
constexpr int64_t kSlowCoordinates = 2;

/// The columns of a table of iterations. The mean of a jump is one less an autocorrelation.
enum Column { kStep, kGradients, kJumpOfValues, kJumpOfSizes, kColumns };

/// For `[chain, draw, dim]`, the halved squares of the slowest coordinates' standardised jumps.
at::Tensor slowest_jumps(const at::Tensor& values) {
  const at::Tensor variances = centre(values.flatten(0, 1)).square_().mean(0);
  const at::Tensor jumps =
      values.diff(1, 1).flatten(0, 1).square_().div_(2 * variances).nan_to_num_(0, 0);
  const int64_t count = std::min(kSlowCoordinates, values.size(2));
  return jumps.index_select(1, std::get<1>(jumps.sum(0).topk(count, 0, /*largest=*/false))).mean(1);
}

std::vector<double> tabulate_iterations(const Trace& trace) {
  const int64_t spacing = 1 + trace.points.size(1) * trace.points.size(2) / kMostDraws;

  const at::Tensor positions = trace.points[0].slice(0, 0, {}, spacing);
  const at::Tensor sizes = centre(positions.flatten(0, 1)).abs_().view(positions.sizes());
  const at::Tensor statistics = trace.statistics.slice(1, 0, {}, spacing).slice(2, 1).flatten(1);
  return to_vector(at::stack(
      {statistics[kStepSize], statistics[kSteps], slowest_jumps(positions), slowest_jumps(sizes)},
      1));
}

/// Effective draws for each gradient, of the iterations that had such lengths.
double efficiency(const std::vector<double>& table, Lengths lengths, double draw_cost) {
  constexpr double kFewestIterations = 10;
  double count = 0;
  double sums[kColumns] = {};
  for (size_t row = 0; row < table.size(); row += kColumns) {
    const double length = table[row + kStep] * table[row + kGradients];
    if (length > lengths.longest || length < lengths.longest / lengths.ratio) continue;
    ++count;
    for (int column = 0; column < kColumns; ++column) sums[column] += table[row + column];
  }
  if (count < kFewestIterations) return 0;
  // A tail's indicator is about half as correlated as the size is.
  const double of_sizes = sums[kJumpOfSizes] / count;
  const double of_tails = std::min((1 + of_sizes) / 2, 2 * of_sizes);
  const double jump = std::min({sums[kJumpOfValues] / count, of_tails, 1.0});
  return jump / (2 - jump) / (sums[kGradients] / count + draw_cost);
}

}  // namespace

bool has_heavy_tails(const Trace& trace) {
  // The farthest of n draws from a Laplace distribution is 1.44 log(n) median distances out.
  constexpr double kFarthest = 3;
  constexpr int64_t kFewestDraws = 100;
  // The start of every chain, since one slow chain alone would seem narrow.
  const int64_t length = std::max<int64_t>(1, kMostDraws / trace.points.size(1));
  const at::Tensor draws = trace.points[0].slice(1, 0, length).flatten(0, 1);
  // Nearly all of the time is in the medians, for which few draws are enough.
  const auto median = [](const at::Tensor& rows) {
    return std::get<0>(rows.slice(0, 0, {}, 1 + rows.size(0) / 100).median(0));
  };
  if (draws.size(0) < kFewestDraws) return false;
  const at::Tensor distances = (draws - median(draws)).abs_();
  const auto farthest = (distances.amax(0) / median(distances)).max().item<double>();
  return farthest > kFarthest * std::log(distances.numel());
}

Lengths trial_lengths(const Trace& trace) {
  const auto typical =
      (trace.statistics[kSteps] * trace.statistics[kStepSize]).mean().item<double>();
  const double longest = std::max(2 * kUsualLengths.longest, 1.5 * typical);
  return {longest, longest * kUsualLengths.ratio / kUsualLengths.longest};
}

Lengths best_lengths(const Trace& trace, Lengths tried, double draw_cost) {
  const std::vector<double> table = tabulate_iterations(trace);
  Lengths best = kUsualLengths;
  double best_score = 0;
  for (Lengths lengths = best; lengths.longest < 1.2 * tried.longest;
       lengths.longest *= std::numbers::sqrt2) {
    // One jump does not show the slowest parts of a coordinate, which gain most from length.
    const double score = efficiency(table, lengths, draw_cost) * std::pow(lengths.longest, 0.25);
    if (score <= best_score) continue;
    best_score = score;
    best = lengths;
  }
  return best;
}

}  // namespace bayesgpu::sampling
