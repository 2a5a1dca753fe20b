#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/diagnostics.h>
#include <bayesgpu/fit.h>
#include <gmock/gmock.h>

#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>

#include "csrc/support/parallel.h"
#include "kernels/diagnostics/chunk.h"
#include "tests/diagnostics/fixtures.h"

namespace bayesgpu::test {
namespace {

using diagnostics::kInfinity;
using diagnostics::kNaN;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Statistic = std::function<at::Tensor(const at::Tensor&)>;

const std::vector<Statistic> kScaleFree = {rhat, ess_bulk, ess_tail,
                                           [](const at::Tensor& x) { return nested_rhat(x, 2); }};

std::vector<Statistic> all_statistics() {
  std::vector<Statistic> all = kScaleFree;
  all.emplace_back(mcse_mean);
  all.emplace_back([](const at::Tensor& x) { return quantiles(x, {0.3})[0]; });
  return all;
}

double number(const at::Tensor& tensor) { return tensor.item<double>(); }

void expect_match(double actual, const nlohmann::json& reference, const std::string& name) {
  const nlohmann::json& expected = reference.is_object() ? reference.at(name) : reference;
  if (expected.is_null()) {
    EXPECT_TRUE(std::isnan(actual)) << name << " is " << actual;
  } else {
    EXPECT_NEAR(actual, expected.get<double>(), 1e-8 * std::fabs(expected.get<double>())) << name;
  }
}

class Statistics : public OnDevice {};
BG_TEST_ON_DEVICES(Statistics);

TEST_P(Statistics, MatchPosteriorOnStoredCases) {
  const auto cases = nlohmann::json::parse(std::ifstream("tests/diagnostics/posterior_cases.json"));
  ASSERT_GE(cases.size(), 20U);
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected["name"].get<std::string>());
    std::vector<double> flat;
    for (const auto& chain : expected["draws"]) flat.insert(flat.end(), chain.begin(), chain.end());
    const at::Tensor draws =
        at::tensor(flat).view({std::ssize(expected["draws"]), -1}).to(device());
    const int64_t superchains = expected["superchains"];

    expect_match(number(rhat(draws)), expected, "rhat");
    expect_match(number(ess_bulk(draws)), expected, "ess_bulk");
    expect_match(number(ess_tail(draws)), expected, "ess_tail");
    expect_match(number(mcse_mean(draws)), expected, "mcse_mean");
    if (superchains > 1) {
      expect_match(number(nested_rhat(draws, superchains)), expected, "nested_rhat");
    }

    const EntrySummary row =
        Fit(state_of(draws.unsqueeze(2), device(), superchains)).summary()["x[0]"];
    expect_match(row.mean, expected, "mean");
    expect_match(row.sd, expected, "sd");
    expect_match(row.mcse_mean, expected, "mcse_mean");
    expect_match(row.rhat, expected, "rhat");
    expect_match(row.ess_bulk, expected, "ess_bulk");
    expect_match(row.ess_tail, expected, "ess_tail");
    expect_match(row.nested_rhat, expected, "ranked_nested_rhat");
    auto quantile = expected["quantiles"].begin();
    for (const double actual : {row.q2_5, row.q25, row.q50, row.q75, row.q97_5}) {
      expect_match(actual, *quantile++, "quantile");
    }
  }
}

TEST_P(Statistics, EssOfAnAutoregressionIsItsClosedForm) {
  const at::Tensor draws = correlated_draws({200, 1000}, 0.5).to(device());
  const double expected = 200'000 * (1 - 0.5) / (1 + 0.5);
  // With a window of w = 15 lags the relative error is sqrt(4 w / draws) = 1.7%.
  EXPECT_NEAR(number(ess_bulk(draws)), expected, 4 * 0.017 * expected);
}

TEST_P(Statistics, KeepTrailingAxesAndTheDevice) {
  const at::Tensor draws = normal_draws({4, 31, 2, 3}).to(device());
  for (const Statistic& statistic : all_statistics()) {
    const at::Tensor result = statistic(draws);
    EXPECT_EQ(result.sizes(), at::IntArrayRef({2, 3}));
    EXPECT_EQ(result.device(), draws.device());
    EXPECT_EQ(result.scalar_type(), at::kDouble);
    EXPECT_NEAR(number(result[1][2]), number(statistic(draws.select(3, 2).select(2, 1))), 1e-10);
    EXPECT_EQ(statistic(draws.narrow(3, 0, 0)).sizes(), at::IntArrayRef({2, 0}));
  }
}

TEST_P(Statistics, TakeAnyStridesAndDtype) {
  const at::Tensor draws = (normal_draws({3, 2, 120, 4}) * 20).round().to(device());
  const at::Tensor view = draws.permute({3, 2, 0, 1}).slice(1, 0, 120, 2);
  for (const Statistic& statistic : all_statistics()) {
    const at::Tensor expected = statistic(view.contiguous());
    EXPECT_TRUE(statistic(view).equal(expected));
    EXPECT_TRUE(statistic(view.clone().requires_grad_()).equal(expected));
    EXPECT_TRUE(statistic((-view)._neg_view()).equal(expected));
    for (const auto dtype : {at::kFloat, at::kHalf, at::kBFloat16, at::kLong, at::kChar}) {
      EXPECT_TRUE(statistic(view.to(dtype)).equal(expected)) << dtype;
    }
  }
  EXPECT_TRUE(rhat(view > 0).equal(rhat((view > 0).to(at::kDouble))));
}

TEST_P(Statistics, DoNotDependOnTheThreadCount) {
  const at::Tensor draws = correlated_draws({4, 801, 40}, 0.99).to(device());
  for (const Statistic& statistic : all_statistics()) {
    const auto with_threads = [&](int threads) {
      const ThreadLimit limit(threads);
      return statistic(draws);
    };
    EXPECT_TRUE(with_threads(1).equal(with_threads(3)));
  }
}

TEST_P(Statistics, DoNotDependOnScale) {
  // An odd count: rounding decides whether the two draws beside an even count's median tie.
  const at::Tensor draws = correlated_draws({3, 201}, 0.5).to(device());
  for (const double scale : {1e-20, 1e-300, 1e300}) {
    for (const Statistic& statistic : kScaleFree) {
      EXPECT_NEAR(number(statistic(draws * scale) / statistic(draws)), 1, 1e-12) << scale;
    }
    EXPECT_NEAR(number(mcse_mean(draws * scale) / mcse_mean(draws)) / scale, 1, 1e-12) << scale;
  }
}

TEST_P(Statistics, ConstantDrawsGiveNan) {
  const at::Tensor draws = normal_draws({4, 101}).fill_(0.1).to(device());
  for (const Statistic& statistic : kScaleFree) EXPECT_TRUE(std::isnan(number(statistic(draws))));
  EXPECT_TRUE(std::isnan(number(mcse_mean(draws))));
  EXPECT_EQ(number(quantiles(draws, {0.3})), 0.1);
}

TEST_P(Statistics, ANanSpoilsOnlyItsVariable) {
  const at::Tensor clean = normal_draws({4, 101, 3}).to(device());
  // Draw 50 is the middle one, which the split leaves out.
  for (const int64_t draw : {7, 50}) {
    const at::Tensor draws = clean.clone();
    draws[2][draw][1] = kNaN;
    for (const Statistic& statistic : all_statistics()) {
      const at::Tensor result = statistic(draws);
      EXPECT_TRUE(std::isnan(number(result[1])));
      EXPECT_TRUE(result.slice(0, 0, 3, 2).equal(statistic(clean).slice(0, 0, 3, 2)));
    }
  }
}

TEST_P(Statistics, InfinitiesHaveRanksButNoMoments) {
  const at::Tensor large = normal_draws({4, 100}).to(device());
  large[0][3] = 1e9;
  large[2][70] = 1e9;
  const at::Tensor draws = large.where(large < 1e9, kInfinity);
  EXPECT_EQ(number(rhat(draws)), number(rhat(large)));
  EXPECT_EQ(number(ess_bulk(draws)), number(ess_bulk(large)));
  EXPECT_TRUE(std::isnan(number(ess_tail(draws))));
  EXPECT_TRUE(std::isnan(number(mcse_mean(draws))));
  EXPECT_EQ(number(quantiles(draws, {1})), kInfinity);
}

TEST_P(Statistics, TiesShareTheirMeanRank) {
  // Ranks (2, 2, 4, 2) give the scores (a, a) and (b, a), whose R-hat is 1 whatever a and b are.
  // Ranks (1, 2, 4, 3) would give 1.93.
  EXPECT_NEAR(number(rhat(at::tensor({5, 5, 7, 5}).view({1, 4}).to(device()))), 1, 1e-14);
}

TEST_P(Statistics, CoinFlipsHaveAnRhatNearOne) {
  const at::Tensor flips = (normal_draws({4, 500}) > 0).to(device());
  EXPECT_NEAR(number(rhat(flips)), 1, 0.01);
  // Exactly half heads: every draw is as far from the median as any other.
  const at::Tensor balanced = flips.clone();
  balanced.narrow(0, 2, 2).copy_(flips.narrow(0, 0, 2).logical_not());
  EXPECT_NEAR(number(rhat(balanced)), 1, 0.01);
}

TEST_P(Statistics, EssOfAnAntitheticChainIsCapped) {
  EXPECT_NEAR(number(ess_bulk(correlated_draws({1, 1000}, -0.95).to(device()))), 3000, 1e-9);
}

TEST_P(Statistics, ShortChainsGiveNanRatherThanAnInventedNumber) {
  for (int64_t count = 0; count < 10; ++count) {
    const at::Tensor draws = normal_draws({64, count}).to(device());
    EXPECT_EQ(std::isnan(number(rhat(draws))), count < 4) << count;
    for (const Statistic& statistic : {Statistic(ess_bulk), {ess_tail}, {mcse_mean}}) {
      EXPECT_TRUE(std::isnan(number(statistic(draws)))) << count;
    }
  }
}

TEST_P(Statistics, NestedRhatTakesUnequalSuperchainsAndSingleDraws) {
  // Superchains (1, 2, 6) and (8, 10): means 3 and 9, variances 7 and 2.
  const at::Tensor draws = at::tensor({1.0, 2.0, 6.0, 8.0, 10.0}).unsqueeze(1).to(device());
  EXPECT_NEAR(number(nested_rhat(draws, 2)), std::sqrt(1 + 18 / 4.5), 1e-14);
}

TEST_P(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(number(quantiles(at::tensor({3, 1, 4, 2}).view({1, 4}).to(device()), {0.5})), 2.5);
  const std::vector<double> probabilities{0, 0.01, 0.37, 0.5, 0.999, 1};
  // Each length takes another path through the sort; so does a range that one outlier stretches.
  for (const int64_t count : {1, 2, 7, 301, 20'001}) {
    const at::Tensor draws = (normal_draws({3, count, 2}) * at::tensor({1.0, 30.0})).exp();
    const at::Tensor expected = draws.flatten(0, 1).quantile(at::tensor(probabilities), 0);
    EXPECT_TRUE(quantiles(draws.to(device()), probabilities).cpu().allclose(expected, 1e-9, 0));
  }
}

TEST_P(Statistics, TakeMoreDrawsThanFloatsCanCount) {
  constexpr int64_t kCount = (1 << 24) + 2;
  const at::Tensor draws =
      at::arange(kCount - 1, -1, -1, at::TensorOptions(device()).dtype(at::kDouble)).view({2, -1});
  const at::Tensor result = quantiles(draws, {0.5, 1});
  EXPECT_EQ(number(result[0]), (kCount - 1) / 2.0);
  EXPECT_EQ(number(result[1]), kCount - 1);
}

TEST_P(Statistics, BadInputIsRefusedInWords) {
  const at::Tensor draws = normal_draws({4, 20}).to(device());
  const auto refused = [](const char* text) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(text));
  };
  EXPECT_THAT([&] { rhat(draws[0]); }, refused("rhat: draws must have the shape [chain, draw"));
  EXPECT_THAT([&] { ess_bulk({}); }, refused("ess_bulk: got an undefined tensor"));
  EXPECT_THAT([&] { ess_tail(draws.to(at::kComplexDouble)); }, refused("real numbers"));
  EXPECT_THAT([&] { mcse_mean(draws.to_sparse()); }, refused("dense"));
  EXPECT_THAT([&] { nested_rhat(draws, 1); }, refused("at least 2 superchains"));
  EXPECT_THAT([&] { nested_rhat(draws, 5); }, refused("5 superchains but only 4 chains"));
  EXPECT_THAT([&] { quantiles(draws, {95}); }, refused("between 0 and 1, but got 95"));
  EXPECT_THAT([&] { quantiles(draws, {kNaN}); }, refused("between 0 and 1"));
  EXPECT_THAT([&] { rhat(draws[0][0].expand({1 << 16, 1 << 15})); }, refused("Thin the draws"));
}

}  // namespace
}  // namespace bayesgpu::test
