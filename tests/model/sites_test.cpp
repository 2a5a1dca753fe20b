#include <ATen/core/dispatch/Dispatcher.h>
#include <bayesgpu/bayesgpu.h>

#include <cmath>
#include <numbers>
#include <set>

#include "csrc/scope/call_observer.h"
#include "tests/model/engines.h"
#include "tests/model/operator_names.h"

// Sites with structure, missing parts, imputed values and named axes.

namespace bayesgpu {
namespace {

using test::normal;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

const double kNaN = std::nan("");

class SitesTest : public test::OnEngines {
 protected:
  // Models that are two ways to write one density.
  static void expect_same(const Model& model, const Model& reference,
                          const std::vector<double>& position) {
    const Result result = evaluate({model, {}}, position);
    const auto [value, gradient] =
        differentiate(Posterior(reference, {}).log_density(), at::tensor(position));
    EXPECT_NEAR(result.value, value.item<double>(), 1e-13 * std::abs(result.value));
    EXPECT_TRUE(at::tensor(result.gradient).allclose(gradient, 1e-10, 1e-11));
  }
};
BG_TEST_ON_DEVICES(SitesTest);

TEST_P(SitesTest, KeepsTheLogarithmOfAProbabilityThatUnderflows) {
  const Posterior posterior(
      [](Context& m, const Data&) {
        const at::Tensor p = m.sample("p", Dirichlet(at::tensor({2, 3, 4})));
        m.observe("category", Categorical(p), at::tensor({0, 2}));
        m.observe("counts", Multinomial(p), at::tensor({1, 0, 0}));
      },
      {});
  const at::Tensor values =
      posterior.constrain(at::tensor({-1600.0, 0.0}).unsqueeze(0).to(device()));
  EXPECT_EQ(values[0][0].item<double>(), 0);
  // The last logit is 1600 / sqrt(3), and the Jacobian adds 1 to each power.
  const double root = std::numbers::sqrt3;
  const double second = 1600 / (3 + root) - 1600 / root;
  const double powers = 4 * (second - 1600) + 3 * second;
  const Result result = evaluate(posterior, {-1600, 0});
  EXPECT_NEAR(result.value, std::log(3360 * root) + powers, 1e-10);
  EXPECT_NEAR(result.gradient[0], powers / -1600, 1e-12);
}

TEST_P(SitesTest, DoesNotFactoriseAMatrixParameter) {
  test::OperatorNames names;
  const auto model = [](bool copy) {
    return [copy](Context& m, const Data&) {
      const at::Tensor matrix = m.sample("R", LKJ(3, 2));
      m.observe("y", MultiNormal(0, copy ? matrix.clone() : matrix), at::tensor({0.3, 1.0, -2.0}));
    };
  };
  const LogDensity density = Posterior(model(false), {}).log_density();
  differentiate(density, density.example, &names);
  EXPECT_FALSE(names.seen.contains("aten::linalg_cholesky_ex"));
  expect_same(model(false), model(true), {0.4, -1, 0.7});
}

TEST_P(SitesTest, RejectsOnlyWhereAMatrixOrCutpointsAreInvalid) {
  const Posterior posterior(
      [](Context& m, const Data&) {
        const at::Tensor q = m.sample("q", Flat(), {2});
        m.observe("y", MultiNormal(0, at::eye(2) + q[0] * (1 - at::eye(2))), at::ones({2}));
        m.observe("z", OrderedLogistic(0, q), 0);
      },
      {});
  EXPECT_TRUE(std::isfinite(evaluate(posterior, {0.5, 1}).value));
  EXPECT_FALSE(std::isfinite(evaluate(posterior, {1.5, 2}).value));
  EXPECT_FALSE(std::isfinite(evaluate(posterior, {0.5, 0}).value));
  EXPECT_THAT(posterior.explain_failure(at::tensor({1.5, 2.0})),
              HasSubstr("[1, 1] under MultiNormal(mean = 0, covariance = [[1, 1.5], [1.5, 1]])"));
}

TEST_P(SitesTest, LeavesOutMissingRowsAndPartsOfVectors) {
  const at::Tensor y =
      at::tensor({0.3, 1.0, -2.0, kNaN, kNaN, kNaN, 0.5, kNaN, 1.5, kNaN, 2.0, kNaN}).view({4, 3});
  const auto model = [&](bool by_hand) {
    return [=](Context& m, const Data&) {
      const at::Tensor mean = m.sample("mean", Flat(), {3});
      const at::Tensor matrix = m.sample("matrix", FlatCovariance(), {3, 3});
      const at::Tensor root = at::linalg_cholesky(matrix);
      if (!by_hand) {
        const at::Tensor inverse = at::linalg_solve_triangular(root, at::eye(3), false);
        m.observe("a", MultiNormal(mean, matrix), y);
        m.observe("b", MultiNormalCholesky(mean, root.expand({4, 3, 3})), y);
        m.observe("c", MultiNormalPrecision(mean, inverse.t().mm(inverse)), y);
        m.observe("t", MultiStudentT(4, mean, matrix), y);
        return;
      }
      for (const int64_t row : {0, 2, 3}) {
        const at::Tensor kept = ~y[row].isnan();
        const at::Tensor part = matrix.index({kept}).t().index({kept});
        const at::Tensor value = y[row].index({kept});
        m.factor(std::to_string(row),
                 3 * MultiNormal(mean.index({kept}), part).log_prob(value) +
                     MultiStudentT(4, mean.index({kept}), part).log_prob(value));
      }
    };
  };
  expect_same(model(false), model(true), {0.1, -0.4, 0.9, 0.3, -0.2, 0.1, 0.5, -0.6, 0.2});
  EXPECT_THAT(Posterior(model(false), {}).notices()[0], HasSubstr("6 missing (NaN) values of 12"));
}

TEST_P(SitesTest, SkipsTheMissingStepsOfASeries) {
  const at::Tensor y = at::tensor({0.3, kNaN, 2.0, 0.1, kNaN, kNaN, kNaN, kNaN}).view({2, 4});
  const at::Tensor initial = at::tensor({0.3, 0.7});
  const auto model = [&](bool by_hand) {
    return [=](Context& m, const Data&) {
      const at::Tensor moves = m.sample("moves", Dirichlet(2), {2, 2});
      const LogNormal emission(m.sample("mean", Flat(), {2}), 0.8);
      if (!by_hand) {
        const HiddenMarkov series(initial, moves, emission);
        m.observe("y", series);
        m.deterministic("states", state_probs(series, y));
        return;
      }
      const auto density = [&](double value) { return emission.log_prob(value).exp(); };
      const at::Tensor third = (initial * density(0.3)).matmul(moves).matmul(moves) * density(2);
      m.factor("y", third.matmul(moves).dot(density(0.1)).log());
    };
  };
  const Posterior posterior(model(false), {{"y", y}});
  const std::vector<double> q = {0.4, -0.8, -1, 1};
  EXPECT_NEAR(evaluate(posterior, q).value, evaluate({model(true), {}}, q).value, 1e-13);
  EXPECT_THAT(evaluate(posterior, q).gradient,
              Pointwise(DoubleNear(1e-12), evaluate({model(true), {}}, q).gradient));
  // With nothing observed, the states follow the chain alone.
  const at::Tensor values = posterior.constrain(at::tensor(q).repeat({2, 1}).to(device()));
  const at::Tensor states = posterior.derive("states", values)[1][1].cpu();
  EXPECT_TRUE(states[1].allclose(initial.matmul(values[0].slice(0, 0, 4).view({2, 2}).cpu())));
}

// A site rescales where it may, and log_prob stays in logs.
TEST_P(SitesTest, ALongSeriesDoesNotUnderflow) {
  for (const bool one_way : {false, true}) {
    at::Tensor y = at::arange(one_way ? 6 : 150, at::kDouble).sin() * (one_way ? 1 : 30);
    y[1] = 60;
    const auto model = [&](bool in_logs) {
      return [=](Context& m, const Data&) {
        const at::Tensor p = m.sample("p", Uniform(0, 1), {2});
        const at::Tensor back = one_way ? at::zeros({}) : p[1];
        const HiddenMarkov series(at::tensor({1, 0}),
                                  at::stack({1 - p[0], p[0], back, 1 - back}).view({2, 2}),
                                  Normal(m.sample("mean", Flat(), {2}), 1));
        in_logs ? m.factor("y", series.log_prob(y)) : m.observe("y", series, y);
      };
    };
    expect_same(model(false), model(true), {0.4, -0.8, 0, 50});
  }
}

TEST_P(SitesTest, ImputesEachMissingEntry) {
  const Data data{{"x", at::tensor({0.5, kNaN, 2.0, kNaN})},
                  {"top", at::tensor({1, 3, 4, 5})},
                  {"whole", at::tensor({1.0, 2.0})}};
  const Posterior posterior(
      [](Context& m, const Data& d) {
        const at::Tensor b = m.sample("b", Flat());
        const at::Tensor x = m.impute("x", Uniform(0, d["top"]));
        m.impute("whole", Normal(b, 1));
        m.observe("y", Normal(m.deterministic("mean", b * x), 1), at::zeros({4}));
      },
      data);
  // A position of 0 is the middle of an interval, where prior and Jacobian make a quarter.
  double expected = 3 * std::log(0.25) + normal(1, 2, 1) + normal(2, 2, 1);
  for (const double x : {0.5, 1.5, 2.0, 2.5}) expected += normal(0, 2 * x, 1);
  const Result result = evaluate(posterior, {2, 0, 0});
  EXPECT_NEAR(result.value, expected, 1e-13);
  EXPECT_NEAR(result.gradient[2], -4 * 2.5 * 5 / 4, 1e-13);
  const at::Tensor values =
      posterior.constrain(at::tensor({2.0, 0.0, 0.0}).repeat({2, 1}).to(device()));
  EXPECT_TRUE(posterior.derive("mean", values)[1].cpu().equal(at::tensor({1.0, 3.0, 4.0, 5.0})));
  EXPECT_EQ(posterior.variables()[1].key(1), "x[3]");
  EXPECT_EQ(posterior.coordinate_name(1), "x[1]");
  EXPECT_THAT(posterior.notices(),
              ElementsAre(AllOf(HasSubstr("impute(\"x\")"), HasSubstr("2 missing"))));
}

TEST_P(SitesTest, ImputesPartsOfVectors) {
  const MultiNormal prior(1, at::tensor({2.0, 0.5, 0.5, 1.0}).view({2, 2}));
  const auto model = [&](Context& m, const Data&) {
    m.impute("x", prior, at::tensor({0.5, kNaN, 1.0, 2.0}).view({2, 2}));
  };
  const auto reference = [&](Context& m, const Data&) {
    const at::Tensor x =
        at::cat({at::tensor({0.5}), m.sample("x", Flat(), {1}), at::tensor({1.0, 2.0})});
    m.factor("prior", prior.log_prob(x.view({2, 2})));
  };
  expect_same(model, reference, {0.7});
  EXPECT_EQ(Posterior(model, {}).variables()[0].label(0), "x[0,1]");
}

TEST_P(SitesTest, SetsAndNamesStructuredParameters) {
  const Posterior posterior(
      [](Context& m, const Data&) {
        const at::Tensor p = m.sample("p", FlatSimplex(), {3});
        m.sample("c", Ordered(Flat(p[0])), {2});
        m.deterministic("twice", 2 * m.sample("R", LKJ(2, 1)));
      },
      {});
  EXPECT_EQ(posterior.dim(), 5);
  EXPECT_EQ(posterior.value_count(), 9);
  const at::Tensor wanted = at::tensor({0.2, 0.3, 0.5, 0.25, 7.0, 1.0, -0.6, -0.6, 1.0});
  const at::Tensor start = some_positions(2, 5);
  const at::Tensor values =
      posterior.constrain(posterior.with_values(start, {{"p", wanted.slice(0, 0, 3)},
                                                        {"c", wanted.slice(0, 3, 5)},
                                                        {"R", wanted.slice(0, 5).view({2, 2})}}));
  EXPECT_TRUE(values.cpu().allclose(wanted, 1e-13, 0));
  EXPECT_NEAR(posterior.derive("twice", values)[1][0][1].item<double>(), -1.2, 1e-14);
  EXPECT_EQ(posterior.coordinate_name(3), "c[1]");
  EXPECT_EQ(posterior.coordinate_name(4), "R (unconstrained coordinate 0)");
  EXPECT_THAT([&] { posterior.with_values(start, {{"p", at::ones({3})}}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("[1, 1, 1] for p")));
}

TEST(NamedSitesTest, KeepsAxesConstantsAndObservations) {
  Data data{{"y", at::tensor({1.0, kNaN, 5.0})}};
  data.set("group", at::tensor({0, 1, 1}), {"north", "south"});
  const Posterior posterior(
      [](Context& m, const Data& d) {
        m.dimension("term", {"intercept", "slope"});
        m.dimension("time", 3);
        const at::Tensor centre = m.constant("centre", d["y"].nanmean());
        const at::Tensor b = m.sample("b", Normal(0, 1), {"group", "term"});
        m.sample("R", LKJ(2, 1), {"term", "term"});
        const at::Tensor mean = m.deterministic("mean", b.sum().expand({3}), {"time"});
        m.observe("centred", Normal(mean, 1), d["y"] - centre);
      },
      data);
  const std::vector<Variable>& variables = posterior.variables();
  EXPECT_EQ(variables[0].label(3), "b[south,slope]");
  EXPECT_EQ(variables[0].key(3), "b[1,1]");
  EXPECT_THAT(variables[0].dims, ElementsAre("group", "term"));
  EXPECT_THAT(variables[1].dims, ElementsAre("term", "term_2"));
  EXPECT_EQ(variables[1].label(1), "R[intercept,slope]");
  EXPECT_THAT(variables[2].dims, ElementsAre("time"));
  EXPECT_EQ(posterior.constants().at(0).name, "centre");
  EXPECT_EQ(posterior.constants().at(0).value.item<double>(), 3);
  EXPECT_EQ(posterior.observations().at(0).name, "centred");
  EXPECT_TRUE(
      posterior.observations().at(0).value.allclose(at::tensor({-2.0, kNaN, 2.0}), 0, 0, true));
}

}  // namespace
}  // namespace bayesgpu
