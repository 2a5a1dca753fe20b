#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>
#include <bayesgpu/multivariate.h>
#include <gmock/gmock.h>

#include <cmath>

#include "csrc/model/posterior.h"

namespace bayesgpu {
namespace {

Data some_data() {
  return {{"y", at::tensor({1.0, 3.0, 2.0})},
          {"column", at::tensor({1.0, 3.0, 2.0}).view({3, 1})},
          {"fraction", at::tensor({3.0, 3.7, 1.0})},
          {"gappy", at::tensor({1.0, 2.0, std::nan("")})},
          {"one_based", at::tensor({1, 2, 3})},
          {"negative", at::tensor({0, -1, 1})}};
}

// Models below get the data and a vector of three parameters.
using Body = std::function<void(Context&, const Data&, const at::Tensor&)>;

Posterior posterior_of(const Body& body) {
  return {[=](Context& m, const Data& d) { body(m, d, m.sample("b", Normal(0, 1), {3})); },
          some_data()};
}

void expect_error(const std::function<void()>& action, const std::vector<std::string>& parts) {
  try {
    action();
    ADD_FAILURE() << "no error that says " << parts[0];
  } catch (const std::invalid_argument& error) {
    for (const std::string& part : parts) EXPECT_THAT(error.what(), testing::HasSubstr(part));
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("frame #")));
  }
}

void expect_mistake(const std::vector<std::string>& parts, const Body& body) {
  expect_error([&] { posterior_of(body); }, parts);
}

#define BODY(...)                                                  \
  [&]([[maybe_unused]] Context& m, [[maybe_unused]] const Data& d, \
      [[maybe_unused]] const at::Tensor& b) { __VA_ARGS__; }

TEST(MistakeTest, Shapes) {
  expect_mistake({"observe(\"column\")", "[3, 1]", "[3]"}, BODY(m.observe("column", Normal(b, 1))));
  expect_mistake({"observe(\"y\")", "[3, 3]"}, BODY(m.observe("y", Normal(b + d["column"], 1))));
  expect_mistake({"sample(\"c\")", "[2]", "[3]"}, BODY(m.sample("c", Normal(b, 1), {2})));
  expect_mistake({"sample(\"c\")", "negative"}, BODY(m.sample("c", Normal(0, 1), {-2})));
  expect_mistake({"\"y\"", "no levels"}, BODY(m.sample("c", Normal(0, 1), {"y"})));
  expect_mistake({"After sample(\"b\")", "size"}, BODY(m.factor("f", b + at::ones({2}))));
}

TEST(MistakeTest, Indices) {
  const std::vector<std::string> too_large = {"\"one_based\" is 3 in row 2", "0 to 2", "1-based"};
  const std::vector<std::string> negative = {"\"negative\" is -1", "1-based"};
  expect_mistake(too_large, BODY(b.index({d["one_based"]})));
  expect_mistake(too_large, BODY(b.index_select(0, d["one_based"])));
  expect_mistake(too_large, BODY(b.gather(0, d["one_based"])));
  expect_mistake(too_large, BODY(b.expand({5, 3}).index({at::indexing::Slice(), d["one_based"]})));
  expect_mistake(negative, BODY(b.index({d["negative"]})));
  expect_mistake(too_large, BODY(d["negative"].index({d["one_based"]})));
  expect_mistake(negative, BODY(b.take(d["negative"])));
  expect_mistake(negative, BODY(b[d["negative"][1]]));
  expect_mistake({"\"y\"", "kLong"}, BODY(b.index({d["y"]})));
  EXPECT_NO_THROW(posterior_of(BODY(b.index({d["one_based"] - 1}), b[-1], b.index({d["y"] > 1}))));
}

TEST(MistakeTest, Observations) {
  expect_mistake({"observe(\"fraction\")", "3.7 in row 1", "whole"},
                 BODY(m.observe("fraction", PoissonLog(b))));
  expect_mistake({"3 in row 1", "up to 2"}, BODY(m.observe("y", BinomialLogit(2, b))));
  expect_mistake({"-1 in row 1", "from 0"}, BODY(m.observe("negative", Exponential(b.exp()))));
  expect_mistake({"-inf in row 0"}, BODY(m.observe("z", Normal(b, 1), (d["y"] - 1).log())));
  expect_mistake({"every value is NaN"},
                 BODY(m.observe("z", Normal(b, 1), d["gappy"] - d["gappy"].mean())));
  expect_mistake({"no column \"z\""}, BODY(m.observe("z", Normal(b, 1))));
  EXPECT_NO_THROW(posterior_of(BODY(m.observe("y", PoissonLog(b)))));
}

TEST(MistakeTest, AValueWithNoResultIsNotMissing) {
  const std::vector<std::string> named = {"makes a NaN from column", "row 0"};
  expect_mistake(named, BODY(m.observe("z", Normal(b, 1), 2 * (d["y"] - 1.5).log())));
  expect_mistake(named, BODY(m.observe("z", Normal(b, 1), (d["y"] - 1.5).sqrt_())));
  expect_mistake(named, BODY(m.observe("z", Normal(b, 1), (d["y"] - 1) / (d["y"] - 1))));
  expect_mistake(named, BODY(m.impute("z", Normal(b, 1), (d["y"] - 1.5).log() + d["gappy"])));
  EXPECT_NO_THROW(posterior_of(BODY(m.observe("z", Normal(b, 1), (d["gappy"] + 1).log()))));
  EXPECT_NO_THROW(posterior_of(BODY(
      m.observe("z", Normal(b, 1), at::where(d["y"] > 1.5, (d["y"] - 1.5).log(), std::nan(""))))));
}

TEST(MistakeTest, MissingPredictors) {
  const std::vector<std::string> named = {"Column \"gappy\"", "row 2"};
  expect_mistake(named, BODY(m.observe("y", Normal(b * d["gappy"], 1))));
  expect_mistake(named, BODY(m.observe("y", Normal(b * (d["gappy"] - d["gappy"].mean()), 1))));
  expect_mistake(named, BODY(m.observe("gappy", Normal(b * d["gappy"], 1))));
  expect_mistake(named, BODY(m.observe("y", Normal(b, d["gappy"]))));
  expect_mistake(named, BODY(m.sample("c", Normal(0, d["gappy"]))));
  expect_mistake(named, BODY(b.index({d["gappy"].to(at::kLong)})));
  expect_mistake(named, BODY(b.index({d["gappy"]})));
  expect_mistake(named, BODY(m.observe("y", Normal(b * (d["gappy"] > 1), 1))));
  EXPECT_NO_THROW(posterior_of(BODY(m.observe("gappy", BinomialLogit(d["gappy"], b)))));
  EXPECT_NO_THROW(posterior_of(BODY(m.factor("f", b * d["gappy"].isfinite()))));
  EXPECT_NO_THROW(posterior_of(BODY(m.factor("f", at::where(d["gappy"].isnan(), b, d["gappy"])))));
}

TEST(MistakeTest, ConstantArguments) {
  expect_mistake({"sample(\"c\")", "sd of Normal is -1", "positive"},
                 BODY(m.sample("c", Normal(0, -1))));
  expect_mistake({"is 0 in row 0"}, BODY(m.observe("y", Normal(b, d["negative"]))));
  expect_mistake({"trials", "3.7"}, BODY(m.observe("y", BinomialLogit(d["fraction"], b))));
  expect_mistake({"prob", "from 0 to 1"}, BODY(m.observe("z", Bernoulli(1.5), 1)));
  expect_mistake({"lower = 2, upper = 1", "less than"}, BODY(m.sample("c", Uniform(2, 1))));
  expect_mistake({"finite", "Flat"}, BODY(m.sample("c", Uniform(0, INFINITY))));
}

TEST(MistakeTest, VectorsAndMatrices) {
  const at::Tensor halves = at::tensor({0.5, 0.5});
  const at::Tensor indefinite = at::tensor({1.0, 2.0, 2.0, 1.0}).view({2, 2});
  expect_mistake({"3 in row 2", "up to 2", "0-based: subtract 1"},
                 BODY(m.observe("one_based", CategoricalLogit(b))));
  expect_mistake({"probs of Categorical is [", "sum to 1"},
                 BODY(m.observe("z", Categorical(b.exp()), 0)));
  expect_mistake({"probs", "vector"}, BODY(Categorical{0.5}));
  expect_mistake({"cutpoints of OrderedLogistic is [1, 3, 2]", "increasing"},
                 BODY(m.observe("y", OrderedLogistic(b, d["y"]))));
  expect_mistake({"[1, 3, 2] is impossible", "sum to 1"}, BODY(m.observe("y", Dirichlet(b.exp()))));
  expect_mistake({"sum to 5"}, BODY(m.observe("y", Multinomial(b.softmax(0), 5))));
  expect_mistake({"concentration of Dirichlet is 0 in row 0"},
                 BODY(m.sample("c", Dirichlet(d["negative"]))));
  expect_mistake({"covariance of MultiNormal is [[1, 2], [2, 1]]", "positive definite"},
                 BODY(m.sample("c", MultiNormal(0, indefinite))));
  expect_mistake({"lower triangular"},
                 BODY(m.sample("c", MultiNormalCholesky(0, m.sample("R", LKJ(2, 1))))));
  expect_mistake({"symmetric"},
                 BODY(m.sample("c", MultiNormal(0, m.sample("L", LKJCholesky(2, 1))))));
  expect_mistake({"square matrix", "diag()"}, BODY(MultiNormal(b, b)));
  expect_mistake({"mean has shape [3]", "[2, 2]"}, BODY(MultiNormal(b, at::eye(2))));
  expect_mistake({"observe(\"y\")", "[3]", "[1]"},
                 BODY(m.observe("y", MultiNormal(0, at::eye(1)))));
  expect_mistake({"df is 2", "above 2"}, BODY(Wishart(2, at::eye(3))));
  expect_mistake({"dim is 0"}, BODY(LKJ(0, 2)));
  expect_mistake({"square"}, BODY(m.sample("c", FlatCovariance(), {2, 3})));
  expect_mistake({"at least one"}, BODY(m.sample("c", FlatSimplex(), {0})));
  expect_mistake({"sample(\"c\")", "Give the site a shape"},
                 BODY(m.sample("c", Ordered(Normal(0, 1)))));
  expect_mistake({"share their bounds"}, BODY(m.sample("c", Ordered(Uniform(0, d["y"])))));
  expect_mistake({"Ordered", "continuous"}, BODY(Ordered{Poisson(1)}));
  expect_mistake({"partly missing", "Dirichlet"}, BODY(m.observe("gappy", Dirichlet(b.exp()))));

  expect_mistake({"weights has 2", "3 components"}, BODY(Mixture(halves, Normal(b, 1))));
  expect_mistake({"Normal and Poisson"}, BODY(Mixture(halves, {Normal(b, 1), Poisson(1)})));
  expect_mistake({"observe(\"y\")", "sd of Normal is -1 in row 1"},
                 BODY(m.observe("y", Mixture(halves, Normal(b[0], at::tensor({1, -1}))))));
  expect_mistake({"transition of HiddenMarkov is [1, 2]", "sum to 1"},
                 BODY(m.observe("y", HiddenMarkov(halves, indefinite, Normal(halves, 1)))));
  expect_mistake({"3.7 in row 1", "whole"},
                 BODY(m.observe("fraction", HiddenMarkov(halves, at::eye(2), Poisson(halves)))));
  expect_mistake({"2 states", "[3, 3]"}, BODY(HiddenMarkov(halves, at::eye(3), Normal(b, 1))));
  expect_mistake({"no hidden states"}, BODY(state_probs(Normal(b, 1), d["y"])));
}

TEST(MistakeTest, ImputationConstantsAndAxes) {
  expect_mistake({"impute(\"gappy\")", "discrete"}, BODY(m.impute("gappy", Poisson(1))));
  expect_mistake({"2 in row 1", "up to 1"}, BODY(m.impute("gappy", Uniform(0, 1))));
  expect_mistake({"depends on a parameter"}, BODY(m.impute("z", Normal(0, 1), b)));
  expect_mistake({"constant(\"c\")", "depends on a parameter"}, BODY(m.constant("c", b.mean())));
  expect_mistake({"constant(\"c\")", "nanmean"}, BODY(m.constant("c", d["gappy"].mean())));
  expect_mistake({"\"axis\"", "dimension()"}, BODY(m.sample("c", Flat(), {"axis"})));
  expect_mistake({"labels are the same"}, BODY(m.dimension("axis", {"a", "b", "a"})));
  expect_mistake({"earlier dimension"}, BODY(m.dimension("axis", 2), m.dimension("axis", 2)));
  expect_mistake({"\"chain\""}, BODY(m.dimension("chain", 2)));
  expect_mistake({"[3]", "[2]"}, BODY(m.dimension("axis", 2), m.deterministic("c", b, {"axis"})));
}

TEST(MistakeTest, Sites) {
  expect_mistake({"deterministic(\"b\")", "earlier site"}, BODY(m.deterministic("b", b)));
  expect_mistake({"\"lp\"", "Choose another"}, BODY(m.factor("lp", b)));
  expect_mistake({"sample(\"k\")", "discrete", "logsumexp"}, BODY(m.sample("k", Poisson(2))));
  expect_mistake({"single values", "Truncated"},
                 BODY(m.sample("c", ZeroInflated(0.5, Gamma(2, 1)))));
  expect_mistake({"undefined"}, BODY(m.deterministic("u", {})));
  expect_error([] { Posterior([](Context&, const Data&) {}, {}); }, {"no parameters"});
  expect_error([] { Posterior({}, {}); }, {"empty"});
}

TEST(MistakeTest, ModelsThatChangeBetweenRuns) {
  int runs = 0;
  expect_mistake({"changed", "f1", "f0"}, BODY(m.factor("f" + std::to_string(runs++), b)));
  expect_mistake({"changed", "shape"}, BODY(m.sample("c", Flat(), {runs++})));
  runs = 0;
  expect_mistake({"changed", "its end"}, BODY(if (runs++ == 0) m.factor("f", b)));
  expect_mistake({"two different"}, BODY(m.factor("f", runs++)));
  expect_mistake({"random numbers"}, BODY(m.factor("f", b * at::randn({3}))));

  const at::Tensor outside = at::ones({3});
  expect_mistake({"made outside", "clone()"}, BODY(outside.mul_(2)));
  expect_mistake({"a parameter", "clone()"}, BODY(b[0] = 0));
  EXPECT_EQ(outside.sum().item<double>(), 3);
}

TEST(MistakeTest, NoPointInTheDomain) {
  expect_mistake({"positive-definite"}, BODY(at::linalg_cholesky(-at::eye(3) * b.exp())));
}

TEST(MistakeTest, BareDensities) {
  const auto identity = [](const at::Tensor& q) { return q; };
  expect_error([&] { as_model({identity, 0}); }, {"dim is 0"});
  expect_error([&] { as_model({{}, 2}); }, {"log_prob is empty"});
  expect_error([&] { Posterior(as_model({identity, 2}), {}); }, {"shape [2]", "Sum"});
}

}  // namespace
}  // namespace bayesgpu
