#include <numbers>

#include "tests/workflow/fixtures.h"

namespace bayesgpu::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Prior : public OnDevice {
 protected:
  static Fit of(const std::string& body, const Data& data = {}) {
    return prior(source(body), data, {.seed = 1, .device = GetParam()});
  }
};

TEST_P(Prior, HasTheMomentsOfAHierarchyWithoutAnyOutcome) {
  const Fit fit = of(R"(
    mu = bg.sample("mu", bg.Normal(1, 3))
    theta = bg.sample("theta", bg.Normal(mu, 4), [2])
    bg.sample("u", bg.Flat(0, 12))
    bg.deterministic("gap", theta[1] - theta[0])
    bg.observe("y", bg.Normal(theta[0] * data["x"], 12))
)",
                     {{"x", column({0, 1, 1})}});
  expect_moments(fit.draws("theta").select(2, 1), 1, 5);
  expect_moments(fit.draws("gap"), 0, std::sqrt(32));
  expect_moments(fit.draws("u"), 6, std::sqrt(12));
  expect_moments(fit.draws("y").select(2, 2), 1, 13);
  expect_moments(fit.draws("y").select(2, 1) - fit.draws("theta").select(2, 0), 0, 12);
  EXPECT_THAT(fit.groups(), ElementsAre("prior", "prior_predictive"));
  EXPECT_EQ(fit.group("prior_predictive").variables().size(), 1);
  EXPECT_FALSE(fit.data().contains("y"));
}

TEST_P(Prior, NeedsNoOutcomeThatTheModelTransformsOrCensors) {
  const Fit fit = of(R"(
    mu = bg.sample("mu", bg.Normal(0, 3))
    y = data["y"].log()
    y = y - bg.constant("centre", y.mean())
    bg.deterministic("residual", y - mu)
    bg.observe("log_y", bg.Censored(bg.Normal(mu, 4), right=data["alive"]), y)
)",
                     {{"id", column({1, 2, 3})}});
  EXPECT_THAT(fit.draws("log_y").sizes(), ElementsAre(4, 1000, 3));
  expect_moments(fit.draws("log_y").select(2, 0), 0, 5);
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("\"residual\") is left out")));
  EXPECT_FALSE(fit.constants().contains("centre"));
}

TEST_P(Prior, RefusesWhatItCannotDraw) {
  const auto refuses = [](const std::string& body, const std::vector<std::string>& parts) {
    expect_refusal([&] { of("\n    a = bg.sample('a', bg.Normal(0, 1))\n    " + body + "\n"); },
                   parts);
  };
  refuses("bg.sample('b', bg.Flat(lower=0))", {"sample(\"b\")", "improper"});
  refuses("bg.sample('b', bg.Flat(0, a.exp()))", {"sample(\"b\")", "improper"});
  refuses("bg.factor('tilt', a)", {"factor(\"tilt\")"});
  refuses("bg.observe('y', bg.Normal(a * data['x'], 1))", {"no column \"x\""});
  refuses("bg.observe('y', bg.Normal(a + data['y'].mean(), 1))", {"no values of \"y\""});
}

TEST_P(Prior, OrdersAsTheDensityDoes) {
  const at::Tensor same = of("\n    bg.sample('c', bg.Ordered(bg.Normal(0, 1)), [3])\n").draws("c");
  expect_moments(same.select(2, 2), 0.846284, 0.747975);

  // The gap g is Normal(m, 2), so Normal(0, 3) overall, and must be positive. That pulls m up.
  const Fit fit = of(R"(
    m = bg.sample("m", bg.Normal(0, 1))
    bg.sample("c", bg.Ordered(bg.Normal(torch.stack([0 * m, m]), 1)))
)");
  const double mean = std::sqrt(2 / (3 * std::numbers::pi));
  expect_moments(fit.draws("m"), mean, std::sqrt(1 - mean * mean));
  expect_moments(fit.draws("c").diff(), 3 * mean, std::sqrt(3 - 9 * mean * mean));
}

TEST_P(Prior, RunsModelsThatBranchOrWriteInPlace) {
  const Fit fit = of(R"(
    a = bg.sample("a", bg.Normal(0, 1))
    mean = torch.zeros(2)
    mean[1] = a if a > 0 else -a
    bg.sample("b", bg.Normal(mean, 2))
)");
  expect_moments(fit.draws("b").select(2, 1) - fit.draws("a").abs(), 0, 2);
  const Fit batched = of(R"(
    mean = torch.zeros(2)
    mean[1] = bg.sample("a", bg.Normal(0, 1))
    bg.sample("b", bg.MultiNormal(mean, 4 * torch.eye(2)), [3, 2])
    bg.observe("k", bg.Mixture(torch.tensor([0.5, 0.5]), bg.Normal(mean, 1)))
)");
  expect_moments(batched.draws("b").select(3, 1) - batched.draws("a").unsqueeze(2), 0, 2);
  expect_moments(batched.draws("k"), 0, std::sqrt(1.5));
}

TEST_P(Prior, GivesNaNAndANoticeWhereAnArgumentIsImpossible) {
  const Fit fit = of("\n    bg.observe('y', bg.Normal(0, bg.sample('s', bg.Normal(1, 1))))\n");
  EXPECT_TRUE(fit.draws("y").isnan().equal(fit.draws("s") <= 0));
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("are NaN")));
}

TEST_P(Prior, DependsOnTheSeedAndNotOnTheThreads) {
  const Model model =
      source("\n    bg.sample('g', bg.Gamma(bg.sample('a', bg.Exponential(1)), 1), [5])\n");
  const auto draws = [&](uint64_t seed, int64_t threads) {
    return prior(model, {}, {.draws = 3000, .seed = seed, .device = GetParam(), .threads = threads})
        .draws("g");
  };
  EXPECT_TRUE(draws(1, 1).equal(draws(1, 3)));
  EXPECT_FALSE(draws(1, 1).equal(draws(1 + (uint64_t{1} << 32), 1)));
}

BG_TEST_ON_DEVICES(Prior);

}  // namespace
}  // namespace bayesgpu::test
