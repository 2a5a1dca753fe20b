// The GPU's kernels and their orchestration, run on the host under AddressSanitizer and held to the
// CPU's results.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "csrc/diagnostics/cpu_backend.h"
#include "tests/diagnostics_grid/shuffled_device.h"

namespace bayesgpu::diagnostics {
namespace {

enum Kind { kPlain, kSlow, kTied, kConstant, kWithNan, kWithInfinity, kWithBadChains, kKindCount };

/// Draws `[chain, draw, variable]` of each kind in turn, and some marked ones.
class Problem {
 public:
  Problem(int64_t chains, int64_t draws, int64_t variables = kKindCount)
      : layout_(chains, draws), variables_(variables), values_(layout_.total * variables) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    for (int64_t v = 0; v < variables; ++v) {
      double walk = 0;
      for (int64_t i = 0; i < layout_.total; ++i) {
        const double z = normal(random);
        walk += z;
        const double bad_chains = i < draws ? 0.25 : z + (i / draws == 2 ? 50 : 0);
        const double of_kind[kKindCount] = {
            z,         walk, std::round(z), 3, i == draws / 2 ? kNaN : z, i == 0 ? kInfinity : z,
            bad_chains};
        values_[i * variables + v] = of_kind[v % kKindCount];
      }
    }
    for (int64_t i = 0; i < layout_.total; ++i)
      marks_.push_back(values_[i * variables] > 1 ? 1 : 0);
  }

  struct Output {
    std::vector<double> table;
    std::vector<uint8_t> faults;
  };

  Output on_cpu(const Request& request) const {
    return solve(request, [](const Job& job) {
      CpuBackend backend;
      Pipeline pipeline(job, backend, 1);
      for (int64_t v = 0; v < job.variables(); ++v) pipeline.run(job.slice(v, 1), v);
    });
  }

  Output on_grid(const Request& request, ShuffledDevice& device, const GridLimits& limits) const {
    return solve(request, [&](const Job& job) { run_on_grid(job, device, limits); });
  }

 private:
  template <class Run>
  Output solve(const Request& request, const Run& run) const {
    Output output{std::vector<double>(variables_ * request.columns(), -1),
                  std::vector<uint8_t>(request.faults ? variables_ * layout_.chains : 0, 0xFF)};
    const DrawsView all{values_.data(), variables_, layout_.draws * variables_, variables_, 1};
    run(Job{
        .layout = layout_,
        .request = request,
        .blocks = {all.narrow(0, variables_ - 2), all.narrow(variables_ - 2, 2)},
        .marks = request.faults ? DrawsView{marks_.data(), 1, layout_.draws, 1, 0} : DrawsView{},
        .table = output.table.data(),
        .faults = output.faults.data()});
    return output;
  }

  Layout layout_;
  int64_t variables_;
  std::vector<double> values_;
  std::vector<double> marks_;
};

Request everything(int64_t superchains) {
  return {.raw_nested_rhat = true,
          .mcse = true,
          .rhat = true,
          .ess_bulk = true,
          .ess_tail = true,
          .faults = true,
          .superchains = superchains,
          .probabilities = {0, 0.3, 1}};
}

void expect_as_on_cpu(const Problem& problem, const Request& request, GridLimits limits = {}) {
  ShuffledDevice device(1);
  const Problem::Output actual = problem.on_grid(request, device, limits);
  const Problem::Output expected = problem.on_cpu(request);
  EXPECT_EQ(actual.faults, expected.faults);
  for (size_t i = 0; i < expected.table.size(); ++i) {
    const double a = actual.table[i];
    const double b = expected.table[i];
    // Only the order of the sums differs.
    EXPECT_TRUE(a == b || (std::isnan(a) && std::isnan(b)) ||
                std::fabs(a - b) <= 1e-11 * std::fmax(std::fabs(b), 1))
        << a << " for " << b << " in column " << i % request.columns() << " of variable "
        << i / request.columns();
  }
}

TEST(DiagnosticsGrid, MatchesTheCpuForAnyShape) {
  for (const auto& [chains, draws] :
       {std::pair{1, 1}, {5, 1}, {2, 3}, {3, 10}, {1, 77}, {4, 101}, {16, 100}, {130, 21}}) {
    SCOPED_TRACE(testing::Message() << chains << " chains of " << draws);
    expect_as_on_cpu({chains, draws}, everything(chains > 32 ? 32 : chains / 2));
  }
}

TEST(DiagnosticsGrid, MatchesTheCpuWhereSlowChainsTakeTheTransform) {
  expect_as_on_cpu({2, 901, 3}, everything(0));
}

TEST(DiagnosticsGrid, MatchesTheCpuInChunksWithEitherSort) {
  const Problem problem(6, 41);
  expect_as_on_cpu(problem, everything(2), {.chunk_variables = 3});
  expect_as_on_cpu(problem, everything(2), {.chunk_draws = 500, .keys_per_sort = 1});
  expect_as_on_cpu(problem, everything(2), {.chunk_draws = 1});
}

TEST(DiagnosticsGrid, MatchesTheCpuForEachStatisticAlone) {
  const Problem problem(4, 31);
  for (const Request& request : {Request{.raw_nested_rhat = true, .superchains = 2},
                                 {.mcse = true},
                                 {.rhat = true},
                                 {.ess_bulk = true},
                                 {.ess_tail = true},
                                 {.probabilities = {0.5}}}) {
    expect_as_on_cpu(problem, request);
  }
}

TEST(DiagnosticsGrid, FindsEachFault) {
  ShuffledDevice device(1);
  const auto faults = Problem(64, 20).on_grid(everything(8), device, {}).faults;
  EXPECT_EQ(faults[kWithNan * 64], kNotFinite);
  EXPECT_EQ(faults[kWithInfinity * 64], kNotFinite);
  EXPECT_EQ(faults[kWithBadChains * 64], kStuck);
  EXPECT_EQ(faults[kWithBadChains * 64 + 2], kApart);
}

TEST(DiagnosticsGrid, GivesTheSameBitsInAnyOrderOfThreadsAndChunks) {
  const Problem problem(8, 151);
  ShuffledDevice first(1);
  ShuffledDevice second(2);
  const auto a = problem.on_grid(everything(4), first, {}).table;
  const auto b = problem.on_grid(everything(4), second, {.chunk_variables = 4}).table;
  EXPECT_EQ(std::memcmp(a.data(), b.data(), a.size() * sizeof(double)), 0);
}

TEST(DiagnosticsGrid, NeedsNoMoreMemoryForMoreVariables) {
  const auto peak = [](int64_t variables) {
    ShuffledDevice device(1);
    Problem(4, 20, variables).on_grid(everything(2), device, {.chunk_draws = 400});
    return device.peak_bytes();
  };
  EXPECT_EQ(peak(30), peak(5));
}

TEST(DiagnosticsGrid, StaysWithinItsEstimateOfMemory) {
  ShuffledDevice device(1);
  Problem(2, 1026, 3).on_grid(everything(2), device, {});  // Just past a power of two.
  EXPECT_LT(device.peak_bytes(), working_memory(2 * 1026, 3));
}

/// Copies each entry's predecessor.
struct Shift {
  const double* source;
  double* target;

  void operator()(int64_t /*variable*/, int64_t /*row*/, int64_t i) const {
    target[i + 1] = source[i];
  }
};

TEST(DiagnosticsGridChecks, CatchAnIndexOneTooLarge) {
  ShuffledDevice device(1);
  const Memory memory = device.allocate(100 * sizeof(double));
  const std::vector<double> source(100);
  const Shift shift{source.data(), static_cast<double*>(memory.get())};
  device.launch(GridKernel<Shift>{{.columns = 99}, shift});
  EXPECT_DEATH(device.launch(GridKernel<Shift>{{.columns = 100}, shift}), "heap-buffer-overflow");
}

TEST(DiagnosticsGridChecks, CatchThreadsThatWouldNeedABarrier) {
  const auto shifted_in_place = [](unsigned seed) {
    std::vector<double> values(100);
    std::iota(values.begin(), values.end(), 0);
    ShuffledDevice(seed).launch(GridKernel<Shift>{{.columns = 99}, {values.data(), values.data()}});
    return values;
  };
  EXPECT_NE(shifted_in_place(1), shifted_in_place(2));
}

}  // namespace
}  // namespace bayesgpu::diagnostics
