#include <algorithm>
#include <cmath>
#include <future>

#include "examples/models.h"
#include "tests/examples/references.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

// There are about a thousand comparisons, and five standard errors make a false alarm in any of
// them rare.
constexpr double kStandardErrors = 5;
constexpr double kLeastEss = 400;

/// Expects `values` to average `expected`, given that one of them has standard deviation `sd`.
void expect_mean(const at::Tensor& values, double expected, double sd, double reference_ess) {
  const double ess = std::pow((values.std() / mcse_mean(values)).item<double>(), 2);
  EXPECT_NEAR(values.mean().item<double>(), expected,
              kStandardErrors * sd * std::sqrt(1 / ess + 1 / reference_ess));
}

void expect_agreement(const at::Tensor& draws, const Reference& reference) {
  // A stuck chain would pass on a huge standard error alone.
  ASSERT_GE(ess_bulk(draws).minimum(ess_tail(draws)).item<double>(), kLeastEss);
  // NUTS estimates spreads and tails about half as well as means.
  const double mean_ess = std::pow(reference.sd / reference.mcse_mean, 2);
  const double tail_ess = mean_ess / 2;

  expect_mean(draws, reference.mean, reference.sd, mean_ess);
  const at::Tensor squares = ((draws - reference.mean) / reference.sd).square();
  expect_mean(squares, 1, squares.std().item<double>(), tail_ess);
  for (size_t i = 0; i < kProbabilities.size(); ++i) {
    const double p = kProbabilities[i];
    expect_mean(draws.le(reference.quantiles[i]).to(at::kDouble), p, std::sqrt(p * (1 - p)),
                tail_ess);
  }
}

class Posterior : public OnDevice {
 protected:
  static examples::Example find_example(const std::string& name) {
    const auto all = examples::all();
    return *std::ranges::find(all, name, &examples::Example::name);
  }

  static void expect_reference(const std::string& name, const Fit& fit) {
    EXPECT_TRUE(fit.converged()) << fit.summary();
    for (const Reference& reference : kReferences.at(name)) {
      SCOPED_TRACE(reference.key);
      expect_agreement(draws_of(fit, reference.key), reference);
    }
  }

  static void expect_reference(const std::string& name, const std::string& engine) {
    const examples::Example example = find_example(name);
    // The compiled engine affords a far sharper test.
    const double ess = engine == "compiled" ? 25 * kLeastEss : kLeastEss;
    // Side by side, because a fit of few chains leaves the other cores idle.
    const auto policy = device().is_cpu() ? std::launch::async : std::launch::deferred;
    std::vector<std::future<Fit>> fits;
    for (const int64_t chains : {1, 4, 48, 512}) {
      const Options options{.chains = chains,
                            .seed = 1,
                            .device = GetParam(),
                            .threads = 1,
                            .engine = engine,
                            .target_ess = ess};
      fits.push_back(
          std::async(policy, [&, options] { return mcmc(example.model, example.data, options); }));
    }
    for (auto& pending : fits) {
      const Fit fit = pending.get();
      SCOPED_TRACE(std::to_string(fit.chain_count()) + " chains");
      EXPECT_EQ(fit.info().engine, engine);
      expect_reference(name, fit);
    }
  }
};

TEST_P(Posterior, MtcarsCompiled) { expect_reference("mtcars", "compiled"); }
TEST_P(Posterior, MtcarsAutograd) { expect_reference("mtcars", "autograd"); }
TEST_P(Posterior, PooledCompiled) { expect_reference("reedfrogs_pooled", "compiled"); }
TEST_P(Posterior, PooledAutograd) { expect_reference("reedfrogs_pooled", "autograd"); }
TEST_P(Posterior, MultilevelCompiled) { expect_reference("reedfrogs_multilevel", "compiled"); }
TEST_P(Posterior, MultilevelAutograd) { expect_reference("reedfrogs_multilevel", "autograd"); }

TEST_P(Posterior, EverySampler) {
  for (const char* name : {"mtcars", "reedfrogs_pooled", "reedfrogs_multilevel"}) {
    const examples::Example example = find_example(name);
    for (const char* sampler : {"nuts", "hmc", "rwmh", "slice"}) {
      SCOPED_TRACE(std::string(name) + " by " + sampler);
      const Options options{.seed = 1, .device = GetParam(), .sampler = sampler};
      expect_reference(name, mcmc(example.model, example.data, options));
    }
  }
}

BG_TEST_ON_DEVICES(Posterior);

}  // namespace
}  // namespace bayesgpu::test
