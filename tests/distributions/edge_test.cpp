#include <ATen/CPUGeneratorImpl.h>
#include <bayesgpu/distributions.h>
#include <bayesgpu/multivariate.h>
#include <bayesgpu/tensor_functions.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "tests/distributions/table.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

struct Edge {
  const char* name;
  /// The value, then the arguments.
  std::vector<double> point;
  double log_prob;
  /// In the last argument. Not checked where the value is impossible.
  double slope = 0;
};

// From closed forms, or mpmath at 80 digits.
const std::vector<Edge> kEdges = {
    {"Binomial", {7, 7, 1}, 0, 7},
    {"Binomial", {0, 7, 0}, 0, -7},
    {"Binomial", {6, 7, 1}, -kInf},
    {"Bernoulli", {0, 1e-20}, -1e-20, -1},
    {"Poisson", {0, 0}, 0, -1},
    {"Poisson", {2, 0}, -kInf},
    {"Poisson", {3.7, 2}, -kInf},
    {"PoissonLog", {0, -kInf}, 0, 0},
    {"NegativeBinomial2", {0, 0, 3}, 0, 0},
    {"NegativeBinomial2Log", {0, -kInf, 3}, 0, 0},
    {"Geometric", {0, 1}, 0, 1},
    {"BinomialLogit", {3, 8, 900}, -4495.9746483092649, -5},
    {"BinomialLogit", {5, 8, -900}, -4495.9746483092649, 5},
    {"BernoulliLogit", {1, 30}, -9.3576229688397368e-14, 9.357622968839299e-14},
    {"BernoulliLogit", {0, -30}, -9.3576229688397368e-14, -9.357622968839299e-14},
    {"Beta", {0, 1, 4}, 1.3862943611198906, 0.25},
    {"Gamma", {0, 1, 2}, std::numbers::ln2, 0.5},
    {"Weibull", {0, 1, 2}, -std::numbers::ln2, -0.5},
    {"Weibull", {0, 3, 2}, -kInf},
    {"F", {0, 2, 5}, 0, 0},
    {"LogNormal", {0, 0.5, 2}, -kInf},
    {"InverseGamma", {0, 3, 2}, -kInf},
};

class Edges : public OnDevice {};
BG_TEST_ON_DEVICES(Edges);

TEST_P(Edges, AreExactOnBothEngines) {
  std::vector<Group> groups;
  for (const Edge& edge : kEdges) {
    nlohmann::json spec = {edge.name};
    nlohmann::json slopes = {nullptr, nullptr};
    for (size_t i = 1; i < edge.point.size(); ++i) {
      spec.push_back("parameter");
      slopes.push_back(i + 1 == edge.point.size() ? nlohmann::json(0) : nlohmann::json());
    }
    groups.emplace_back(spec, nlohmann::json::array({{edge.point, slopes, nullptr}}));
  }
  for (const bool compiled : {false, true}) {
    const std::vector<at::Tensor> results = evaluate(groups, compiled, device());
    for (size_t i = 0; i < kEdges.size(); ++i) {
      SCOPED_TRACE(groups[i].describe(0) + (compiled ? ", compiled" : ""));
      const at::Tensor actual = results[i][0][0];
      const auto& [name, point, log_prob, slope] = kEdges[i];
      if (std::isinf(log_prob)) {
        EXPECT_EQ(actual[0].item<double>(), log_prob);
        continue;
      }
      EXPECT_NEAR(actual[0].item<double>(), log_prob, 1e-14 * std::abs(log_prob));
      EXPECT_NEAR(actual[-1].item<double>(), slope, 1e-14 * std::abs(slope));
    }
  }
}

// The exact values differ from the Poisson's by -1.5 / phi to first order, so there is no room for
// a jump where a formula might switch.
TEST(EdgeTest, NegativeBinomialTendsSmoothlyToPoisson) {
  const at::Tensor phi = at::linspace(8, 100, 2000, at::kDouble).mul(std::numbers::ln10).exp();
  const at::Tensor expected = -2.6205195676272536 - 1.5 / phi;
  EXPECT_TRUE(NegativeBinomial2(9, phi).log_prob(12).allclose(expected, 1e-12, 0));
  EXPECT_TRUE(NegativeBinomial2Log(std::log(9), phi).log_prob(12).allclose(expected, 1e-12, 0));
}

TEST(EdgeTest, ARowWithNoExposureAddsNothingToTheGradientOfATail) {
  const at::Tensor rate = at::tensor({2.0}).requires_grad_();
  const at::Tensor mean = rate * 0;
  const at::Tensor total = Poisson(mean).log_cdf(3) + NegativeBinomial2(mean, rate).log_cdf(3) +
                           Binomial(5, mean).log_cdf(3);
  total.backward();
  EXPECT_EQ(total.item<double>(), 0);
  EXPECT_EQ(rate.grad().item<double>(), 0);
}

TEST(EdgeTest, DrawsFarInATailHaveTheRightMean) {
  const at::Generator generator = at::detail::createCPUGenerator(3);
  const at::Tensor draws = Truncated(Normal(0, 1), 50, 51).draw({40'000}, generator);
  // Four standard errors, for a standard deviation of 0.02.
  EXPECT_NEAR(draws.mean().item<double>(), 50.019984, 4e-4);
  EXPECT_GT(Truncated(Normal(0, 1), 1e8).draw({}, generator).item<double>(), 1e8 - 1e-9);
  EXPECT_THROW(Truncated(Poisson(0), 1).draw({2}, generator), std::invalid_argument);
}

TEST(EdgeTest, HugeCountsKeepTheirVarianceAndTheirLastDigit) {
  const at::Generator generator = at::detail::createCPUGenerator(4);
  constexpr int64_t kCount = 40'000;
  const std::vector<std::tuple<Distribution, double, double>> cases = {
      {Poisson(1e15), 1e15, 1e15},
      {Binomial(4e15, 0.75), 3e15, 7.5e14},
      {Hypergeometric(1e9, 2e9, 2e9), 5e8, 1.875e8}};
  for (const auto& [distribution, mean, variance] : cases) {
    const at::Tensor draws = distribution.draw({kCount}, generator);
    const at::Tensor z = (draws - mean) / std::sqrt(variance);
    // Four standard errors each.
    EXPECT_NEAR(z.mean().item<double>(), 0, 0.02);
    EXPECT_NEAR(z.square().mean().item<double>(), 1, 0.029);
    EXPECT_NEAR(draws.fmod(2).mean().item<double>(), 0.5, 0.01);
  }
}

TEST(EdgeTest, BroadcastsAndWidensOutsideAModel) {
  const at::Tensor counts = at::tensor({1, 2, 3}).view({3, 1});
  EXPECT_EQ(Uniform(0, at::tensor({4.0F, 8.0F})).log_prob(counts).sizes(), at::IntArrayRef({3, 2}));
  EXPECT_EQ(Poisson(1).log_prob(counts).scalar_type(), at::kDouble);
  EXPECT_TRUE(Flat(2).log_prob(counts).flatten().equal(at::tensor({-kInf, 0.0, 0.0})));
  EXPECT_THROW(Normal(at::tensor({1, 2}), at::tensor({1, 2, 3})), std::invalid_argument);
  EXPECT_THROW(Normal(at::Tensor(), 1), std::invalid_argument);
}

TEST(EdgeTest, FlatPriorsAddNothingOnTheirSupport) {
  const at::Tensor factor = at::tensor({1.0, 0.0, 0.6, 0.8}).view({2, 2});
  const at::Tensor matrix = factor.mm(factor.t());
  const std::vector<std::pair<Distribution, at::Tensor>> cases = {
      {FlatSimplex(), at::tensor({0.3, 0.7})},
      {FlatSumToZero(), at::tensor({0.3, -0.3})},
      {FlatCovariance(), 3 * matrix},
      {FlatCovarianceCholesky(), 3 * factor},
      {FlatCorrelation(), matrix},
      {FlatCorrelationCholesky(), factor}};
  for (const auto& [distribution, value] : cases) {
    EXPECT_EQ(distribution.log_prob(value).item<double>(), 0) << distribution.family().name;
    EXPECT_EQ(distribution.log_prob(value - 9).item<double>(), -kInf) << distribution.family().name;
  }
}

const bool kCovered =
    covers({"Flat", "FlatSimplex", "FlatSumToZero", "FlatCovariance", "FlatCovarianceCholesky",
            "FlatCorrelation", "FlatCorrelationCholesky"});

}  // namespace
}  // namespace bayesgpu::test
