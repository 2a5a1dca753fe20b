#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/distributions.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "csrc/model/transform.h"
#include "csrc/scope/log_density.h"

namespace bayesgpu {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

// The distribution whose arguments are the entries of a vector.
template <class Named, size_t Count>
Distribution make(const at::Tensor& arguments) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return Named(arguments[I]...);
  }(std::make_index_sequence<Count>());
}

struct Case {
  Distribution (*distribution)(const at::Tensor&);
  double value;
  std::vector<double> arguments;
  double log_prob = 0;
  /// With respect to the last argument.
  double gradient = 0;

  // The arguments, then the value.
  at::Tensor point() const {
    std::vector<double> entries = arguments;
    entries.push_back(value);
    return at::tensor(entries);
  }
  ValueAndGradient at(const at::Tensor& where) const {
    return differentiate({[this](const at::Tensor& q) { return distribution(q).log_prob(q[-1]); }},
                         where);
  }
  double log_prob_at(const at::Tensor& where) const { return at(where).value.item<double>(); }
  std::string name() const {
    return c10::str(distribution(point()).family().name, at::ArrayRef(arguments), " at ", value);
  }
};

// From the textbook formulas, in mpmath at 80 digits.
const std::vector<Case> kOrdinary = {
    {make<Normal, 2>, 0.3, {-1.2, 2.5}, -2.015229265078828},
    {make<HalfNormal, 1>, 0.7, {1.5}, -0.7401453496417807},
    {make<LogNormal, 2>, 2.2, {0.4, 0.6}, -1.4061523820545863},
    {make<Cauchy, 2>, -3, {0.5, 2}, -3.2396756140652014},
    {make<HalfCauchy, 1>, 4, {2.5}, -2.637633982027549},
    {make<StudentT, 3>, 1.5, {3, 8, 10}, -3.56699192164227},
    {make<StudentT, 3>, 1.5, {99, 0, 1}, -2.0451065353960214},
    {make<StudentT, 3>, 1.5, {101, 0, 1}, -2.045082205286942},
    {make<StudentT, 3>, 1.5, {1000000000000000.0, 0, 1}, -2.0439385332046727},
    {make<Uniform, 2>, 0.5, {-1, 3}, -1.3862943611198906},
    {make<Exponential, 1>, 0.8, {1.7}, -0.8293717489378297},
    {make<Gamma, 2>, 5.5, {25, 4}, -1.213416156392848},
    {make<Gamma, 2>, 0.3, {1, 2}, 0.09314718055994534},
    {make<Beta, 2>, 0.35, {2.5, 0.5}, -1.5232423615394635},
    {make<Beta, 2>, 0.35, {1, 1}, 0.0},
    {make<Bernoulli, 1>, 1, {0.3}, -1.2039728043259361},
    {make<Bernoulli, 1>, 0, {0.3}, -0.35667494393873234},
    {make<BernoulliLogit, 1>, 0, {1.3}, -1.5410084538329922},
    {make<BernoulliLogit, 1>, 1, {-2}, -2.1269280110429727},
    {make<BernoulliLogit, 1>, 1, {0}, -std::numbers::ln2},
    {make<Binomial, 2>, 3, {8, 0.6}, -2.088578839933598},
    {make<BinomialLogit, 2>, 3, {8, -0.4}, -1.2787703284644718},
    {make<BinomialLogit, 2>, 3, {8, 0}, -1.5198257537444133},
    {make<Poisson, 1>, 4, {2.5}, -2.0128909028513253},
    {make<PoissonLog, 1>, 4, {-0.3}, -5.118872051029664},
    {make<PoissonLog, 1>, 0, {1.1}, -3.0041660239464334},
};

TEST(DistributionTest, MatchesHighPrecisionValues) {
  for (const Case& c : kOrdinary) {
    EXPECT_NEAR(c.log_prob_at(c.point()), c.log_prob, 5e-14) << c.name();
  }
}

TEST(DistributionTest, GradientsMatchCentralDifferences) {
  for (const Case& c : kOrdinary) {
    const Distribution distribution = c.distribution(c.point());
    const auto& arguments = distribution.family().arguments;
    const at::Tensor gradient = c.at(c.point()).gradient;
    for (size_t i = 0; i <= arguments.size(); ++i) {
      const bool whole = i < arguments.size() ? arguments[i].domain == Domain::kCount
                                              : distribution.support().integer;
      if (whole) continue;
      const at::Tensor step = c.point().zero_();
      step[i] = 1e-6;
      const double slope =
          (c.log_prob_at(c.point() + step) - c.log_prob_at(c.point() - step)) / 2e-6;
      EXPECT_NEAR(gradient[i].item<double>(), slope, 1e-7) << c.name() << ", entry " << i;
    }
  }
}

TEST(DistributionTest, IsExactAtTheEdges) {
  const std::vector<Case> cases = {
      {make<Binomial, 2>, 7, {7, 1}, 0, 7},
      {make<Binomial, 2>, 0, {7, 0}, 0, -7},
      {make<Bernoulli, 1>, 0, {1e-20}, -1e-20, -1},
      {make<Poisson, 1>, 0, {0}, 0, -1},
      {make<PoissonLog, 1>, 0, {-kInf}, 0, 0},
      {make<BinomialLogit, 2>, 3, {8, 900}, -4495.9746483092649, -5},
      {make<BinomialLogit, 2>, 5, {8, -900}, -4495.9746483092649, 5},
      {make<BernoulliLogit, 1>, 1, {30}, -9.3576229688397368e-14, 9.357622968839299e-14},
      {make<BernoulliLogit, 1>, 0, {-30}, -9.3576229688397368e-14, -9.357622968839299e-14},
      {make<Beta, 2>, 0, {1, 4}, 1.3862943611198906, 0.25},
      {make<Gamma, 2>, 0, {1, 2}, std::numbers::ln2, 0.5},
  };
  for (const Case& c : cases) {
    const auto [value, gradient] = c.at(c.point());
    EXPECT_NEAR(value.item<double>(), c.log_prob, 1e-14 * std::abs(c.log_prob)) << c.name();
    EXPECT_NEAR(gradient[-2].item<double>(), c.gradient, 1e-14 * std::abs(c.gradient)) << c.name();
  }
}

TEST(DistributionTest, GivesImpossibleValuesNoMass) {
  for (const Case& c :
       std::vector<Case>{{make<Binomial, 2>, 6, {7, 1}}, {make<Poisson, 1>, 2, {0}}}) {
    EXPECT_EQ(c.log_prob_at(c.point()), -kInf) << c.name();
  }
  // Here the gradient is finite too, so that a mixture can give the component a weight of 0.
  const std::vector<Case> outside = {
      {make<HalfNormal, 1>, -1, {1}},    {make<LogNormal, 2>, -1, {0, 1}},
      {make<LogNormal, 2>, 0, {0, 1}},   {make<HalfCauchy, 1>, -1, {1}},
      {make<Uniform, 2>, 4, {-1, 3}},    {make<Exponential, 1>, -1, {1}},
      {make<Gamma, 2>, -1, {2, 1}},      {make<Beta, 2>, 1.5, {2, 2}},
      {make<BernoulliLogit, 1>, 2, {0}}, {make<Binomial, 2>, 9, {8, 0.5}},
      {make<Poisson, 1>, 3.7, {2}},      {make<PoissonLog, 1>, -1, {2}},
  };
  for (const Case& c : outside) {
    EXPECT_EQ(c.log_prob_at(c.point()), -kInf) << c.name();
    EXPECT_TRUE(c.at(c.point()).gradient.isfinite().all().item<bool>()) << c.name();
  }
}

TEST(DistributionTest, IsNeverFiniteForAnArgumentOutsideItsDomain) {
  const std::map<Domain, std::vector<double>> invalid = {{Domain::kReal, {std::nan("")}},
                                                         {Domain::kPositive, {0, -0.5, -1.5, -40}},
                                                         {Domain::kNonNegative, {-0.5}},
                                                         {Domain::kProbability, {-0.5, 1.5}},
                                                         {Domain::kCount, {-1, 8.5}}};
  std::vector<Case> cases = kOrdinary;
  // A count of 0 gives a logarithm no weight, yet must still notice a bad argument.
  cases.push_back({make<Poisson, 1>, 0, {1}});
  for (const Case& c : cases) {
    const auto arguments = c.distribution(c.point()).family().arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      for (const double bad : invalid.at(arguments[i].domain)) {
        const at::Tensor point = c.point();
        point[i] = bad;
        EXPECT_FALSE(std::isfinite(c.log_prob_at(point))) << c.name() << ", " << i << " = " << bad;
      }
    }
  }
}

TEST(DistributionTest, BroadcastsAndWidensOutsideAModel) {
  const at::Tensor counts = at::tensor({1, 2, 3}).view({3, 1});
  EXPECT_EQ(Uniform(0, at::tensor({4.0F, 8.0F})).log_prob(counts).sizes(), at::IntArrayRef({3, 2}));
  EXPECT_EQ(Poisson(1).log_prob(counts).scalar_type(), at::kDouble);
  EXPECT_TRUE(Flat(2).log_prob(counts).flatten().equal(at::tensor({-kInf, 0.0, 0.0})));
  EXPECT_THROW(Normal(at::tensor({1, 2}), at::tensor({1, 2, 3})), std::invalid_argument);
  EXPECT_THROW(Normal(at::Tensor(), 1), std::invalid_argument);
}

TEST(TransformTest, InvertsAndHasTheJacobianOfItsValue) {
  const at::Tensor u = at::tensor({-3.0, 0.0, 0.4, 5.0});
  for (const Support& support : {Support{0}, Support{-2}, Support{{}, 3}, Support{-1, 4}}) {
    const auto [variate, log_jacobian] = transform(support, u);
    const at::Tensor slope = (constrain(support, u + 1e-6) - constrain(support, u - 1e-6)) / 2e-6;
    const LogDensity sum{[&](const at::Tensor& q) { return constrain(support, q).sum(); }};
    EXPECT_TRUE(variate.value.equal(constrain(support, u)));
    EXPECT_TRUE(log_jacobian.exp().allclose(slope.abs(), 1e-7));
    EXPECT_TRUE(differentiate(sum, u).gradient.allclose(slope, 1e-7));
    EXPECT_TRUE(unconstrain(support, variate.value).allclose(u, 1e-12, 1e-12));
  }
}

TEST(TransformTest, KeepsItsDigitsNearBothBounds) {
  const at::Tensor u = at::tensor({100.0});
  EXPECT_DOUBLE_EQ(constrain({-1, 0}, u).item<double>(), -std::exp(-100));
  EXPECT_DOUBLE_EQ(constrain({0, 1}, -u).item<double>(), std::exp(-100));
  EXPECT_EQ(transform({0, 1}, u * 8).log_jacobian.item<double>(), -800);
}

}  // namespace
}  // namespace bayesgpu
