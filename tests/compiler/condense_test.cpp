// Rows that are merged must give what autograd gets from all of them.

#include <ATen/TensorOperators.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/where.h>
#include <gmock/gmock.h>

#include "tests/compiler/compare.h"

namespace bayesgpu::test {
namespace {

using Q = const at::Tensor&;

constexpr int64_t kRows = 3'000;

/// Codes from 0 to `levels` - 1.
at::Tensor codes(int64_t levels, uint64_t seed) {
  return (noise({kRows}, seed).abs() * 1e6).to(at::kLong).remainder(levels);
}

at::Tensor gaussian(Q residual, Q log_sd) {
  return (-(residual / log_sd.exp()).square() / 2 - log_sd).sum();
}

/// Checks the results, and returns the most rows of any loop.
int64_t rows_left(int64_t dim, std::function<at::Tensor(Q)> function) {
  const LogDensity density = density_of(dim, std::move(function));
  expect_matches_autograd(*make_compiled_engine(density, {at::kCPU, kWidth}), density);
  int64_t most = 0;
  for (const compiler::Stage& stage : lower(density, *make_cpu_target()).plan.stages) {
    most = std::max(most, std::get<compiler::Phase>(stage).rows);
  }
  return most;
}

TEST(Condensing, LeavesAGaussianRegressionTwoRowsMoreThanItsPredictors) {
  const at::Tensor x = noise({kRows, 12}, 1);
  x.select(1, 3).copy_(x.select(1, 0) - 2 * x.select(1, 1));
  const at::Tensor y = noise({kRows}, 2) + 5;
  EXPECT_EQ(
      rows_left(14, [=](Q q) { return gaussian(y - q[12] - x.mv(q.slice(0, 0, 12)), q[13]); }), 14);
}

TEST(Condensing, KeepsTheDigitsThatSumsOfSquaresWouldLose) {
  // The sums are 1e17 times the residuals' own.
  const at::Tensor x = noise({kRows}, 1) * 3e8;
  const at::Tensor y = x + noise({kRows}, 2);
  const LogDensity density = density_of(1, [=](Q q) { return (y - q[0] * x).square().sum(); });
  const at::Tensor position = 1 + 1e-9 * noise({1, kWidth}, 3);
  const auto engine = make_compiled_engine(density, {at::kCPU, kWidth});
  EXPECT_LT(lower(density, *make_cpu_target()).schedule.blockings.front().block_rows, 4);
  // Each residual is rounded by 1e-7, and there are 3,000.
  EXPECT_NEAR(evaluate(*engine, position, at::kCPU).value[0].item<double>(),
              differentiate(density, position.select(1, 0).clone()).value.item<double>(), 3e-3);
}

TEST(Condensing, WorksWithinGroupsOfEverySize) {
  const at::Tensor group = codes(40, 1);
  group.slice(0, 0, 6).copy_(at::tensor({40, 41, 41, 42, 42, 42}));
  const at::Tensor of_group = noise({43}, 2).index({group});
  const at::Tensor x = noise({kRows}, 3);
  const at::Tensor y = noise({kRows}, 4);
  EXPECT_EQ(rows_left(46,
                      [=](Q q) {
                        return gaussian(y - q.index({group}) - q[43] * of_group - q[44] * x, q[45]);
                      }),
            40 * 3 + 6);
}

TEST(Condensing, GivesEachCombinationOfCategoriesOneRow) {
  const at::Tensor group = codes(5, 1);
  const at::Tensor dose = codes(3, 2).to(at::kDouble);
  const at::Tensor count = codes(9, 3).to(at::kDouble);
  EXPECT_EQ(rows_left(6,
                      [=](Q q) {
                        const at::Tensor log_rate = q.index({group}) + q[5] * dose;
                        return (count * log_rate - log_rate.exp()).sum() + log_rate.max();
                      }),
            kRows);
  EXPECT_EQ(rows_left(6,
                      [=](Q q) {
                        const at::Tensor log_rate = q.index({group}) + q[5] * dose;
                        return (count * log_rate - log_rate.exp()).sum() + (log_rate > 1).any();
                      }),
            15);
}

TEST(Condensing, SplitsByTheFactorOfAnInteractionThatHasFewValues) {
  const at::Tensor treated = codes(2, 1).to(at::kDouble);
  const at::Tensor x = noise({kRows}, 2);
  const at::Tensor y = noise({kRows}, 3);
  EXPECT_EQ(rows_left(3, [=](Q q) { return gaussian(y - q[0] * x - q[1] * x * treated, q[2]); }),
            2 * 3);
}

TEST(Condensing, LeavesRowsThatEnterInOtherWays) {
  const at::Tensor x = noise({kRows}, 1);
  const at::Tensor y = noise({kRows}, 2);
  const at::Tensor with_gaps = at::where(y > 2, NAN, y);
  const std::function<at::Tensor(Q)> functions[] = {
      [=](Q q) { return at::log_sigmoid(q[0] * x).sum(); },
      [=](Q q) { return (y - q[0] * x).pow(3).sum(); },
      [=](Q q) { return gaussian(y - q[0], q[1] * x / 4); },
      [=](Q q) { return at::where(with_gaps.isnan(), q[0], with_gaps + q[1]).sum(); },
  };
  for (const auto& function : functions) EXPECT_EQ(rows_left(2, function), kRows);
}

TEST(Tabulating, ComputesCostlyFunctionsOfCountsAndOfGroupsOnceEach) {
  const at::Tensor count = codes(9, 1).to(at::kDouble);
  const at::Tensor group = codes(20, 2);
  const at::Tensor x = noise({kRows}, 3);
  const LogDensity density = density_of(22, [=](Q q) {
    const at::Tensor rising = at::where(count == 0, 0.0, (count + q[20].exp()).lgamma());
    return (rising * (q[21] * x + q.index({group}).tanh()).sin()).sum();
  });
  expect_matches_autograd(*make_compiled_engine(density, {at::kCPU, kWidth}), density);
  const Lowered lowered = lower(density, *make_cpu_target());
  std::multiset<std::pair<compiler::Op, int64_t>> found;
  for (const compiler::Stage& stage : lowered.plan.stages) {
    const auto& phase = std::get<compiler::Phase>(stage);
    for (const compiler::ExprId id : needed_by(lowered.plan.expressions, phase.statements)) {
      const compiler::Op op = lowered.plan.expressions[id].op;
      if (op == compiler::Op::kLgamma || op == compiler::Op::kTanh) found.emplace(op, phase.rows);
    }
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre(std::pair(compiler::Op::kLgamma, 9),
                                                   std::pair(compiler::Op::kTanh, 20)));
}

TEST(Condensing, TakesTheMeanOfWhatEntersLinearly) {
  const at::Tensor x = noise({kRows}, 1);
  EXPECT_EQ(rows_left(2, [=](Q q) { return (q[0].sin() * x + q[1].exp()).sum(); }), 2);
}

}  // namespace
}  // namespace bayesgpu::test
