#include "csrc/model/posterior.h"

#include <ATen/Context.h>
#include <bayesgpu/bayesgpu.h>
#include <c10/core/InferenceMode.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "csrc/engine/engine.h"
#include "csrc/scope/constant_cache.h"
#include "kernels/platform.h"
#include "tests/model/engines.h"

namespace bayesgpu {
namespace {

using test::normal;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const double kNaN = std::nan("");

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

void frogs(Context& m, const Data& data) {
  auto alpha = m.sample("alpha", Normal(0, 1.5));
  auto beta = m.sample("beta", Normal(0, 1), {2});
  auto logit = alpha + beta.index({data["pred"]});
  m.deterministic("p", logit.sigmoid());
  m.observe("surv", BinomialLogit(data["density"], logit));
}

void nested_uniforms(Context& m, const Data& /*data*/) {
  m.sample("b", Uniform(0, m.sample("a", Uniform(0, 1))));
}

class PosteriorTest : public test::OnEngines {};
BG_TEST_ON_DEVICES(PosteriorTest);

TEST_P(PosteriorTest, ComputesTheReedfrogsDensityAndItsDeterministic) {
  const Data data = read_data("examples/data/reedfrogs.csv");
  const Posterior posterior(frogs, data);
  const std::vector<double> q = {0.4, 1.1, -0.7};
  double value = normal(q[0], 0, 1.5) + normal(q[1], 0, 1) + normal(q[2], 0, 1);
  std::vector<double> gradient = {-q[0] / 2.25, -q[1], -q[2]};
  const at::Tensor derived = posterior.derive("p", at::tensor(q).to(device()).repeat({2, 1}));
  for (int64_t row = 0; row < 48; ++row) {
    const auto n = data["density"][row].item<double>();
    const auto k = data["surv"][row].item<double>();
    const auto group = 1 + data["pred"][row].item<int64_t>();
    const double p = sigmoid(q[0] + q[group]);
    value += std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) + k * std::log(p) +
             (n - k) * std::log(1 - p);
    gradient[0] += k - n * p;
    gradient[group] += k - n * p;
    EXPECT_NEAR(derived[1][row].item<double>(), p, 1e-15);
  }
  const Result result = evaluate(posterior, q);
  EXPECT_NEAR(result.value, value, 1e-11);
  EXPECT_THAT(result.gradient, testing::Pointwise(testing::DoubleNear(1e-11), gradient));
  EXPECT_FALSE(posterior.log_density().writes_in_place);
  EXPECT_TRUE(make_autograd_engine(posterior.log_density(), {device(), 8})->capturable());
}

TEST_P(PosteriorTest, LeavesMissingObservationsOut) {
  // The missing row's sd is missing too, and must not reach the gradient.
  const Data data{{"y", at::tensor({0.5, kNaN, 2.5})}, {"sd", at::tensor({1.0, kNaN, 1.0})}};
  const Posterior posterior(
      [](Context& m, const Data& d) { m.observe("y", Normal(m.sample("mean", Flat()), d["sd"])); },
      data);
  const Result result = evaluate(posterior, {0});
  EXPECT_NEAR(result.value, -5.0878770664093455, 1e-14);
  EXPECT_EQ(result.gradient[0], 3);
  EXPECT_THAT(posterior.notices(), ElementsAre(AllOf(HasSubstr("\"y\""), HasSubstr("1 missing"))));
}

TEST_P(PosteriorTest, GivesARowWithNoExposureNoWeight) {
  const Data data{{"y", at::tensor({0.0, 3.0})}, {"exposure", at::tensor({0.0, 2.0})}};
  for (const bool logarithmic : {false, true}) {
    const auto model = [=](Context& m, const Data& d) {
      const at::Tensor b = m.sample("b", Flat());
      m.observe("y", logarithmic ? Distribution(PoissonLog(d["exposure"].log() + b))
                                 : Poisson(d["exposure"] * b.exp()));
    };
    const Result result = evaluate({model, data}, {0});
    EXPECT_NEAR(result.value, 3 * std::log(2) - 2 - std::log(6), 1e-14);
    EXPECT_NEAR(result.gradient[0], 1, 1e-14);
  }
}

TEST_P(PosteriorTest, IsExactAtTheEdgesOfALikelihood) {
  struct Edge {
    std::function<Distribution(const at::Tensor&)> likelihood;
    double observed, parameter, log_prob, gradient;
  };
  const auto binomial = [](const at::Tensor& p) { return Binomial(7, p); };
  for (const Edge& edge :
       std::vector<Edge>{{binomial, 7, 1, 0, 7},
                         {binomial, 0, 0, 0, -7},
                         {[](const at::Tensor& rate) { return Poisson(rate); }, 0, 0, 0, -1},
                         {[](const at::Tensor& x) { return BinomialLogit(8, x); }, 3, 900,
                          -4495.9746483092649, -5},
                         {[](const at::Tensor& x) { return BernoulliLogit(x); }, 1, 30,
                          -9.3576229688397368e-14, 9.357622968839299e-14}}) {
    const auto model = [&](Context& m, const Data&) {
      m.observe("y", edge.likelihood(m.sample("x", Flat())), edge.observed);
    };
    const LogDensity density = Posterior(model, {}).log_density();
    const EngineSettings settings{device(), kTileLanes};
    for (const auto& engine :
         {make_autograd_engine(density, settings), make_compiled_engine(density, settings)}) {
      const auto [value, gradient] = evaluate(*engine, {edge.parameter});
      EXPECT_NEAR(value, edge.log_prob, 1e-14 * std::abs(edge.log_prob)) << engine->name();
      EXPECT_NEAR(gradient[0], edge.gradient, 1e-14 * std::abs(edge.gradient)) << engine->name();
    }
  }
}

TEST_P(PosteriorTest, DoesNotFreezeABoundThatDependsOnAParameter) {
  const Posterior posterior(nested_uniforms, {});
  // Prior and Jacobian together are two standard logistic densities, whatever a is.
  const Result result = evaluate(posterior, {1.3, -0.4});
  EXPECT_NEAR(result.value, std::log(sigmoid(1.3) * sigmoid(-1.3) * sigmoid(0.4) * sigmoid(-0.4)),
              1e-14);
  EXPECT_NEAR(result.gradient[0], 1 - 2 * sigmoid(1.3), 1e-14);
  const at::Tensor positions = some_positions(5, 2);
  EXPECT_TRUE(posterior.constrain(positions).allclose(positions.sigmoid().cumprod(1), 1e-14, 0));
}

TEST_P(PosteriorTest, ConstrainsWithoutRunningTheLikelihood) {
  for (const bool dependent : {false, true}) {
    int likelihoods = 0;
    const Posterior posterior(
        [&](Context& m, const Data&) {
          const at::Tensor a = m.sample("a", Exponential(1));
          const at::Tensor b = m.sample("b", Flat({}, dependent ? Operand(a) : 2), {2, 1});
          ++likelihoods;
          m.observe("y", Normal(b.sum(), a), 0.5);
        },
        {});
    likelihoods = 0;
    const at::Tensor u = some_positions(4, 3).exp();
    const at::Tensor a = u.slice(1, 0, 1);
    const at::Tensor values = posterior.constrain(u.log());
    EXPECT_TRUE(values.slice(1, 0, 1).allclose(a));
    EXPECT_TRUE(values.slice(1, 1).allclose(dependent ? a - u.slice(1, 1) : 2 - u.slice(1, 1)));
    EXPECT_EQ(likelihoods, 0);
  }
}

TEST_P(PosteriorTest, KeepsLogarithmsWhereAParameterRoundsToItsBound) {
  const Posterior posterior(
      [](Context& m, const Data&) {
        m.sample("p", Beta(0.5, 0.5), {2});
        m.sample("g", Gamma(0.5, 1));
      },
      {});
  const Result result = evaluate(posterior, {800, -800, -800});
  EXPECT_NEAR(result.value, -1200 - 2.5 * std::log(std::numbers::pi), 1e-11);
  EXPECT_THAT(result.gradient, ElementsAre(-0.5, 0.5, 0.5));
}

TEST_P(PosteriorTest, RejectsWhatBecomesInvalidAtRunTime) {
  const std::vector<std::function<Distribution(const at::Tensor&)>> likelihoods = {
      [](const at::Tensor& t) { return Normal(0, t); },
      [](const at::Tensor& t) { return Gamma(t, 1); },
      [](const at::Tensor& t) { return Uniform(0, t.exp()); }};
  for (const auto& likelihood : likelihoods) {
    const Posterior posterior(
        [&](Context& m, const Data&) { m.observe("y", likelihood(m.sample("t", Flat())), 1.5); },
        {});
    EXPECT_TRUE(std::isfinite(evaluate(posterior, {1}).value));
    EXPECT_FALSE(std::isfinite(evaluate(posterior, {-0.5}).value));
    EXPECT_THAT(posterior.explain_failure(at::tensor({-0.5}).to(device())),
                AllOf(HasSubstr("observe(\"y\")"), HasSubstr("value 1.5 under")));
    const LogDensity density = posterior.log_density();
    EXPECT_TRUE(differentiate(density, density.example).value.isfinite().item<bool>());
    EXPECT_TRUE(make_autograd_engine(density, {device(), 8})->capturable());
  }
}

TEST_P(PosteriorTest, RunsARecurrenceEverywhere) {
  const auto model = [](Context& m, const Data& data) {
    const at::Tensor a = m.sample("a", Flat());
    at::Tensor y = data["y"];
    y -= 1;
    at::Tensor s = at::zeros({3});
    for (int64_t t = 1; t < 3; ++t) s[t] = a * s[t - 1] + y[t];
    m.factor("f", m.deterministic("s", s).square());
  };
  const Posterior posterior(model, {{"y", at::tensor({0.0, 3.0, 4.0})}});
  const Result result = evaluate(posterior, {0.5});
  EXPECT_EQ(result.value, 4 + 16);
  EXPECT_EQ(result.gradient[0], 16);
  EXPECT_TRUE(posterior.derive("s", at::tensor({0.5, 1.0}).view({2, 1}).to(device()))
                  .cpu()
                  .equal(at::tensor({0.0, 2.0, 4.0, 0.0, 2.0, 5.0}).view({2, 3})));
}

TEST_P(PosteriorTest, FollowsEveryBranchOfAModel) {
  const auto model = [](Context& m, const Data&) {
    const bool high = m.sample("a", Normal(0, 1)).item<double>() > 0;
    m.deterministic("twice", 2 * m.sample("b", Uniform(0, high ? 10 : 1)));
  };
  const Posterior posterior(model, {});
  const at::Tensor values =
      posterior.constrain(at::tensor({-1.0, 0.0, 1.0, 0.0}).view({2, 2}).to(device()));
  EXPECT_TRUE(posterior.derive("twice", values).cpu().equal(at::tensor({1.0, 10.0})));
  const auto engine = make_autograd_engine(posterior.log_density(), {device(), kTileLanes});
  EXPECT_NEAR(evaluate(*engine, {1, 0}).value, normal(1, 0, 1) + std::log(0.25), 1e-14);
}

TEST_P(PosteriorTest, DerivesLargeModelsInChunks) {
  int runs = 0;
  const Posterior posterior(
      [&](Context& m, const Data&) {
        ++runs;
        m.deterministic("mean", (m.sample("a", Flat()) * at::ones({1 << 20})).mean());
      },
      {});
  runs = 0;
  const at::Tensor values = some_positions(20, 1);
  EXPECT_TRUE(posterior.derive("mean", values).allclose(values.flatten()));
  EXPECT_EQ(runs, 2);
}

TEST_P(PosteriorTest, SetsParametersOnTheirOwnScale) {
  const Posterior posterior(nested_uniforms, {});
  const at::Tensor start = some_positions(2, 2);
  const at::Tensor a = at::tensor({0.5, 0.8});
  const at::Tensor both = posterior.with_values(start, {{"a", a}, {"b", at::tensor(0.25F)[0]}});
  EXPECT_TRUE(
      posterior.constrain(both).cpu().allclose(at::tensor({0.5, 0.25, 0.8, 0.25}).view({2, 2})));
  EXPECT_TRUE(posterior.with_values(start, {{"a", a}}).select(1, 1).equal(start.select(1, 1)));

  const auto error_has = [](const char* text) {
    return testing::ThrowsMessage<std::invalid_argument>(HasSubstr(text));
  };
  EXPECT_THAT([&] { posterior.with_values(start, {{"c", a}}); }, error_has("It has a, b"));
  EXPECT_THAT([&] { posterior.with_values(start, {{"a", a.repeat(2)}}); }, error_has("shape [4]"));
  EXPECT_THAT([&] { posterior.with_values(start, {{"a", a * 2}}); }, error_has("value 1 for a"));
  EXPECT_THAT([&] { posterior.derive("a", start); }, error_has("no deterministic \"a\""));
}

TEST_P(PosteriorTest, TakesABareDensityInInferenceMode) {
  const c10::InferenceMode inference;
  const Posterior posterior(as_model({[](const at::Tensor& q) { return -q.dot(q); }, 2}), {});
  const Result result = evaluate(posterior, {1, 2});
  EXPECT_EQ(result.value, -5);
  EXPECT_THAT(result.gradient, ElementsAre(-2, -4));
  EXPECT_EQ(posterior.coordinate_name(1), "q[1]");
  EXPECT_TRUE(posterior.constrain(some_positions(3, 2)).equal(some_positions(3, 2)));
}

TEST_P(PosteriorTest, TakesAFamilyOfTheUsersOwn) {
  const auto rayleigh = std::make_shared<Family>(Family{
      .name = "Rayleigh",
      .arguments = {{"scale", Domain::kPositive}},
      .support = [](const Family::Arguments&) { return Support{.lower = 0}; },
      .log_prob =
          [](const Variate& x, const Family::Arguments& a) {
            const at::Tensor variance = a[0].tensor().square();
            return (x.value / variance).log() - x.value.square() / (2 * variance);
          },
      .draw =
          [](const Family::Arguments& a, at::IntArrayRef shape, const at::Generator& generator) {
            at::Tensor waits = at::zeros(shape, at::dtype(at::kDouble).device(generator.device()));
            return a[0].tensor() * waits.exponential_(0.5, generator).sqrt();
          }});
  at::Generator generator = at::globalContext().defaultGenerator(device()).clone();
  generator.set_current_seed(1);
  // The sd is 1.31, so this is four standard errors.
  EXPECT_NEAR(Distribution(rayleigh, {2}).draw({10000}, generator).mean().item<double>(),
              std::sqrt(2 * std::numbers::pi), 0.053);
  const Posterior posterior(
      [&](Context& m, const Data&) { m.sample("r", {rayleigh, {m.sample("s", Flat())}}); }, {});
  EXPECT_NEAR(evaluate(posterior, {2, 0}).value, std::log(0.25) - 0.125, 1e-15);
  EXPECT_FALSE(std::isfinite(evaluate(posterior, {-2, 0}).value));
}

// The meta device holds no values, so a host read would throw. It has only some operators.
TEST(SiteTest, RunsOnAnotherDeviceWithoutFurtherTransfers) {
  const auto model = [](Context& m, const Data& data) {
    const at::Tensor sd = m.sample("sd", Gamma(2, 1));
    const at::Tensor mean = m.sample("mean", Flat(sd));
    m.observe("y", Cauchy(mean * data["density"], sd), data["propsurv"].log());
  };
  const Posterior posterior(model, read_data("examples/data/reedfrogs.csv"));
  const at::Tensor positions =
      at::ones({8, posterior.dim()}, at::device(at::kMeta).dtype(at::kDouble));
  ConstantCache constants;
  differentiate_batch(posterior.log_density(), positions, &constants);
  EXPECT_GT(constants.copies_made(), 0);
  EXPECT_TRUE(
      differentiate_batch(posterior.log_density(), positions, &constants).gradient.is_meta());
  EXPECT_EQ(constants.copies_made(), 0);
}

TEST(SiteTest, TakesShapesAndLabelsInEveryForm) {
  Data data;
  data.set("a", at::tensor({0, 1}), {"no", "yes"});
  data.set("b", at::tensor({0, 2}), {"x", "y", "z"});
  const Posterior posterior(
      [](Context& m, const Data& d) {
        m.sample("scalar", Normal(0, 1), {});
        m.sample("empty", Normal(0, 1), {0});
        m.sample("one", Normal(0, 1), {"a"});
        m.sample("two", Normal(0, 1), {"a", "b"});
        m.sample("mixed", Normal(0, 1), {d.levels("a"), "b", size_t{1}});
        m.sample("like", Normal(0, 1), d["a"].sizes());
        m.sample("own", Normal(d["a"], 1));
      },
      data);
  std::vector<std::vector<int64_t>> shapes;
  for (const Variable& variable : posterior.variables()) shapes.push_back(variable.shape);
  EXPECT_EQ(shapes, (decltype(shapes){{}, {0}, {2}, {2, 3}, {2, 3, 1}, {2}, {2}}));
  EXPECT_EQ(posterior.dim(), 19);
  EXPECT_EQ(posterior.coordinate_name(8), "two[yes,z]");
  EXPECT_EQ(posterior.coordinate_name(10), "mixed[0,y,0]");
  EXPECT_EQ(posterior.constrain(at::zeros({2, 19}, at::kDouble)).sizes(), at::IntArrayRef({2, 19}));
}

TEST(SiteTest, ExplainsRejectionsAndBadGradients) {
  const Posterior posterior(
      [](Context& m, const Data&) {
        const at::Tensor x = m.sample("x", Normal(0, 1), {2});
        m.factor("root", at::where(x[1] > 0, x[1].sqrt(), 0.0));
        m.factor("matrix", at::linalg_cholesky(at::eye(2) * x[0]));
      },
      {});
  EXPECT_GT(posterior.log_density().example.min().item<double>(), 0);
  EXPECT_THAT(posterior.explain_failure(at::tensor({1.0, -1.0})),
              AllOf(HasSubstr("factor(\"root\") has gradient NaN"), HasSubstr("x[1]")));
  EXPECT_THAT(posterior.explain_failure(at::tensor({-1.0, 1.0})),
              AllOf(HasSubstr("after factor(\"root\")"), HasSubstr("positive-definite")));
}

}  // namespace
}  // namespace bayesgpu
