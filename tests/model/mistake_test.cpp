#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>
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

TEST(MistakeTest, Sites) {
  expect_mistake({"deterministic(\"b\")", "earlier site"}, BODY(m.deterministic("b", b)));
  expect_mistake({"\"lp\"", "Choose another"}, BODY(m.factor("lp", b)));
  expect_mistake({"sample(\"k\")", "discrete", "logsumexp"}, BODY(m.sample("k", Poisson(2))));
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
