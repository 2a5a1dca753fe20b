// What every sampler must do, and then what is particular to each.

#include <ATen/ops/tensor.h>
#include <bayesgpu/mcmc.h>
#include <bayesgpu/multivariate.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "tests/mcmc/analytic_engine.h"
#include "tests/support/devices.h"

namespace bayesgpu::sampling {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kSamplers[] = {"auto", "nuts", "hmc", "rwmh", "slice"};

double mean_of(const at::Tensor& values) { return values.to(at::kDouble).mean().item<double>(); }

class Samplers : public test::OnDevice {
 protected:
  static Options with(const std::string& sampler, Options options = {}) {
    options.sampler = sampler;
    options.device = GetParam();
    options.seed = options.seed.value_or(1);
    return options;
  }

  /// Calls `check` on a long fit by each sampler, of enough chains for their spread to be an error.
  static void for_each_fit(const std::function<Fit(const Options&)>& sample,
                           const std::function<void(const Fit&)>& check) {
    for (const std::string sampler : kSamplers) {
      SCOPED_TRACE(sampler);
      const Fit fit = sample(with(sampler, {.chains = 64, .target_ess = 20'000}));
      EXPECT_THAT(fit.warnings(), IsEmpty());
      if (sampler != "auto") {
        EXPECT_EQ(fit.info().method, sampler);
      }
      check(fit);
    }
  }

  static void for_each_fit(const Target& target,
                           const std::function<void(const at::Tensor&)>& check) {
    for_each_fit([&](const Options& options) { return fit_target(target, options); },
                 [&](const Fit& fit) { check(fit.draws("q")); });
  }

  /// Second moments of the bivariate normal, from windows like this one.
  static Trace expect_exact_normal(Window window, double step_size) {
    AnalyticEngine engine(bivariate_normal());
    Chains chains = chains_at_origin(engine, 500, 2, device(), 1);
    chains.set_step_sizes(std::vector<double>(500, step_size));
    window.draws = 100;
    chains.run(window);
    window.draws = 1000;
    const Trace trace = chains.run(window);
    const at::Tensor x = trace.points[0].select(2, 0);
    const at::Tensor y = trace.points[0].select(2, 1);
    expect_mean(x * x, 1, 0.01);
    expect_mean(x * y, 1.8, 0.025);
    expect_mean(y * y, 9, 0.09);
    return trace;
  }
};
BG_TEST_ON_DEVICES(Samplers);

TEST_P(Samplers, RecoverACorrelatedNormal) {
  for_each_fit(pinned_sum(4, 0.1), [](const at::Tensor& q) {
    expect_mean(q.select(2, 0), 0, 0.01);
    expect_mean(q.select(2, 0).square(), 1 - 1 / 4.01, 0.015);
    expect_mean(q.sum(2).square(), 4 * 0.01 / 4.01, 0.0002);
  });
}

TEST_P(Samplers, RecoverASkewedTarget) {
  for_each_fit(log_gammas(3), [](const at::Tensor& q) {
    const at::Tensor gammas = q.exp();
    expect_mean(q.mean(2), 1 - std::numbers::egamma, 0.01);
    expect_mean(gammas.mean(2), 2, 0.02);
    expect_mean(gammas.square().mean(2), 6, 0.1);
  });
}

TEST_P(Samplers, RecoverAHeavyTailedTarget) {
  const Target student = independent(2, [](double x, double& slope) {
    slope = -4 * x / (3 + x * x);
    return -2 * std::log1p(x * x / 3);
  });
  for_each_fit(student, [](const at::Tensor& q) {
    for (const double cut : {1.0, 5.0}) {
      // The distribution function of Student's t with 3 degrees of freedom.
      const double t = cut / std::numbers::sqrt3;
      const double beyond = 1 - 2 * (t / (1 + t * t) + std::atan(t)) / std::numbers::pi;
      expect_mean(q.abs().gt(cut).to(at::kDouble).mean(2), beyond, beyond / 12);
    }
  });
}

TEST_P(Samplers, RecoverConstrainedParameters) {
  const auto model = [](Context& m, const Data&) {
    m.sample("shares", Dirichlet(at::tensor({2.0, 3.0, 5.0})));
    m.sample("inner", Uniform(0, m.sample("outer", Uniform(0, 1))));
  };
  for_each_fit([&](const Options& options) { return mcmc(model, {}, options); },
               [](const Fit& fit) {
                 EXPECT_EQ(fit.info().engine, "compiled");
                 expect_mean(fit.draws("shares").select(2, 0), 0.2, 0.002);
                 expect_mean(fit.draws("shares").select(2, 2).square(), 30.0 / 110, 0.002);
                 expect_mean(fit.draws("inner"), 0.25, 0.003);
                 expect_mean(fit.draws("outer").square(), 1.0 / 3, 0.003);
               });
}

TEST_P(Samplers, FindWildlyDifferentScalesFarFromTheStarts) {
  for (const char* sampler : kSamplers) {
    SCOPED_TRACE(sampler);
    const Fit fit = fit_target(normals({1, -3e3, 0}, {1e-6, 1, 1e6}), with(sampler));
    EXPECT_THAT(fit.warnings(), IsEmpty());
    expect_mean(fit.draws("q").select(2, 1), -3e3, 0.05);
    expect_mean((fit.draws("q").select(2, 0) - 1).square(), 1e-12, 1e-13);
    expect_mean(fit.draws("q").select(2, 2).square(), 1e12, 1e11);
  }
}

// The neck holds the 2.3% of the mass where v < -6, which an unrefined leapfrog never reaches.
TEST_P(Samplers, NeverPassAWrongFunnel) {
  for (const char* sampler : kSamplers) {
    for (uint64_t seed = 1; seed <= 10; ++seed) {
      SCOPED_TRACE(c10::str(sampler, ", seed ", seed));
      const Fit fit = fit_target(funnel(), with(sampler, {.seed = seed, .max_draws = 600}));
      if (!fit.converged()) continue;
      const at::Tensor v = fit.draws("q").select(2, 0);
      expect_mean(v, 0, 0.4);
      expect_mean(v.square(), 9, 2);
    }
  }
}

TEST_P(Samplers, HonourAnyWarmupAndTheSeedAlone) {
  for (const char* sampler : kSamplers) {
    for (const int64_t warmup : {0, 1, 20, 150}) {
      SCOPED_TRACE(c10::str(sampler, ", warm-up ", warmup));
      const auto fit = [&](int64_t threads) {
        const Options options{.chains = 9, .draws = 20, .warmup = warmup, .threads = threads};
        return fit_target(log_gammas(5), with(sampler, options));
      };
      const Fit first = fit(1);
      EXPECT_EQ(first.info().warmup, warmup);
      EXPECT_GT(first.summary()["q[0]"].sd, 0.3);
      EXPECT_TRUE(first.draws("q").equal(fit(2).draws("q")));
    }
  }
}

TEST_P(Samplers, TuneToTheirOwnAcceptanceRates) {
  for (const auto& [sampler, usual] :
       {std::pair{"nuts", 0.8}, {"hmc", 0.88}, {"rwmh", 0.2445}, {"slice", 0.4}}) {
    SCOPED_TRACE(sampler);
    Options options = with(sampler, {.draws = 100});
    const Fit fit = fit_target(log_gammas(20), options);
    EXPECT_NEAR(fit.info().target_accept, usual, 1e-9);
    EXPECT_NEAR(mean_of(fit.stats().acceptance_rate), usual, 0.07);
    options.target_accept = 0.6;
    EXPECT_NEAR(mean_of(fit_target(log_gammas(20), options).stats().acceptance_rate), 0.6, 0.12);
  }
}

TEST_P(Samplers, AutoTakesHmcUnlessThePosteriorOrTheOptionsCallForNuts) {
  const Fit normal = fit_target(pinned_sum(10, 0.1), with("auto"));
  EXPECT_EQ(normal.info().method, "hmc");
  EXPECT_LT(normal.summary().mean_steps, 1.5);
  EXPECT_LT(normal.info().warmup, 80);
  EXPECT_THAT(normal.summary().to_string(), HasSubstr("by hmc; 0 divergences"));
  EXPECT_EQ(fit_target(log_gammas(10), with("auto")).info().method, "hmc");

  EXPECT_EQ(fit_target(funnel(), with("auto", {.max_draws = 400})).info().method, "nuts");
  for (const Options& options : {Options{.target_accept = 0.8}, Options{.max_depth = 8},
                                 Options{.step_size = 0.5}, Options{.chains = 7}}) {
    const Fit fit = fit_target(standard_normal(3), with("auto", options));
    EXPECT_EQ(fit.info().method, "nuts");
    EXPECT_FALSE(fit.info().trajectory_length);
  }
}

TEST_P(Samplers, AutoLeavesHeavyTailsToNuts) {
  const Target cauchy = independent(1, [](double x, double& slope) {
    slope = -2 * x / (1 + x * x);
    return -std::log1p(x * x);
  });
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    EXPECT_EQ(fit_target(cauchy, with("auto", {.seed = seed})).info().method, "nuts") << seed;
  }
}

TEST_P(Samplers, HmcReachesTheEndsOfABanana) {
  const Target banana{2, [](const double* q, double* gradient, int64_t stride) {
                        const double residual = 2 * (q[stride] - 2 * q[0] * q[0]);
                        gradient[0] = -q[0] + 8 * q[0] * residual;
                        gradient[stride] = -2 * residual;
                        return -(q[0] * q[0] + residual * residual) / 2;
                      }};
  // Each fit's bias is within its own error, so it takes many short ones to show.
  constexpr int kFits = 30;
  const at::Tensor means = at::empty({kFits}, at::kDouble);
  for (int fit = 0; fit < kFits; ++fit) {
    means[fit] =
        fit_target(banana, with("hmc", {.seed = fit})).draws("q").select(2, 1).mean().cpu();
  }
  EXPECT_NEAR(means.mean().item<double>(), 2, 4 * means.std().item<double>() / std::sqrt(kFits));
}

TEST_P(Samplers, AutoReturnsToNutsIfHmcDoesNotMix) {
  // Two modes, each of which is a standard normal.
  const Target apart = independent(1, [](double x, double& slope) {
    slope = std::copysign(6, x) - x;
    return -slope * slope / 2;
  });
  const at::Tensor starts = at::tensor({-6.0, 6.0}).repeat({8}).unsqueeze(1);
  Options options = with("auto", {.chains = 16, .init = {{"q", starts}}});
  const Fit fit = fit_target(apart, options);
  EXPECT_FALSE(fit.converged());
  EXPECT_EQ(fit.info().method, "nuts");
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("afresh with NUTS")));
}

TEST_P(Samplers, HmcLearnsLongTrajectoriesForAWideDirectionOrTakesTheGivenOnes) {
  // A diagonal metric leaves one direction some 13 times wider than the other.
  const Target ridge = pinned_sum(2, 0.11);
  const Fit learned = fit_target(ridge, with("hmc", {.metric = "diagonal"}));
  EXPECT_GT(learned.info().trajectory_length.value_or(0), 5);
  EXPECT_LT(learned.info().trajectory_length.value_or(0), 16);
  EXPECT_THAT(learned.warnings(), IsEmpty());

  const Fit given =
      fit_target(log_gammas(3), with("hmc", {.draws = 200, .trajectory_length = 1.5}));
  EXPECT_EQ(given.info().trajectory_length, 1.5);
  // Refinement adds steps, but seldom.
  const at::Tensor lengths = given.stats().step_size * given.stats().n_steps;
  EXPECT_NEAR(lengths.quantile(0.02).item<double>(), 0.75, 0.03);
  EXPECT_NEAR(lengths.quantile(0.95).item<double>(), 1.5, 0.1);
}

TEST_P(Samplers, WithoutGradientsSampleADensityOfSteps) {
  // Mass 2 on (-1, 1), and half as much on (1, 3). The gradient is 0 throughout.
  const Target steps = independent(1, [](double x, double& slope) {
    slope = NAN;
    return x < -1 || x > 3 ? -INFINITY : x < 1 ? 0 : -std::numbers::ln2;
  });
  for (const char* sampler : {"rwmh", "slice"}) {
    SCOPED_TRACE(sampler);
    auto engine = std::make_unique<AnalyticEngine>(steps);
    // As an engine without a backward pass leaves them.
    engine->tamper = [](const auto&, const auto&, const at::Tensor& slopes) { slopes.zero_(); };
    const Fit fit = fit_with_engine(std::move(engine), 1, with(sampler, {.chains = 64}));
    EXPECT_THAT(fit.warnings(), IsEmpty());
    expect_mean(fit.draws("q").squeeze(2), 2.0 / 3, 0.03);
    EXPECT_THAT(fit.summary().to_string(), HasSubstr("evaluations a draw"));
    EXPECT_THAT(fit_target(standard_normal(2), with(sampler, {.draws = 12})).warnings(),
                Contains(HasSubstr("sampler=nuts")));
  }
}

TEST_P(Samplers, MatchedStepsFollowAStandardNormalAndLeaveOthersExact) {
  AnalyticEngine engine(standard_normal(500));
  Chains chains = chains_at_origin(engine, 8, 500, device(), 2);
  chains.set_step_sizes(std::vector<double>(8, 1.3));
  EXPECT_GT(chains.run({.draws = 5, .matched = true}).statistics[kAcceptance].min().item<double>(),
            1 - 1e-9);
  expect_exact_normal({.matched = true}, 1.1);
  expect_exact_normal(
      {.method = Method::kHmc, .matched = true, .length = 5, .log_length_range = 0.7}, 1.1);
}

// Steps of 2 are unstable, and a tolerance of 1 leaves many irreversible.
TEST_P(Samplers, RefinedStepsAreExact) {
  for (const Method method : {Method::kNuts, Method::kHmc}) {
    const Trace trace = expect_exact_normal(
        {.method = method, .tolerance = 1, .length = 6, .log_length_range = 0.7}, 2);
    EXPECT_EQ(trace.statistics[kDiverging].sum().item<double>(), 0);
  }
}

TEST_P(Samplers, RefinementReachesTheNeckOfAFunnel) {
  const Fit fit = fit_target(funnel(), with("nuts", {.chains = 32, .draws = 2000}));
  const at::Tensor v = fit.draws("q").select(2, 0);
  expect_mean(v, 0, 0.25);
  expect_mean(v.square(), 9, 1);
  EXPECT_LT(v.min().item<double>(), -7.5);
}

TEST_P(Samplers, AWallIsReportedAndSoonCostsNoRefinement) {
  const Target half_normal = independent(1, [](double x, double& slope) {
    slope = -x;
    return x > 0 ? -x * x / 2 : -INFINITY;
  });
  const Fit fit = fit_target(half_normal, with("nuts", {.draws = 1000}));
  EXPECT_THAT(fit.warnings(), Contains(HasSubstr("diverged")));
  EXPECT_LT(mean_of(fit.stats().n_steps.slice(1, 500)), 10);
  expect_mean(fit.draws("q").squeeze(2), std::sqrt(2 / std::numbers::pi), 0.02);
}

}  // namespace
}  // namespace bayesgpu::sampling
