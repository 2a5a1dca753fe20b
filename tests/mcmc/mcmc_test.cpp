#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/mcmc.h>
#include <c10/core/InferenceMode.h>
#include <gmock/gmock.h>
#include <torch/cuda.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/mcmc/analytic_engine.h"
#include "tests/support/devices.h"

namespace bayesgpu::sampling {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

at::Tensor doubles(const std::vector<double>& values) { return to_tensor(values, at::kCPU); }

/// Four standard errors: one false alarm in 16,000.
void expect_mean(const Fit& fit, const std::string& key, double expected) {
  const EntrySummary entry = fit.summary()[key];
  ASSERT_GT(entry.ess_bulk, 400) << key;
  EXPECT_NEAR(entry.mean, expected, 4 * entry.mcse_mean) << key;
}

/// For a normal, whose squares mix about as well as its tails.
void expect_sd(const Fit& fit, const std::string& key, double expected) {
  const EntrySummary entry = fit.summary()[key];
  const double ess = std::min(entry.ess_bulk, entry.ess_tail) / 2;
  EXPECT_NEAR(entry.sd / expected, 1, 4 / std::sqrt(2 * ess)) << key;
}

double mean_steps(const Fit& fit) {
  return fit.stats().n_steps.to(at::kDouble).mean().item<double>();
}

/// Three counts with a Gamma(2, 1) prior on their rate, whose posterior is Gamma(14, 4).
void counts(Context& m, const Data& /*data*/) {
  const auto rate = m.sample("rate", Gamma(2, 1));
  m.deterministic("wait", rate.reciprocal());
  m.observe("y", Poisson(rate), doubles({3, 4, 5}));
}

class Mcmc : public test::OnDevice {
 protected:
  static Options on_device(Options options) {
    options.device = GetParam();
    options.seed = options.seed.value_or(1);
    return options;
  }
};
BG_TEST_ON_DEVICES(Mcmc);

TEST_P(Mcmc, DefaultsRecoverAConjugatePosteriorWithAnyNumberOfChains) {
  for (const int64_t chains : {1, 4, 13, 48, 512, 4096}) {
    SCOPED_TRACE(chains);
    const Fit fit = mcmc(counts, {}, on_device({.chains = chains}));
    EXPECT_THAT(fit.warnings(), IsEmpty());
    EXPECT_EQ(fit.info().engine, "compiled");
    EXPECT_EQ(fit.draws("rate").device().type(), device().type());
    EXPECT_EQ(fit.chain_count(), chains);
    EXPECT_EQ(fit.info().superchains >= 32, chains >= 128);
    EXPECT_GE(fit.summary()["rate"].ess_tail, 1000);
    EXPECT_GT(fit.info().gradients, chains * (fit.info().warmup + fit.draw_count()));
    expect_mean(fit, "rate", 14.0 / 4);
    expect_mean(fit, "wait", 4.0 / 13);
  }
}

TEST_P(Mcmc, AutogradEngineWorksUnderInferenceMode) {
  const c10::InferenceMode inference;
  const Fit fit = mcmc(counts, {}, on_device({.chains = 64, .draws = 50, .engine = "autograd"}));
  EXPECT_EQ(fit.info().engine, "autograd");
  expect_mean(fit, "rate", 14.0 / 4);
}

TEST_P(Mcmc, TheSeedAloneDecidesTheDraws) {
  const int threads = at::get_num_threads();
  const Fit fit = mcmc(counts, {}, {.chains = 40, .device = GetParam(), .threads = 1});
  EXPECT_EQ(at::get_num_threads(), threads);
  const auto draws = [](uint64_t seed) {
    return mcmc(counts, {}, on_device({.chains = 40, .seed = seed, .threads = 3})).draws("rate");
  };
  EXPECT_TRUE(draws(fit.info().seed).equal(fit.draws("rate")));
  EXPECT_FALSE(draws(5).equal(draws(5 + (1UL << 32))));
  EXPECT_NE(mcmc(counts, {}, {.draws = 1, .device = GetParam()}).info().seed, fit.info().seed);
}

TEST_P(Mcmc, TheHostProgramsThreadsDoNotChangeALowRankFit) {
  const auto draws = [](int threads) {
    const int previous = at::get_num_threads();
    at::set_num_threads(threads);
    const Fit fit = fit_target(pinned_sum(80, 0.5), on_device({.chains = 24, .draws = 5}));
    at::set_num_threads(previous);
    EXPECT_EQ(fit.info().metric, "low_rank");
    return fit.draws("q");
  };
  EXPECT_TRUE(draws(1).equal(draws(2)));
}

TEST_P(Mcmc, StopsAtTheTargetOrTheCapOrTheGivenLength) {
  const Fit long_run = mcmc(counts, {}, on_device({.chains = 16, .target_ess = 20000}));
  EXPECT_GE(long_run.summary()["rate"].ess_bulk, 20000);
  EXPECT_LT(long_run.summary()["rate"].ess_bulk, 60000);

  const Fit capped = mcmc(counts, {}, on_device({.chains = 2, .max_draws = 70}));
  EXPECT_EQ(capped.draw_count(), 70);
  EXPECT_FALSE(capped.converged());
  EXPECT_THAT(capped.info().notices, Contains(HasSubstr("max_draws")));

  for (const int64_t draws : {1, 7, 333}) {
    const Fit fit = mcmc(counts, {}, on_device({.chains = 3, .draws = draws, .thin = 2}));
    EXPECT_EQ(fit.draws("rate").sizes(), at::IntArrayRef({3, draws}));
    EXPECT_EQ(fit.info().target_ess, 400);
  }
}

TEST_P(Mcmc, RecoversWildlyDifferentScalesWithShortTrajectories) {
  const at::Tensor sds = doubles({1e-6, 1, 1e6});
  const Density density{[=](const at::Tensor& q) { return -(q / sds).square().sum() / 2; }, 3};
  for (const int64_t chains : {1, 16}) {
    const Fit fit = mcmc(density, on_device({.chains = chains}));
    EXPECT_THAT(fit.warnings(), IsEmpty());
    EXPECT_LT(mean_steps(fit), 8);
    for (int i = 0; i < 3; ++i) {
      expect_mean(fit, c10::str("q[", i, "]"), 0);
      expect_sd(fit, c10::str("q[", i, "]"), sds[i].item<double>());
    }
  }
}

TEST_P(Mcmc, FindsAPosteriorFarFromItsStarts) {
  const Fit fit = fit_target(normals({1e6, -3e4, 0}, {1, 1e-3, 1e3}), on_device({}));
  EXPECT_THAT(fit.warnings(), IsEmpty());
  expect_mean(fit, "q[0]", 1e6);
  expect_mean(fit, "q[1]", -3e4);
  expect_sd(fit, "q[2]", 1e3);
}

TEST_P(Mcmc, FindsTimestampsWhoseSpreadIsUnknown) {
  const at::Tensor noise = doubles({-2, -1, 0, 1, 2}).repeat({40});
  const auto model = [=](Context& m, const Data& /*data*/) {
    const auto mean = m.sample("mean", Flat());
    m.observe("time", Normal(mean, m.sample("sd", HalfNormal(5))), noise + 1.7e9);
  };
  const Fit fit = mcmc(model, {}, on_device({}));
  EXPECT_THAT(fit.warnings(), IsEmpty());
  expect_mean(fit, "mean", 1.7e9);
}

TEST_P(Mcmc, StartsAtTheModeDoNoHarm) {
  const Fit fit = fit_target(normals({0, 0, 0}, {1e-3, 1, 1e3}),
                             on_device({.init = {{"q", doubles({0, 1e-15, 1})}}}));
  EXPECT_THAT(fit.warnings(), IsEmpty());
  EXPECT_LT(mean_steps(fit), 10);
  expect_sd(fit, "q[2]", 1e3);
}

TEST_P(Mcmc, ChoosesAndHonoursMetrics) {
  for (const auto& [dim, expected] : {std::pair{3, "dense"}, {40, "low_rank"}, {150, "low_rank"}}) {
    const Fit fit = fit_target(pinned_sum(dim, 0.05), on_device({.chains = 16, .draws = 150}));
    EXPECT_EQ(fit.info().metric, expected);
    // A diagonal metric takes hundreds.
    EXPECT_LT(mean_steps(fit), 32) << dim;
    expect_sd(fit, "q[0]", std::sqrt(1 - 1 / (dim + 0.05 * 0.05)));
  }
  EXPECT_EQ(fit_target(standard_normal(5), on_device({})).info().metric, "diagonal");
  for (const char* metric : {"diagonal", "low_rank", "dense"}) {
    const Fit fit = fit_target(pinned_sum(14, 1), on_device({.metric = metric}));
    EXPECT_EQ(fit.info().metric, metric);
    expect_sd(fit, "q[0]", std::sqrt(14.0 / 15));
  }
}

TEST_P(Mcmc, AWarmupOfAnyLengthIsThatLong) {
  for (const int64_t chains : {1, 5}) {
    for (const int64_t warmup : {0, 1, 19, 20, 21, 39, 150, 1000}) {
      SCOPED_TRACE(c10::str(chains, " chains, warm-up ", warmup));
      const Fit fit = fit_target(bivariate_normal(),
                                 on_device({.chains = chains, .draws = 5000, .warmup = warmup}));
      EXPECT_EQ(fit.info().warmup, warmup);
      if (warmup >= 19) expect_mean(fit, "q[1]", 0);
      EXPECT_TRUE(fit.draws("q").isfinite().all().item<bool>());
    }
  }
}

TEST_P(Mcmc, ASuppliedStepSizeAndMetricSurviveWhenNothingIsLearned) {
  // Under any other metric this step size diverges or crawls.
  const at::Tensor covariance = at::eye(3, at::kDouble) - 1 / (3 + 1e-6);
  Options options = on_device({.chains = 8, .draws = 400, .step_size = 0.7});
  options.init = {{"q", doubles({1, -1, 0})}};
  options.inverse_metric = covariance;
  for (const int64_t warmup : {0, 1, 19}) {
    options.warmup = warmup;
    const Fit fit = fit_target(pinned_sum(3, 1e-3), options);
    EXPECT_EQ(fit.info().metric, "dense");
    EXPECT_LT(mean_steps(fit), 8);
    expect_sd(fit, "q[0]", std::sqrt(2.0 / 3));
    if (warmup == 0) {
      EXPECT_TRUE(fit.stats().step_size.eq(0.7).all().item<bool>());
    }
  }
  options.warmup = 0;
  options.inverse_metric = doubles({1e-8, 1, 1e8});
  options.init = {{"q", doubles({0, 0, 0})}};
  expect_sd(fit_target(normals({0, 0, 0}, {1e-4, 1, 1e4}), options), "q[2]", 1e4);
}

TEST_P(Mcmc, TunesToTheAcceptanceRateAndKeepsToTheDepth) {
  for (const double target : {0.6, 0.8, 0.95}) {
    const Fit fit = fit_target(log_gammas(30), on_device({.target_accept = target}));
    EXPECT_NEAR(fit.stats().acceptance_rate.mean().item<double>(), target, (1 - target) / 2);
  }
  const Fit shallow = fit_target(standard_normal(30), on_device({.draws = 20, .max_depth = 1}));
  EXPECT_TRUE(shallow.stats().n_steps.eq(1).all().item<bool>());
  EXPECT_TRUE(shallow.stats().reached_max_treedepth.any().item<bool>());
}

void bounded_by_a_parameter(Context& m, const Data& /*data*/) {
  m.observe("reading", Uniform(0, m.sample("t", Normal(0, 1)).exp()), 1.5);
}

TEST_P(Mcmc, StartsAreRetriedChainByChain) {
  const Fit fit = mcmc(bounded_by_a_parameter, {}, on_device({.chains = 512}));
  // The posterior is Normal(-1, 1) cut off below log 1.5.
  const double cut = std::log(1.5) + 1;
  const double tail = std::erfc(cut / std::numbers::sqrt2) / 2;
  expect_mean(fit, "t", std::exp(-cut * cut / 2) / std::sqrt(2 * M_PI) / tail - 1);
  EXPECT_GT(fit.draws("t").min().item<double>(), std::log(1.5));
}

TEST_P(Mcmc, AStartThatCannotBeFoundNamesTheSite) {
  const auto far_away = [](Context& m, const Data&) {
    m.observe("reading", Uniform(0, m.sample("t", Normal(0, 1)).exp()), 1000);
  };
  EXPECT_THAT([&] { mcmc(far_away, {}, on_device({})); },
              ThrowsMessage<std::invalid_argument>(AllOf(HasSubstr("reading"), HasSubstr("init"))));
  const Options one_bad = on_device({.chains = 3, .init = {{"t", doubles({1, -1, 1})}}});
  EXPECT_THAT(
      [&] { mcmc(bounded_by_a_parameter, {}, one_bad); },
      ThrowsMessage<std::invalid_argument>(AllOf(HasSubstr("reading"), HasSubstr("chain 1"))));
  const Fit fit = mcmc(far_away, {}, on_device({.draws = 20, .init = {{"t", at::full({}, 7.0)}}}));
  EXPECT_GT(fit.draws("t").min().item<double>(), std::log(1000));
}

TEST_P(Mcmc, ChainsThatFindNoStartBorrowOne) {
  // One random start in a hundred falls inside.
  const Target narrow{1, [](const double* x, double* gradient, int64_t) {
                        *gradient = -*x * 1e6;
                        return std::abs(*x) < 0.02 ? -*x * *x * 5e5 : -INFINITY;
                      }};
  const Fit fit = fit_target(narrow, on_device({.chains = 32}));
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("No random start")));
  expect_sd(fit, "q[0]", 1e-3);
}

TEST_P(Mcmc, ImproperPosteriorsEndAndAreNamed) {
  const auto separated = [](Context& m, const Data&) {
    m.observe("y", BernoulliLogit(m.sample("odds", Flat())), doubles({1, 1, 1}));
  };
  const auto unused = [](Context& m, const Data&) {
    m.sample("used", Normal(0, 1));
    m.sample("idle", Flat());
  };
  EXPECT_THAT(mcmc(separated, {}, on_device({})).warnings(), Contains(HasSubstr("odds")));
  const Fit fit = mcmc(unused, {}, on_device({}));
  EXPECT_THAT(fit.warnings(), Contains(HasSubstr("idle")));
  EXPECT_LT(fit.draw_count(), 2000);
}

TEST_P(Mcmc, AMatrixThatIsNotPositiveDefiniteRejectsOnlyItsChain) {
  // The density is 1 - q^2 on (-1, 1), whose variance is 1/5.
  const Density density{[](const at::Tensor& q) {
                          const at::Tensor identity = at::eye(2);
                          const at::Tensor factor =
                              at::linalg_cholesky(identity + q * (1 - identity));
                          return 2 * factor.diagonal().log().sum();
                        },
                        1};
  const Fit fit =
      mcmc(density,
           on_device({.chains = 16, .draws = 60, .warmup = 30, .max_depth = 3, .step_size = 0.2}));
  const at::Tensor variances = fit.draws("q").square().mean({1, 2});
  EXPECT_LT(fit.draws("q").abs().max().item<double>(), 1);
  EXPECT_NEAR(variances.mean().item<double>(), 0.2, variances.std().item<double>());
}

TEST_P(Mcmc, OneBrokenChainAmong256IsNamedAndSpoilsNothing) {
  for (const bool stuck : {true, false}) {
    auto engine = std::make_unique<AnalyticEngine>(normals({0, 0}, {0.01, 100}));
    engine->tamper = [stuck, calls = 0](const auto&, const at::Tensor& lp,
                                        const at::Tensor& gradients) mutable {
      if (calls++ == 0) return;  // Its start is good.
      (stuck ? gradients.select(1, 37) : lp[37]).fill_(stuck ? 1e150 : NAN);
    };
    const Fit fit = fit_with_engine(std::move(engine), 2, on_device({.chains = 256, .draws = 50}));
    EXPECT_THAT(fit.warnings(), Contains(HasSubstr("hain 37")));
    EXPECT_LT(mean_steps(fit), 10);
    EXPECT_NEAR(fit.summary()["q[1]"].sd, 100, 5);
  }
}

TEST_P(Mcmc, ChainsInAWorthlessModeAreRestartedAndReported) {
  const at::Tensor starts = at::arange(16, at::kDouble).eq(5).to(at::kDouble).mul(2).sub(1);
  const Fit fit =
      fit_target(two_modes(1e-20), on_device({.chains = 16, .init = {{"q", starts.unsqueeze(1)}}}));
  EXPECT_THAT(fit.warnings(), IsEmpty());
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("restarted chain 5 ")));
  expect_mean(fit, "q[0]", -1);
}

TEST_P(Mcmc, OneChainOf1024FarAwayDeniesTheVerdict) {
  const at::Tensor starts = at::arange(1024, at::kDouble).eq(700).to(at::kDouble).mul(2).sub(1);
  const Fit fit =
      fit_target(two_modes(0.5), on_device({.chains = 1024, .init = {{"q", starts.unsqueeze(1)}}}));
  EXPECT_EQ(fit.info().superchains, 0) << "its members did not start together";
  EXPECT_THAT(fit.warnings(), Contains(HasSubstr("Chain 700")));
  EXPECT_LT(fit.draw_count(), 2000);
}

// The modes hold equal mass, but their log densities are 20 log 100 = 92 apart.
TEST_P(Mcmc, WarmupDoesNotEraseAWideMode) {
  const Target narrow = normals(std::vector(20, -5.0), std::vector(20, 0.01));
  const Target wide = normals(std::vector(20, 10.0), std::vector(20, 1.0));
  const Target both{20, [=](const double* x, double* gradient, int64_t stride) {
                      return *x < 0 ? narrow.evaluate(x, gradient, stride) + 20 * std::log(100)
                                    : wide.evaluate(x, gradient, stride);
                    }};
  const at::Tensor starts = doubles({-5.1, 9}).repeat({8}).unsqueeze(1).expand({16, 20});
  const Fit fit = fit_target(
      both, on_device({.chains = 16, .draws = 50, .init = {{"q", starts}}, .max_depth = 7}));
  EXPECT_FALSE(fit.converged());
  EXPECT_EQ(fit.draws("q").gt(0).to(at::kDouble).mean().item<double>(), 0.5);
}

TEST_P(Mcmc, TwoModesAndAFunnelNeverPassWhenWrong) {
  for (const int64_t chains : {16, 256}) {
    for (uint64_t seed = 1; seed <= (chains == 16 ? 4U : 1U); ++seed) {
      SCOPED_TRACE(c10::str(chains, " chains, seed ", seed));
      const Options options = on_device({.chains = chains, .seed = seed, .max_draws = 400});
      if (const Fit fit = fit_target(two_modes(0.1), options); fit.converged()) {
        expect_mean(fit, "q[0]", -0.8);
      }
      if (chains == 16) continue;  // Every sampler meets the funnel with that many.
      if (const Fit fit = fit_target(funnel(), options); fit.converged()) {
        expect_mean(fit, "q[0]", 0);
        expect_sd(fit, "q[0]", 3);
      }
    }
  }
}

TEST_P(Mcmc, AnEngineIsAskedAboutFaultsThroughout) {
  std::vector<int64_t> asked;
  const auto fit = [&](size_t failing) {
    asked.clear();
    auto engine = std::make_unique<AnalyticEngine>(standard_normal(2));
    engine->fault = [&](const at::Tensor& positions) -> std::optional<std::string> {
      asked.push_back(positions.size(0));
      return asked.size() == failing ? std::optional("wrong") : std::nullopt;
    };
    fit_with_engine(std::move(engine), 2, on_device({.chains = 16}));
  };
  fit(0);
  EXPECT_THAT(asked, Contains(3).Times(2));
  EXPECT_EQ(asked.back(), 3);
  for (const size_t failing : {asked.size(), size_t{1}}) EXPECT_THROW(fit(failing), EngineFault);
}

TEST_P(Mcmc, ABranchOnAParameterMovesTheFitToAutograd) {
  const Density density{[](const at::Tensor& q) {
                          return q.sum().item<double>() > 0 ? -q.square().sum() / 8
                                                            : -q.square().sum() / 2;
                        },
                        1};
  Options options = on_device({.chains = 4, .draws = 400, .warmup = 60});
  const Fit fit = mcmc(density, options);
  EXPECT_EQ(fit.info().engine, "autograd");
  EXPECT_THAT(fit.info().notices, Contains(HasSubstr("autograd engine")));
  // Two half-normals, with sds 1 and 2.
  const EntrySummary q = fit.summary()["q[0]"];
  EXPECT_NEAR(q.mean, std::sqrt(2 / M_PI), 4 * q.mcse_mean);
  options.engine = "compiled";
  EXPECT_THAT([&] { mcmc(density, options); },
              ThrowsMessage<std::runtime_error>(HasSubstr("option engine")));
}

TEST_P(Mcmc, ARunTooLargeForMemoryIsRefusedWithItsSize) {
  const Density density{[](const at::Tensor& q) { return -q.square().sum(); }, 20000};
  EXPECT_THAT(
      [&] { mcmc(density, on_device({.chains = 512, .draws = 1'000'000})); },
      ThrowsMessage<std::invalid_argument>(AllOf(HasSubstr("81948.7 GB"), HasSubstr("thin"))));
}

TEST_P(Mcmc, BadOptionsAreRefusedByName) {
  const auto density = Density{[](const at::Tensor& q) { return -q.square().sum(); }, 2};
  const auto matrix = [](const std::vector<double>& values) {
    return doubles(values).view({2, 2});
  };
  const std::pair<const char*, Options> cases[] = {
      {"chains", {.chains = 0}},
      {"chains", {.chains = INT64_MAX}},
      {"draws", {.draws = 0}},
      {"warmup", {.warmup = -1}},
      {"thin", {.thin = 0}},
      {"init", {.init = {{"p", doubles({0, 0})}}}},
      {"init", {.init = {{"q", doubles({0, 0, 0})}}}},
      {"init", {.init = {{"q", doubles({0, NAN})}}}},
      {"threads", {.threads = 0}},
      {"engine", {.engine = "fast"}},
      {"sampler", {.sampler = "gibbs"}},
      {"metric", {.metric = "diag_e"}},
      {"target_accept", {.target_accept = 1}},
      {"target_accept", {.target_accept = NAN}},
      {"max_depth", {.max_depth = 0}},
      {"max_depth", {.max_depth = 64}},
      {"target_ess", {.target_ess = INFINITY}},
      {"trajectory_length", {.trajectory_length = 0}},
      {"trajectory_length", {.sampler = "slice", .trajectory_length = 2}},
      {"init", {.init = "pathfinder", .sampler = "rwmh"}},
      {"max_draws", {.max_draws = 0}},
      {"max_draws", {.draws = 5, .max_draws = 5}},
      {"step_size", {.step_size = 0}},
      {"inverse_metric", {.inverse_metric = at::Tensor()}},
      {"inverse_metric", {.inverse_metric = doubles({1, 1, 1})}},
      {"inverse_metric", {.inverse_metric = doubles({1, 0})}},
      {"inverse_metric", {.inverse_metric = doubles({1, INFINITY})}},
      {"inverse_metric", {.inverse_metric = matrix({1, 2, 2, 1})}},
      {"inverse_metric", {.inverse_metric = matrix({1, 0.5, 0, 1})}},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { mcmc(density, on_device(bad.second)); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(bad.first)));
  }
}

TEST(Device, BadAndMissingOnesAreRefusedByName) {
  for (const char* device :
       {"gpu", "", "cuda:", "cuda:-1", "cuda:1x", "cuda:4294967296", "cpu:0"}) {
    EXPECT_THAT([&] { mcmc(counts, {}, {.device = device}); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("option device")));
  }
  EXPECT_THAT(
      [] { mcmc(counts, {}, {.device = torch::cuda::is_available() ? "cuda:100" : "cuda"}); },
      ThrowsMessage<std::runtime_error>(
          AllOf(HasSubstr("option device"), HasSubstr("device=cpu"))));
}

TEST(Device, AutoPrefersAGpuUnlessTheModelIsTiny) {
  EXPECT_TRUE(resolve({}, {3, 3, 64}).device.is_cpu());
  const Settings large = resolve({}, {100, 100, 100'000});
  EXPECT_EQ(large.device.is_cuda(), torch::cuda::is_available());
  EXPECT_EQ(large.chains, large.device.is_cuda() ? 256 : 16);
}

}  // namespace
}  // namespace bayesgpu::sampling
