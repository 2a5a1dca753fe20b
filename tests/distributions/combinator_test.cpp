#include <bayesgpu/bayesgpu.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

class Combinators : public OnDevice {};
BG_TEST_ON_DEVICES(Combinators);

TEST_P(Combinators, GivePosteriorsWithKnownMeans) {
  const auto model = [](Context& m, const Data& data) {
    // Only if the retained mass is divided out does a bound keep its prior.
    const at::Tensor bound = m.sample("bound", Normal(1, 0.5));
    m.sample("above", Truncated(StudentT(7, 0.5, 1.5), bound));
    m.sample("far", Truncated(Normal(0, 1), 50, 51));
    // Two events in a time at risk of 8, so the posterior is Gamma(5, 10).
    const at::Tensor rate = m.sample("rate", Gamma(3, 2));
    m.observe("time",
              Censored(Truncated(Exponential(rate), data["entry"], data["end"]), data["running"]));
    // Two zeros in five, so the posterior is Beta(4, 6).
    const at::Tensor prob = m.sample("prob", Beta(2, 3));
    m.observe("amount", ZeroInflated(prob, Gamma(0.5, 2)));
    // An angle may be observed in any turn.
    m.observe("heading", VonMises(m.sample("angle", VonMises(0.2, 30)), 30));
  };
  const Data data = {{"time", at::tensor({2.0, 3.5, std::nan(""), 4.0})},
                     {"entry", at::tensor({0.0, 1.0, 0.0, 0.5})},
                     {"end", at::full({4}, kInf)},
                     {"running", at::tensor({0, 1, 0, 0})},
                     {"amount", at::tensor({0.0, 1.5, 0.2, 0.0, 3.0})},
                     {"heading", at::tensor({0.6 + 2 * std::numbers::pi})}};
  const Fit fit = mcmc(model, data, {.seed = 5, .device = GetParam()});
  EXPECT_EQ(fit.info().engine, "compiled");
  const std::vector<std::pair<const char*, double>> means = {
      {"bound", 1}, {"far", 50.019984}, {"rate", 0.5}, {"prob", 0.4}, {"angle", 0.4}};
  for (const auto& [name, mean] : means) {
    const at::Tensor draws = fit.draws(name);
    ASSERT_GT(ess_bulk(draws).item<double>(), 400) << name;
    EXPECT_NEAR(draws.mean().item<double>(), mean, 4 * mcse_mean(draws).item<double>()) << name;
  }
}

TEST(CombinatorTest, CensoringComesLastInAnyOrderOfNesting) {
  const Distribution right = Censored(Exponential(0.5), 1);
  EXPECT_NEAR(Truncated(right, 1, 4).log_prob(2).item<double>(),
              std::log((std::exp(-1) - std::exp(-2)) / (std::exp(-0.5) - std::exp(-2))), 1e-14);
  EXPECT_NEAR(ZeroInflated(0.3, right).log_prob(0).item<double>(), std::log(0.7), 1e-14);
}

TEST(CombinatorTest, TruncationKeepsALogarithmThatOnlyTheTransformKnows) {
  const Variate underflowed{at::zeros({}, at::kDouble), at::full({}, -800, at::kDouble)};
  EXPECT_NEAR(Truncated(Gamma(2, 1), 0, 50).unchecked_log_prob(underflowed).item<double>(), -800,
              1e-12);
}

TEST(CombinatorTest, ExplainsMistakes) {
  const auto expect_error = [](const char* text, const std::function<void(Context&)>& body) {
    const auto model = [&](Context& m, const Data& /*data*/) {
      m.sample("unused", Normal(0, 1));
      body(m);
    };
    EXPECT_THAT([&] { mcmc(model, {}); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(text)));
  };
  const at::Tensor y = at::tensor({1.0, 2.0});
  const at::Tensor mask = at::tensor({0, 1});
  expect_error("lower must be less", [](Context&) { Truncated(Normal(0, 1), 2, 1); });
  expect_error("Flat lacks", [](Context&) { Truncated(Flat(), 0); });
  expect_error("impossible", [&](Context& m) { m.observe("y", Truncated(Poisson(2), 2), y); });
  expect_error("right + left",
               [&](Context& m) { m.observe("y", Censored(Normal(0, 1), mask, mask), y); });
  expect_error("right", [&](Context& m) { m.observe("y", Censored(Normal(0, 1), -mask), y); });
  expect_error("ZeroInflated", [](Context& m) { m.sample("x", ZeroInflated(0.3, Gamma(2, 1))); });
  expect_error("10000", [](Context&) { BetaBinomial(1e9, 2, 3).log_cdf(5); });
}

}  // namespace
}  // namespace bayesgpu::test
