#include "csrc/fit/verdict.h"

#include <ATen/ops/special_ndtr.h>
#include <ATen/ops/stack.h>
#include <bayesgpu/diagnostics.h>
#include <gmock/gmock.h>

#include <limits>
#include <numbers>

#include "tests/diagnostics/fixtures.h"

namespace bayesgpu::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Verdict : public OnDevice {
 protected:
  /// With superchains from 128 chains up, as the sampler has them.
  static FitState state(const at::Tensor& values) {
    return state_of(values, device(), values.size(0) >= 128 ? 32 : 0);
  }
  static std::vector<std::string> warnings(const at::Tensor& values) {
    const Assessment assessment = assess(state(values));
    EXPECT_EQ(assessment.converged, assessment.warnings.empty());
    EXPECT_EQ(assessment.mixed, assessment.converged);
    return assessment.warnings;
  }
};
BG_TEST_ON_DEVICES(Verdict);

TEST_P(Verdict, PassesGoodRunsOfAnyNumberOfChains) {
  for (const auto& [chains, draws] :
       {std::pair{1, 4000}, {2, 2000}, {4, 1001}, {16, 400}, {130, 200}, {16'384, 50}}) {
    EXPECT_THAT(warnings(correlated_draws({chains, draws, 3}, 0.3)), IsEmpty()) << chains;
  }
}

TEST_P(Verdict, PassesThousandsOfGoodVariables) {
  EXPECT_THAT(warnings(normal_draws({16, 200, 2000})), IsEmpty());
}

TEST_P(Verdict, PassesManyShortSlowChainsOfAnyShape) {
  const at::Tensor z = correlated_draws({8192, 50}, 0.9);
  const at::Tensor cauchy = ((at::special_ndtr(z) - 0.5) * std::numbers::pi).tan();
  const at::Tensor rare_event = (z > 2).to(at::kDouble);
  const at::Tensor saturated = (30 + 5 * z).sigmoid();
  EXPECT_THAT(warnings(at::stack({z, z.exp(), cauchy, rare_event, saturated, z.round()}, 2)),
              IsEmpty());
}

TEST_P(Verdict, ReportsTheExtremesThatTheStoppingRuleNeeds) {
  const FitState run = state(correlated_draws({4, 200, 5}, 0.7));
  const Assessment assessment = assess(run);
  EXPECT_NEAR(assessment.min_ess_bulk, ess_bulk(run.values).min().item<double>(), 1e-8);
  EXPECT_NEAR(assessment.min_ess_tail, ess_tail(run.values).min().item<double>(), 1e-8);
  EXPECT_NEAR(assessment.max_rhat, rhat(run.values).max().item<double>(), 1e-12);
}

TEST_P(Verdict, AsksForMoreDrawsUnderTheTargetEss) {
  FitState run = state(normal_draws({4, 1000, 1}));
  run.info.target_ess = 10'000;
  EXPECT_THAT(assess(run).warnings,
              ElementsAre(AllOf(HasSubstr("at least 10000"), HasSubstr("x[0] ("),
                                testing::ContainsRegex("Try draws=3[0-9]00 "))));
}

TEST_P(Verdict, FindsOneFarChainThatRhatMisses) {
  for (const double distance : {100.0, -5.0}) {
    const at::Tensor draws = normal_draws({1024, 200, 2});
    draws[700].select(1, 1).add_(distance);
    ASSERT_LT(rhat(draws).max().item<double>(), 1.01);
    EXPECT_THAT(warnings(draws),
                Contains(HasSubstr("Chain 700 is far from the other chains in x[1].")));
  }
}

TEST_P(Verdict, FindsAFarChainAmongShortSlowOnes) {
  const at::Tensor draws = correlated_draws({16'384, 50, 1}, 0.95);
  draws[9].add_(100);
  EXPECT_THAT(warnings(draws), Contains(HasSubstr("Chain 9 is far")));
}

TEST_P(Verdict, NamesStuckChains) {
  const at::Tensor draws = normal_draws({512, 100, 2});
  draws[17].fill_(4);  // Also far from the rest, which needs no second warning.
  EXPECT_THAT(warnings(draws),
              ElementsAre(HasSubstr("Chain 17 is stuck: it never moved in x[0] and x[1].")));
  draws.narrow(0, 100, 10).fill_(-0.2);
  EXPECT_THAT(warnings(draws),
              Contains(HasSubstr("Chains 17, 100, 101, 102, 103, 104, 105, 106 and 3 more are")));
}

TEST_P(Verdict, NamesAChainThatIsNotFinite) {
  using Limits = std::numeric_limits<double>;
  for (const double bad : {Limits::quiet_NaN(), Limits::infinity()}) {
    const at::Tensor draws = normal_draws({256, 101, 3});
    draws[33][50][1] = bad;
    EXPECT_THAT(warnings(draws),
                ElementsAre(HasSubstr("Chain 33 has NaN or infinite draws of x[1].")));
  }
}

TEST_P(Verdict, CoversLp) {
  const FitState run = state(normal_draws({4, 500, 1}));
  run.stats.lp[2].sub_(20);
  EXPECT_THAT(assess(run).warnings, Contains(AllOf(HasSubstr("R-hat"), HasSubstr("for lp ("))));
}

TEST_P(Verdict, FailsSeparatedModesHoweverChainsAreSpreadOverThem) {
  for (const int64_t chains : {2, 16, 4096}) {
    // With many chains every superchain gets the same mix, which nested R-hat cannot see.
    for (const int64_t every : {2, 5, 50}) {
      const at::Tensor draws = normal_draws({chains, 100, 1});
      draws.slice(0, 0, chains, every).add_(8);
      EXPECT_THAT(warnings(draws), Contains(HasSubstr("mode"))) << chains << " " << every;
    }
  }
}

TEST_P(Verdict, UsesNestedRhatWithSuperchains) {
  const at::Tensor draws = correlated_draws({1024, 50, 1}, 0.7);
  ASSERT_GT(rhat(draws).item<double>(), 1.05);
  EXPECT_THAT(warnings(draws), IsEmpty());
  draws.view({32, -1}).add_(normal_draws({32, 1}, 2), 0.3);
  EXPECT_THAT(warnings(draws), ElementsAre(HasSubstr("nested R-hat")));
}

TEST_P(Verdict, NamesAParameterThatWanders) {
  const at::Tensor draws = normal_draws({4, 500, 31});
  draws.select(2, 30).cumsum_(1);
  FitState run = state(draws);
  run.variables = {{.name = "x", .shape = {30}}, {.name = "unused"}};
  EXPECT_THAT(assess(run).warnings,
              Contains(AllOf(HasSubstr("for unused ("), HasSubstr("proper prior"))));
}

TEST_P(Verdict, IgnoresStructuralConstantsAndConstantTails) {
  const at::Tensor draws = normal_draws({4, 500, 3});
  draws.select(2, 0).fill_(1);
  draws.select(2, 1).clamp_max_(1);
  draws.select(2, 2).gt_(-2);
  ASSERT_TRUE(ess_tail(draws).isnan().all().item<bool>());
  EXPECT_THAT(warnings(draws), IsEmpty());
}

TEST_P(Verdict, FailsWhenNothingMoves) {
  const at::Tensor draws = normal_draws({4, 1, 2}).expand({4, 500, 2});
  EXPECT_THAT(warnings(draws), Contains(HasSubstr("R-hat")));
  EXPECT_THAT(warnings(draws.narrow(0, 0, 1)), ElementsAre(HasSubstr("No parameter ever moved")));
}

TEST_P(Verdict, CannotJudgeAFewDraws) {
  for (const int64_t draws : {0, 1, 3, 9}) {
    EXPECT_THAT(warnings(normal_draws({512, draws, 2})),
                ElementsAre(HasSubstr("cannot be judged")));
  }
}

TEST_P(Verdict, PointsToWhereDivergencesCluster) {
  FitState run = state(normal_draws({4, 1000, 50}));
  run.stats.diverging = run.values.select(2, 7) < -2.5;
  const Assessment assessment = assess(run);
  EXPECT_TRUE(assessment.mixed);
  EXPECT_FALSE(assessment.converged);
  const std::string count = std::to_string(run.stats.diverging.sum().item<int64_t>());
  EXPECT_THAT(assessment.warnings, ElementsAre(AllOf(HasSubstr(count + " of 4,000 draws diverged"),
                                                     HasSubstr("cluster where x[7] is low."),
                                                     HasSubstr("target_accept=0.95"))));

  run.stats.diverging = (normal_draws({4, 1000}, 2) > 2).to(device());
  run.info.target_accept = 0.99;
  EXPECT_THAT(assess(run).warnings,
              ElementsAre(AllOf(HasSubstr("do not cluster"), Not(HasSubstr("target_accept")))));
}

}  // namespace
}  // namespace bayesgpu::test
