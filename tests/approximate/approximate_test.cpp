#include <ATen/ops/arange.h>
#include <ATen/ops/cov.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_inv.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/bayesgpu.h>
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <functional>
#include <numbers>
#include <set>

#include "csrc/approximate/lbfgs.h"
#include "csrc/support/temporary_folder.h"
#include "tests/support/devices.h"

namespace bayesgpu {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

at::Tensor doubles(std::initializer_list<double> numbers) {
  return at::tensor(numbers, at::kDouble);
}

Model mtcars() { return load_model("examples/models/mtcars.py"); }
Data mtcars_data() { return read_data("examples/data/mtcars.csv"); }

Density gaussian(const at::Tensor& mean, const at::Tensor& covariance) {
  return {[mean, precision = at::linalg_inv(covariance)](const at::Tensor& q) {
            return -(q - mean).dot(precision.mv(q - mean)) / 2;
          },
          mean.numel()};
}

/// Neighbours have a correlation of 0.9, and scales run from 0.01 to 100.
struct Correlated {
  at::Tensor mean = doubles({1, -2, 3, 0, 50});
  at::Tensor sd = doubles({0.01, 0.1, 1, 10, 100});
  at::Tensor place = at::arange(5, at::kDouble);
  at::Tensor correlation = ((place.unsqueeze(1) - place).abs() * std::log(0.9)).exp();
  Density density = gaussian(mean, correlation* sd.outer(sd));

  /// Four standard errors, of as many independent draws as the fit claims.
  void expect_recovered(const Fit& fit) const {
    EXPECT_THAT(fit.warnings(), IsEmpty());
    const double ess = fit.summary()["q[2]"].ess_bulk;
    ASSERT_GT(ess, 0.4 * fit.draw_count());
    const at::Tensor z = (fit.draws("q")[0].cpu() - mean) / sd;
    EXPECT_LT(z.mean(0).abs().max().item<double>(), 4 / std::sqrt(ess));
    EXPECT_LT((at::cov(z.t()) - correlation).abs().max().item<double>(), 4 * std::sqrt(2 / ess));
  }
};

/// Unit normals at -4 and 4, with masses 0.3 and 0.7.
const Density kTwoModes{[](const at::Tensor& q) {
                          return (std::log(0.3) - (q + 4).square() / 2)
                              .logaddexp(std::log(0.7) - (q - 4).square() / 2)
                              .sum();
                        },
                        1};

/// Counts whose rate doubles from one value of an unscaled predictor to the other. With flat priors
/// each rate's estimate is its mean count.
struct Doubling {
  double low;
  double high;
  double slope = std::numbers::ln2 / (high - low);
  double slope_error = std::sqrt(1 / 200.0 + 1 / 400.0) / (high - low);
  Model model = [x = doubles({low, high}).repeat({100})](Context& m, const Data&) {
    const at::Tensor b = m.sample("b", Flat());
    m.observe("k", Poisson((m.sample("a", Flat()) + b * x).exp()), doubles({2, 4}).repeat({100}));
  };
};

class Optimize : public test::OnDevice {
 protected:
  static OptimizeOptions on_device(OptimizeOptions options = {}) {
    options.seed = options.seed.value_or(1);
    options.device = GetParam();
    return options;
  }
};
BG_TEST_ON_DEVICES(Optimize);

// R's lm(hp ~ mpg, mtcars), whose errors divide by 30 where the likelihood's divide by 32.
TEST_P(Optimize, AgreesWithLeastSquaresOnMtcars) {
  const auto check = [](const OptimizeOptions& options) {
    const Summary summary = optimize(mtcars(), mtcars_data(), on_device(options)).summary();
    const double shrink = std::sqrt(30.0 / 32);
    EXPECT_THAT(summary.warnings, IsEmpty());
    EXPECT_THAT(summary.notices, IsEmpty());
    EXPECT_NEAR(summary["intercept"].estimate, 324.0823, 5e-5);
    EXPECT_NEAR(summary["slope"].estimate, -8.82973, 5e-6);
    EXPECT_NEAR(summary["intercept"].se, 27.4333 * shrink, 1e-3);
    EXPECT_NEAR(summary["slope"].se, 1.30959 * shrink, 5e-5);
    EXPECT_NEAR(summary["sigma"].se, summary["sigma"].estimate / 8, 5e-4);
  };
  for (uint64_t seed = 1; seed <= 10; ++seed) check({.seed = seed});
  check({.starts = 20, .engine = "autograd"});
  check({.algorithm = "adam"});
  check({.algorithm = "nelder_mead"});
}

TEST_P(Optimize, AddsTheJacobianOnlyIfAsked) {
  const Model model = [](Context& m, const Data&) {
    m.deterministic("square", m.sample("x", Gamma(5, 2)).square());
  };
  const Summary own = optimize(model, {}, on_device()).summary();
  EXPECT_NEAR(own["x"].estimate, 2, 1e-8);
  EXPECT_NEAR(own["x"].se, 1, 1e-4);
  EXPECT_NEAR(own["square"].se, 4, 4e-4);
  EXPECT_NEAR(own["lp"].estimate, std::log(32 * 16 / 24.0) - 4, 1e-12);
  EXPECT_NEAR(optimize(model, {}, on_device({.jacobian = true})).summary()["x"].estimate, 2.5,
              1e-8);
}

TEST_P(Optimize, CopesWithScalesFarApart) {
  const at::Tensor sd = doubles({1e-6, 1, 1e6});
  const Summary summary = optimize(gaussian(3 * sd, sd.square().diag()), on_device()).summary();
  EXPECT_THAT(summary.warnings, IsEmpty());
  EXPECT_THAT(summary.notices, IsEmpty());
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(summary.entries[i].estimate / sd[i].item<double>(), 3, 1e-6);
    EXPECT_NEAR(summary.entries[i].se / sd[i].item<double>(), 1, 1e-4);
  }
}

TEST_P(Optimize, ClimbsDownFromTheExponentialOfAnUnscaledPredictor) {
  for (const Doubling& target : {Doubling{1990, 2020}, Doubling{1000, 5000}}) {
    for (const char* algorithm : {"lbfgs", "adam", "nelder_mead"}) {
      for (uint64_t seed = 1; seed <= 12; ++seed) {
        SCOPED_TRACE(c10::str(target.low, " ", algorithm, " ", seed));
        OptimizeOptions options = on_device({.seed = seed});
        options.algorithm = algorithm;
        options.standard_errors = false;
        if (seed > 2) options.starts = 1;
        const Summary summary = optimize(target.model, {}, options).summary();
        EXPECT_THAT(summary.notices, Not(Contains(HasSubstr("different optima"))));
        // Adam may still be creeping along the ridge, but must say so.
        if (options.algorithm == "adam" && !summary.warnings.empty()) {
          EXPECT_THAT(summary.warnings, testing::ElementsAre(HasSubstr("still climbing")));
          continue;
        }
        EXPECT_THAT(summary.warnings, IsEmpty());
        EXPECT_NEAR(summary["b"].estimate, target.slope, 0.01 * target.slope_error);
      }
    }
  }
}

TEST_P(Optimize, TakesTheBestOfSeveralOptimaAndSaysSo) {
  const Summary summary = optimize(kTwoModes, on_device()).summary();
  EXPECT_NEAR(summary["q[0]"].estimate, 4, 1e-6);
  EXPECT_THAT(summary.notices, Contains(HasSubstr("different optima")));
  const Fit chosen = optimize(kTwoModes, on_device({.init = {{"q", doubles({-3})}}}));
  EXPECT_NEAR(chosen.summary()["q[0]"].estimate, -4, 1e-6);
}

TEST_P(Optimize, GivesNoErrorOnABoundary) {
  const Model model = [](Context& m, const Data&) {
    m.observe("k", Binomial(7, m.sample("p", Uniform(0, 1))), 7);
    m.observe("counts", Multinomial(m.sample("shares", Dirichlet(doubles({1, 1, 1})))),
              doubles({4, 0, 6}));
    m.sample("mu", Normal(1, 2));
  };
  const Summary summary = optimize(model, {}, on_device()).summary();
  EXPECT_THAT(summary.warnings, IsEmpty());
  EXPECT_THAT(summary.notices, testing::ElementsAre(HasSubstr("on the boundary for p")));
  EXPECT_NEAR(summary["p"].estimate, 1, 1e-12);
  EXPECT_TRUE(std::isnan(summary["p"].se));
  EXPECT_NEAR(summary["shares[1]"].estimate, 0, 1e-9);
  EXPECT_TRUE(std::isnan(summary["shares[1]"].se));
  EXPECT_NEAR(summary["shares[0]"].se, std::sqrt(0.4 * 0.6 / 10), 1e-4);
  EXPECT_NEAR(summary["mu"].se, 2, 1e-4);
}

TEST_P(Optimize, NamesWhatTheDataDoNotDetermine) {
  const Model model = [](Context& m, const Data&) {
    const at::Tensor a = m.sample("a", Flat());
    const at::Tensor sum = a + m.sample("b", Flat());
    m.observe("y", Normal(m.deterministic("sum", sum), 1), doubles({1, 2, 3, 6}));
    m.sample("unused", Flat());
    m.sample("mu", Normal(1, 2));
  };
  const Summary summary = optimize(model, {}, on_device()).summary();
  EXPECT_THAT(summary.warnings, Contains(HasSubstr("singular or indefinite in a, b and unused")));
  for (const char* name : {"a", "b", "unused"}) EXPECT_TRUE(std::isnan(summary[name].se)) << name;
  EXPECT_NEAR(summary["sum"].estimate, 3, 1e-6);
  EXPECT_NEAR(summary["sum"].se, 0.5, 1e-4);
  EXPECT_NEAR(summary["mu"].se, 2, 1e-4);
  EXPECT_FALSE(laplace(model, {}, {.seed = 1, .device = GetParam()}).converged());
}

TEST_P(Optimize, RefusesToCallARunawayAnOptimum) {
  const Model separated = [](Context& m, const Data&) {
    m.observe("y", BernoulliLogit(m.sample("slope", Flat()) * doubles({-2, -1, 1, 2})),
              doubles({0, 0, 1, 1}));
  };
  const Model spike = [](Context& m, const Data&) {
    const at::Tensor scale = m.sample("scale", Exponential(1));
    m.sample("effects", Normal(0, scale), {4});
  };
  const Density ramp{[](const at::Tensor& q) { return q.sum(); }, 1};
  for (const char* algorithm : {"lbfgs", "adam", "nelder_mead"}) {
    SCOPED_TRACE(algorithm);
    const OptimizeOptions options = on_device({.algorithm = algorithm, .max_iterations = 5000});
    const Summary summary = optimize(separated, {}, options).summary();
    EXPECT_THAT(summary.warnings, Contains(HasSubstr("slope")));
    EXPECT_TRUE(std::isnan(summary["slope"].se));
    EXPECT_THAT(optimize(spike, {}, options).warnings(), Contains(HasSubstr("scale")));
    EXPECT_FALSE(optimize(ramp, options).converged());
  }
}

TEST_P(Optimize, SaysWhenItRanOutOfIterations) {
  EXPECT_THAT(optimize(mtcars(), mtcars_data(), on_device({.max_iterations = 2})).warnings(),
              Contains(HasSubstr("max_iterations")));
}

TEST_P(Optimize, NeedsNoGradientForNelderMead) {
  const Density kinked{[](const at::Tensor& q) { return -(q - doubles({1, -3})).abs().sum(); }, 2};
  const Fit fit =
      optimize(kinked, on_device({.algorithm = "nelder_mead", .standard_errors = false}));
  EXPECT_TRUE(fit.converged());
  EXPECT_TRUE(fit.draws("q").flatten().cpu().allclose(doubles({1, -3}), 0, 1e-6));
}

TEST(Approximate, LbfgsDoesNotTrustScalesThatAreFarTooSmall) {
  using namespace approximate;
  Lbfgs search(Vector{1, 1}, {.iterations = 100, .tolerance = 1e-8}, 10, {}, {1, 1e-100});
  while (search.is_climbing()) {
    const Vector slope{3 - search.trial()[0], 5 - search.trial()[1]};
    search.report(-dot(slope, slope) / 2, slope);
  }
  EXPECT_EQ(search.state(), Search::State::kConverged);
  EXPECT_NEAR(search.best().position[1], 5, 1e-3);
}

TEST(Approximate, NamesABadOption) {
  const std::pair<const char*, std::function<void()>> cases[] = {
      {"starts", [] { optimize(kTwoModes, {.starts = 0}); }},
      {"algorithm", [] { optimize(kTwoModes, {.algorithm = "newton"}); }},
      {"tolerance", [] { optimize(kTwoModes, {.tolerance = NAN}); }},
      {"learning_rate", [] { optimize(kTwoModes, {.learning_rate = 1}); }},
      {"max_iterations", [] { laplace(kTwoModes, {.max_iterations = 0}); }},
      {"draws", [] { laplace(kTwoModes, {.draws = 0}); }},
      {"paths", [] { pathfinder(kTwoModes, {.paths = -1}); }},
      {"family", [] { advi(kTwoModes, {.family = "flow"}); }},
      {"elbo_draws", [] { advi(kTwoModes, {.family = "full_rank", .elbo_draws = 2}); }},
      {"init", [] { mcmc(kTwoModes, {.init = "laplace"}); }}};
  for (const auto& [name, call] : cases) {
    EXPECT_THAT(call,
                ThrowsMessage<std::invalid_argument>(HasSubstr(std::string("option ") + name)));
  }
  const Density huge{[](const at::Tensor& q) { return -q.square().sum(); }, 20'000};
  EXPECT_THAT([&] { laplace(huge); }, ThrowsMessage<std::invalid_argument>(HasSubstr("10,000")));
}

using Method = std::function<Fit(const Model&, const Data&, uint64_t seed)>;

class Approximation : public test::OnDevice {
 protected:
  static std::map<std::string, Method> methods(int64_t draws = 1000, bool resample = true) {
    const auto with = [=](auto options, uint64_t seed) {
      options.draws = draws;
      options.seed = seed;
      options.device = GetParam();
      options.resample = resample;
      return options;
    };
    const auto variational = [=](const char* family) {
      return [=](const Model& model, const Data& data, uint64_t seed) {
        return advi(model, data, with(AdviOptions{.family = family}, seed));
      };
    };
    return {{"laplace",
             [=](const Model& model, const Data& data, uint64_t seed) {
               return laplace(model, data, with(LaplaceOptions(), seed));
             }},
            {"pathfinder",
             [=](const Model& model, const Data& data, uint64_t seed) {
               return pathfinder(model, data, with(PathfinderOptions(), seed));
             }},
            {"mean_field", variational("mean_field")},
            {"full_rank", variational("full_rank")}};
  }
};
BG_TEST_ON_DEVICES(Approximation);

TEST_P(Approximation, RecoversACorrelatedGaussian) {
  const Correlated target;
  for (const char* name : {"laplace", "full_rank"}) {
    SCOPED_TRACE(name);
    // With no resampling to mend them.
    const Fit fit = methods(20'000, false)[name](as_model(target.density), {}, 1);
    target.expect_recovered(fit);
    EXPECT_LT(fit.info().pareto_k.value_or(1), 0.3);
  }
  target.expect_recovered(methods(20'000)["pathfinder"](as_model(target.density), {}, 1));
}

TEST_P(Approximation, MeanFieldFindsConditionalScalesAndSaysThatTheyAreWrong) {
  const Correlated target;
  const Fit fit = methods(20'000, false)["mean_field"](as_model(target.density), {}, 1);
  const at::Tensor conditional = target.sd * at::linalg_inv(target.correlation).diag().rsqrt();
  // Four standard errors, and the 2% that the bound's tolerance allows.
  EXPECT_TRUE(fit.draws("q")[0].std(0).cpu().allclose(conditional, 4 / std::sqrt(4e4) + 0.02, 0));
  EXPECT_FALSE(fit.converged());
}

TEST_P(Approximation, NoticesOneNarrowDirectionAmongMany) {
  const Density density{
      [](const at::Tensor& q) { return -q.square().sum() / 2 + 0.9 * q[0] * q[1]; }, 100};
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    EXPECT_FALSE(methods()["mean_field"](as_model(density), {}, seed).converged()) << seed;
  }
}

TEST_P(Approximation, GivesNoCleanVerdictOnAWrongFunnel) {
  const Model funnel = [](Context& m, const Data&) {
    m.sample("x", Normal(0, (m.sample("v", Normal(0, 3)) / 2).exp()), {9});
  };
  for (const auto& [name, method] : methods()) {
    for (uint64_t seed = 1; seed <= 10; ++seed) {
      const Fit fit = method(funnel, {}, seed);
      const EntrySummary v = fit.summary({"v"})["v"];
      const bool is_right = std::abs(v.mean) < 0.3 && std::abs(v.sd - 3) < 0.3;
      EXPECT_TRUE(is_right || !fit.converged()) << name << ", seed " << seed << ": sd " << v.sd;
    }
  }
  // The mode is far down the neck, where the scale's gain and its prior's loss balance.
  EXPECT_NEAR(optimize(funnel, {}, {.seed = 1, .device = GetParam()}).summary()["v"].estimate,
              -40.5, 1e-4);
}

// Under mtcars's flat priors the slope is Student's t with 29 degrees of freedom, around lm's.
TEST_P(Approximation, ResamplingGivesThePosteriorAndAnHonestError) {
  constexpr int kSeeds = 12;
  const double sd = 1.30959 * std::sqrt(30.0 / 27);
  for (const char* name : {"laplace", "pathfinder", "full_rank"}) {
    SCOPED_TRACE(name);
    double squared_scores = 0;
    double variance = 0;
    for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
      const Fit fit = methods()[name](mtcars(), mtcars_data(), seed);
      EXPECT_THAT(fit.warnings(), IsEmpty());
      const EntrySummary slope = fit.summary({"slope"})["slope"];
      squared_scores += std::pow((slope.mean + 8.82973) / slope.mcse_mean, 2);
      variance += slope.sd * slope.sd / kSeeds;
    }
    EXPECT_LT(squared_scores, 39.1);  // One in 10,000, for chi-squared with 12 degrees.
    EXPECT_NEAR(std::sqrt(variance), sd, 4 * sd / std::sqrt(2 * 500 * kSeeds));
  }
}

TEST_P(Approximation, CopiesOfADrawAddNothingToTheEss) {
  const Fit fit = methods()["mean_field"](mtcars(), mtcars_data(), 1);
  const at::Tensor draws = fit.draws("slope").cpu();
  const std::set distinct(draws.const_data_ptr<double>(), draws.const_data_ptr<double>() + 1000);
  ASSERT_LT(distinct.size(), 900);
  EXPECT_LT(fit.summary()["slope"].ess_bulk, distinct.size());
}

TEST_P(Approximation, WeighsModesOrAdmitsToMissingOne) {
  const Fit fit = methods(10'000)["pathfinder"](as_model(kTwoModes), {}, 1);
  EXPECT_THAT(fit.warnings(), IsEmpty());
  EXPECT_NEAR(fit.draws("q").gt(0).sum().item<double>() / 1e4, 0.7, 4 * std::sqrt(0.21 / 5000));
  for (const char* name : {"laplace", "mean_field", "full_rank"}) {
    EXPECT_THAT(methods()[name](as_model(kTwoModes), {}, 1).warnings(),
                Contains(HasSubstr("several modes")))
        << name;
  }
}

TEST_P(Approximation, CopesWithStartsWhoseGradientIsEnormous) {
  const Doubling target{1990, 2020};
  const auto check = [&](const Fit& fit) {
    const EntrySummary slope = fit.summary()["b"];
    EXPECT_THAT(fit.warnings(), IsEmpty());
    // The posterior's mean is a 70th of its standard deviation above the mode.
    EXPECT_NEAR(slope.mean, target.slope + target.slope_error / 70, 4 * slope.mcse_mean);
  };
  for (const char* name : {"laplace", "pathfinder", "full_rank"}) {
    SCOPED_TRACE(name);
    for (uint64_t seed = 1; seed <= 4; ++seed) check(methods()[name](target.model, {}, seed));
  }
  check(mcmc(target.model, {}, {.seed = 1, .init = "pathfinder", .device = GetParam()}));
}

TEST_P(Approximation, LeavesOutSearchesThatCannotBegin) {
  // Starts on the left are too steep, however near to 0.
  const Density half{
      [](const at::Tensor& q) { return (1e200 * q.clamp_max(0) - (q - 9).square() / 2).sum(); }, 1};
  const Density none{[](const at::Tensor& q) { return -1e200 * (q - 9).square().sum(); }, 1};
  for (const auto& [name, method] : methods()) {
    const EntrySummary q = method(as_model(half), {}, 1).summary()["q[0]"];
    EXPECT_NEAR(q.mean, 9, 4 * q.mcse_mean) << name;
    const Method& run = method;
    EXPECT_THAT([&] { run(as_model(none), {}, 1); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("no search could begin")));
  }
  EXPECT_THAT([&] { optimize(none, {.seed = 1, .device = GetParam()}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("no search could begin")));
}

TEST_P(Approximation, RepeatsFromItsSeed) {
  for (const auto& [name, method] : methods(50)) {
    const at::Tensor draws = method(mtcars(), mtcars_data(), 5).draws("slope");
    EXPECT_TRUE(draws.equal(method(mtcars(), mtcars_data(), 5).draws("slope"))) << name;
    EXPECT_FALSE(draws.equal(method(mtcars(), mtcars_data(), 5 + (1ULL << 32)).draws("slope")));
  }
}

TEST_P(Approximation, FallsBackForAModelThatBranches) {
  const Density density{[](const at::Tensor& q) {
                          const double slope = q[0].item<double>() > 0 ? 4 : 0;
                          return -(q - 5).square().sum() / 2 + slope * q[0].clamp_max(0);
                        },
                        1};
  const Fit fit = optimize(density, {.seed = 1, .device = GetParam()});
  EXPECT_EQ(fit.info().engine, "autograd");
  EXPECT_NEAR(fit.summary()["q[0]"].estimate, 5, 1e-6);
}

TEST_P(Approximation, StartsChainsInThePosterior) {
  const at::Tensor mean = at::full({3}, 1e4, at::kDouble);
  const Fit fit = mcmc(gaussian(mean, doubles({1, 1, 1}).diag()), {.chains = 20,
                                                                   .draws = 1,
                                                                   .warmup = 0,
                                                                   .seed = 1,
                                                                   .init = "pathfinder",
                                                                   .device = GetParam(),
                                                                   .step_size = 1e-6});
  const at::Tensor z = fit.draws("q").cpu() - mean;
  EXPECT_LT(z.abs().max().item<double>(), 5);
  EXPECT_NEAR(z.std().item<double>(), 1, 4 / std::sqrt(2 * 60));
  EXPECT_TRUE(mcmc(mtcars(), mtcars_data(), {.seed = 1, .init = "pathfinder", .device = GetParam()})
                  .converged());
}

TEST_P(Approximation, IsAFitLikeAnyOther) {
  const TemporaryFolder folder(testing::TempDir(), "approximate-");
  const auto page_of = [&](const Fit& fit) {
    EXPECT_THAT(report(fit, folder / "page.html", {.force = true}), IsEmpty());
    std::ifstream file(folder / "page.html");
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  const Fit fresh =
      laplace(mtcars(), mtcars_data(), {.seed = 1, .device = GetParam(), .output = folder / "a"});
  const Fit loaded = load_fit(folder / "a");
  EXPECT_EQ(loaded.info().pareto_k, fresh.info().pareto_k);
  EXPECT_TRUE(loaded.draws("lp").equal(fresh.draws("lp").cpu()));
  const std::string text = loaded.summary().to_string();
  EXPECT_THAT(text, HasSubstr("from laplace; Pareto k"));
  EXPECT_THAT(text, Not(HasSubstr("rhat")));
  EXPECT_THAT(page_of(loaded),
              testing::AllOf(HasSubstr("Good approximation"), Not(HasSubstr("R-hat"))));
  EXPECT_THROW(loaded.stats(), std::invalid_argument);
  EXPECT_EQ(predict(loaded, {.seed = 1}).draws("hp").sizes(), at::IntArrayRef({1, 1000, 32}));
  const Fit sampled = mcmc(mtcars(), mtcars_data(), {.seed = 1, .device = GetParam()});
  EXPECT_NEAR(loo(loaded).elpd, loo(sampled).elpd, 1);
  export_stan_csv(loaded, folder / "stan");
  export_csv(loaded, folder / "draws.csv");
  EXPECT_EQ(read_data(folder / "draws.csv")["slope"].numel(), 1000);

  optimize(mtcars(), mtcars_data(), {.seed = 1, .device = GetParam(), .output = folder / "b"});
  const Fit optimum = load_fit(folder / "b");
  EXPECT_NEAR(optimum.summary()["slope"].se, 1.268, 1e-3);
  EXPECT_THAT(page_of(optimum), HasSubstr("324.082"));
  EXPECT_EQ(predict(optimum, {.seed = 1}).draws("hp").numel(), 32);
}

}  // namespace
}  // namespace bayesgpu
