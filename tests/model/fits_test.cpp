#include <ATen/ops/linspace.h>
#include <bayesgpu/bayesgpu.h>
#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <numbers>

#include "tests/support/devices.h"

// Posteriors with closed forms. Independent parts share a model, so that there are few fits.

namespace bayesgpu {
namespace {

class FitsTest : public test::OnDevice {
 protected:
  static Fit expect_means(const Model& model, Options options,
                          const std::map<std::string, double>& means) {
    SCOPED_TRACE(options.engine);
    options.seed = 1;
    // A step of the autograd engine takes about as long for any number of chains.
    if (options.engine == "autograd" && !options.chains) options.chains = 256;
    options.device = GetParam();
    Fit fit = mcmc(model, {}, options);
    const Summary summary = fit.summary();
    EXPECT_TRUE(summary.converged) << summary;
    for (const auto& [key, mean] : means) {
      // Four standard errors: one false alarm in 16,000.
      EXPECT_NEAR(summary[key].mean, mean, 4 * summary[key].mcse_mean) << key;
    }
    return fit;
  }
};
BG_TEST_ON_DEVICES(FitsTest);

TEST_P(FitsTest, Float32GivesThePosteriorOrGivesWay) {
  // Each row adds 1 to the precision of the mean, in a way that cannot be condensed.
  const auto around = [](double centre) -> Model {
    const at::Tensor y = at::linspace(centre - 2, centre + 2, 400, at::kDouble);
    return [=](Context& m, const Data&) {
      m.factor("y", -(y - centre * m.sample("ratio", Flat())).abs().square() / 2);
    };
  };
  const Fit fine = expect_means(around(1), {.precision = "float32"}, {{"ratio", 1}});
  EXPECT_EQ(fine.info().precision, "float32");
  // Five standard errors of an sd, at an ESS of 1,000.
  EXPECT_NEAR(fine.summary()["ratio"].sd, 0.05, 5 * 0.05 / std::sqrt(2'000));

  const Fit coarse = expect_means(around(1e7), {.precision = "float32"}, {{"ratio", 1}});
  EXPECT_EQ(coarse.info().precision, "float64");
  EXPECT_THAT(coarse.info().notices, testing::Contains(testing::HasSubstr("float32")));
}

TEST_P(FitsTest, BoundsOrderAndCorrelationsOnBothEngines) {
  const auto model = [](Context& m, const Data&) {
    m.sample("b", Uniform(0, m.sample("a", Uniform(0, 1))));
    m.sample("c", Ordered(Normal(0, 1)), {3});
    m.deterministic("R2", m.sample("R", LKJ(3, 2)).square());
  };
  for (const char* engine : {"compiled", "autograd"}) {
    const Fit fit = expect_means(model, {.engine = engine},
                                 {{"a", 0.5},
                                  {"b", 0.25},
                                  {"c[0]", -0.846284},
                                  {"c[1]", 0},
                                  {"c[2]", 0.846284},
                                  {"R2[1,0]", 1.0 / 6},
                                  {"R2[2,0]", 1.0 / 6},
                                  {"R2[2,1]", 1.0 / 6}});
    EXPECT_TRUE((fit.draws("b") < fit.draws("a")).all().item<bool>());
  }
}

TEST_P(FitsTest, ProductsMaximaAndRecurrencesWithAsManyChainsAsRows) {
  constexpr int64_t kRows = 16;
  const auto model = [](Context& m, const Data&) {
    // The first are Beta(2, 1). The second have density 3 max(q) / 2, and so means of 9 / 16.
    m.factor("product", m.sample("p", Uniform(0, 1), {2}).prod().log());
    m.factor("maximum", m.sample("q", Uniform(0, 1), {2}).max().log());
    // The last state is a + 1, which is observed at 2.
    const at::Tensor a = m.sample("a", Normal(0, 1));
    const at::Tensor y = at::ones({3});
    at::Tensor s = at::zeros({3});
    for (int64_t t = 1; t < 3; ++t) s[t] = a * s[t - 1] + y[t];
    m.observe("last", Normal(s[2], 1), 2);
    m.observe("rows", Normal(m.sample("mean", Flat()), 1), at::arange(kRows));
  };
  for (const char* engine : {"compiled", "autograd"}) {
    expect_means(model, {.chains = kRows, .engine = engine},
                 {{"p[0]", 2.0 / 3}, {"q[1]", 9.0 / 16}, {"a", 0.5}, {"mean", 7.5}});
  }
}

TEST_P(FitsTest, ConjugateVectorsAndMatricesAndFlatPriors) {
  const at::Tensor scale = at::tensor({2.0, 0.5, 0.5, 1.0}).view({2, 2});
  const at::Tensor rows = at::tensor({1.0, 2.0, -1.0, 0.0, 3.0, 1.0}).view({3, 2});
  const auto model = [&](Context& m, const Data&) {
    m.observe("counts", Multinomial(m.sample("p", FlatSimplex(), {3})), at::tensor({5, 0, 2}));
    m.observe("rows", MultiNormal(0, m.sample("S", InverseWishart(9, scale))), rows);
    m.sample("W", Wishart(5, scale));
    m.deterministic("z2", m.sample("z", ZeroSumNormal(2), {4}).square());
    m.sample("cuts", Ordered(Flat(0, 4)), {3});
    m.sample("waits", Ordered(Exponential(1)), {2});
    m.deterministic("L2", m.sample("L", LKJCholesky(3, 2)).square());
    m.deterministic("R2", m.sample("R", FlatCorrelation(), {3, 3}).square());
    const at::Tensor factor = m.sample("F", FlatCovarianceCholesky(), {2, 2});
    m.factor("half_normals", factor.square() / -2);
  };
  expect_means(model, {.engine = "compiled"},
               {{"p[0]", 0.6},
                {"p[1]", 0.1},
                {"S[0,0]", 13.0 / 9},
                {"S[1,0]", 5.5 / 9},
                {"W[0,1]", 2.5},
                {"W[1,1]", 5},
                {"z2[0]", 3},
                {"z2[3]", 3},
                {"cuts[0]", 1},
                {"cuts[2]", 3},
                {"waits[0]", 0.5},
                {"waits[1]", 1.5},
                {"L2[2,0]", 1.0 / 6},
                {"R2[2,1]", 0.25},
                {"F[1,0]", 0},
                {"F[1,1]", std::sqrt(2 / std::numbers::pi)}});
}

TEST_P(FitsTest, RecoversStatesAndMissingValues) {
  const auto model = [](Context& m, const Data&) {
    // The two values lie under one component each, and the third under both alike.
    const at::Tensor y = at::tensor({0.5, 0.2, 1.5});
    const Mixture mixture(m.sample("w", Dirichlet(1), {2}), {Uniform(0, 2), Uniform(1, 3)});
    m.observe("y", mixture, y);
    m.deterministic("state", state_probs(mixture, y));
    const at::Tensor x = m.impute("x", Normal(0, 1), at::tensor({1.0, 2.0, std::nan("")}));
    m.observe("z", Normal(x, 1), at::tensor({0.0, 0.0, 3.0}));
  };
  expect_means(model, {.engine = "compiled"},
               {{"w[0]", 0.75}, {"state[2,0]", 0.75}, {"x[2]", 1.5}});
}

}  // namespace
}  // namespace bayesgpu
