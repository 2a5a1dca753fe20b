#include "csrc/mcmc/chains.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_inv.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/randn.h>
#include <gmock/gmock.h>
#include <pty.h>
#include <unistd.h>

#include <set>

#include "kernels/sampling/random.h"
#include "tests/mcmc/analytic_engine.h"
#include "tests/support/devices.h"

namespace bayesgpu::sampling {
namespace {

at::Tensor random_normals(at::IntArrayRef shape) {
  return at::randn(shape, at::detail::createCPUGenerator(1), at::kDouble);
}

double largest(const at::Tensor& values) { return values.abs().max().item<double>(); }

TEST(Random, PhiloxGivesTheIntegersOfATen) {
  for (const uint64_t seed : {0UL, 5UL, 5 + (1UL << 32), ~0UL}) {
    for (const uint64_t stream : {0UL, 3UL, (1UL << 63) + 7}) {
      for (const uint64_t offset : {0UL, 1UL, (1UL << 32) + 9}) {
        at::Philox4_32 reference(seed, stream, offset);
        for (const uint32_t word : philox(seed, stream, offset).words) EXPECT_EQ(word, reference());
      }
    }
  }
}

TEST(Random, NormalsAreBoxAndMullers) {
  for (uint32_t i = 0; i < 2000; ++i) {
    RandomWords random = philox(1, 2, i);
    // The ends of the range, and the phases at which angles are folded.
    if (i < 16) random = {i % 2 == 0 ? 0 : ~0U, i << 30, random[2], (i << 30) - 1};
    const Pack actual = normals(random);
    for (const int pair : {0, 2}) {
      const double radius = std::sqrt(-2 * std::log((random[pair] + 0.5) / 0x1p32));
      const double angle = 2 * M_PI * random[pair + 1] / 0x1p32;
      ASSERT_NEAR(actual[pair], radius * std::sin(angle), 1e-11);
      ASSERT_NEAR(actual[pair + 1], radius * std::cos(angle), 1e-11);
    }
  }
}

class Nuts : public test::OnDevice {};
BG_TEST_ON_DEVICES(Nuts);

// A mistake in the tree biases these by under 1%, so it takes ten million draws to see one.
TEST_P(Nuts, SecondMomentsOfACorrelatedNormalAreExact) {
  AnalyticEngine engine(bivariate_normal());
  Chains chains = chains_at_origin(engine, 1000, 2, device(), 1);
  chains.set_step_sizes(std::vector<double>(1000, 1.1));
  chains.run({.draws = 50});
  std::vector<at::Tensor> moments;
  for (int window = 0; window < 20; ++window) {
    const at::Tensor draws = chains.run({.draws = 500}).points[0];
    moments.push_back(draws.mT().bmm(draws).view({1000, 1, 4}) / 500);
  }
  const at::Tensor all = at::cat(moments, 1);
  expect_mean(all.select(2, 0), 1, 0.002);
  expect_mean(all.select(2, 1), 1.8, 0.004);
  expect_mean(all.select(2, 3), 9, 0.018);
}

TEST_P(Nuts, RecoversASkewedDensityWithAWall) {
  // Gamma(3, 1), with no transform.
  AnalyticEngine engine({1, [](const double* x, double* gradient, int64_t) {
                           *gradient = 2 / *x - 1;
                           return 2 * std::log(*x) - *x;
                         }});
  Chains chains = chains_at_origin(engine, 200, 1, device(), 2);
  chains.positions().fill_(3);
  chains.set_step_sizes(std::vector<double>(200, 0.5));
  chains.run({.draws = 50});
  const Trace trace = chains.run({.draws = 1000});
  EXPECT_GT(trace.statistics[kDiverging].sum().item<double>(), 0);
  expect_mean(trace.points[0].select(2, 0), 3, 0.02);
  expect_mean(trace.points[0].select(2, 0).square(), 12, 0.15);
}

// Without the checks across the seams, trajectories of a whole number of orbits never end.
TEST_P(Nuts, NoStepSizeMissesTheUTurnsOfAStandardNormal) {
  AnalyticEngine engine(standard_normal(200));
  Chains chains = chains_at_origin(engine, 46, 200, device(), 3);
  chains.positions().copy_(random_normals({46, 200}));
  std::vector<double> step_sizes(46);
  for (int i = 0; i < 46; ++i) step_sizes[i] = 0.05 + 0.01 * i;
  chains.set_step_sizes(step_sizes);
  EXPECT_LT(largest(chains.run({.draws = 100}).statistics[kDepth]), 10);
}

TEST_P(Nuts, ReportsWhatItDid) {
  AnalyticEngine engine(standard_normal(5));
  Chains chains = chains_at_origin(engine, 3, 5, device(), 4);
  chains.set_step_sizes({0.01, 0.5, 50});
  const Trace trace = chains.run({.draws = 40, .max_depth = 4}, Keep::kPositionsAndGradients);
  const at::Tensor& stats = trace.statistics;
  EXPECT_TRUE(trace.points[1].equal(-trace.points[0]));
  EXPECT_LT(largest(stats[kLp] + trace.points[0].square().sum(2) / 2), 1e-12);
  EXPECT_TRUE((stats[kEnergy] >= -stats[kLp]).all().item<bool>());
  EXPECT_TRUE(chains.positions().equal(trace.points[0].select(1, -1)));
  // One more for each chain's starting point.
  EXPECT_EQ(chains.gradients(), stats[kSteps].sum().item<int64_t>() + 3);

  EXPECT_THAT(to_vector(stats[kSteps][0]), testing::Each(15));
  EXPECT_THAT(to_vector(stats[kDepth][0]), testing::Each(4));
  EXPECT_THAT(to_vector(stats[kAcceptance][0]), testing::Each(testing::Gt(0.999)));
  EXPECT_THAT(to_vector(stats[kStepSize][1]), testing::Each(0.5));
  EXPECT_THAT(to_vector(stats[kDiverging].mean(1)), testing::ElementsAre(0, 0, 1));
}

TEST_P(Nuts, SurvivesAFallInEnergyThatWouldOverflowAWeight) {
  AnalyticEngine engine(standard_normal(1));
  Chains chains = chains_at_origin(engine, 8, 1, device(), 5);
  chains.positions().fill_(1e4);
  const Trace trace = chains.run({.draws = 60});
  EXPECT_LT(largest(chains.positions()), 5);
  EXPECT_LE(largest(trace.statistics[kAcceptance]), 1);
}

TEST_P(Nuts, WindowsAndThinningLeaveTheChainAlone) {
  AnalyticEngine engine(bivariate_normal());
  Chains whole = chains_at_origin(engine, 11, 2, device(), 6);
  Chains pieces = chains_at_origin(engine, 11, 2, device(), 6);
  const at::Tensor expected = whole.run({.draws = 30}).points[0];
  EXPECT_TRUE(pieces.run({.draws = 9}).points[0].equal(expected.narrow(1, 0, 9)));
  EXPECT_TRUE(pieces.run({.draws = 7, .thin = 3}).points[0].equal(expected.slice(1, 11, 30, 3)));
}

TEST_P(Nuts, AFailedGraphCaptureChangesNothing) {
  AnalyticEngine engine(bivariate_normal());
  const auto draws = [&] {
    return chains_at_origin(engine, 5, 2, device(), 9).run({.draws = 20}).points;
  };
  const at::Tensor expected = draws();
  engine.claims_capturable = true;
  EXPECT_TRUE(draws().equal(expected));
}

TEST_P(Nuts, NoStreamRepeatsAcrossSeedsOrChains) {
  AnalyticEngine engine(standard_normal(1));
  std::set<double> values;
  size_t moves = 0;
  for (const uint64_t seed : {5UL, 6UL, 5 + (1UL << 32)}) {
    Chains chains = chains_at_origin(engine, 64, 1, device(), seed);
    chains.set_step_sizes(std::vector<double>(64, 0.1));
    for (const double value : to_vector(chains.run({.draws = 1}).points)) {
      if (value == 0) continue;
      values.insert(value);
      ++moves;
    }
  }
  EXPECT_GT(moves, 180);
  EXPECT_EQ(values.size(), moves);
}

Metric random_metric(int64_t dim, int64_t rank, at::Device device) {
  const at::Tensor directions = std::get<0>(at::linalg_qr(random_normals({dim, rank}))).t();
  Metric metric{(random_normals({dim}) / 4).exp().to(device), directions.to(device), {}};
  for (int64_t k = 0; k < rank; ++k) metric.variances.push_back(k % 2 == 0 ? 3 : 0.2);
  return metric;
}

/// On CUDA these sizes take a thread, a warp and a block, and the last two matrix products.
TEST_P(Nuts, EveryScheduleAndDeviceGivesTheSameDraws) {
  for (const auto& [dim, rank] : {std::pair{7, 7}, {70, 5}, {600, 3}, {70, 40}, {600, 30}}) {
    AnalyticEngine engine(standard_normal(dim));
    const auto draws = [&](Chains chains) {
      chains.set_metric(random_metric(dim, rank, chains.positions().device()));
      chains.set_step_sizes(std::vector<double>(19, 0.15));
      return chains.run({.draws = 4}).points.cpu();
    };
    const at::Tensor expected = draws(chains_at_origin(engine, 19, dim, at::kCPU, 7));
    engine.tamper = [](const auto&...) {};  // Leaves it no tile form.
    const at::Tensor actual = draws(chains_at_origin(engine, 19, dim, device(), 7));
    EXPECT_GT(largest(expected), 1);
    EXPECT_LE(largest(actual - expected), device().is_cpu() ? 0 : 1e-9) << dim << " " << rank;
  }
}

/// The host's ticker with a GPU's habits: matrix products, and ticks past the end of a window.
class GpuLikeTicker : public Ticker {
 public:
  bool prefers_products(int64_t /*dim*/, int64_t rank) const override { return rank > 0; }
  void begin(const Job& job, const EngineBuffers& engine, bool same_calls) override {
    reusable.push_back(same_calls);
    host_->begin(job, engine, same_calls);
  }
  void launch(unsigned stages) override { host_->launch(stages); }
  int64_t repeat(c10::function_ref<void()> tick, int64_t count) override {
    for (int64_t i = 0; i < count + 5; ++i) tick();
    return host_->repeat(tick, 0);
  }

  std::vector<bool> reusable;

 private:
  std::unique_ptr<Ticker> host_ = make_host_ticker();
};

TEST(BatchSchedule, MatrixProductsMatchTheKernelAndAskForNewGraphs) {
  AnalyticEngine engine(standard_normal(21));
  auto owner = std::make_unique<GpuLikeTicker>();
  const GpuLikeTicker& ticker = *owner;
  Chains products(make_batch_schedule(engine, std::move(owner), {at::kCPU, 16}, 21),
                  at::zeros({10, 21}, at::kDouble), 8, 10);
  Chains kernel = chains_at_origin(engine, 10, 21, at::kCPU, 8);
  for (const int64_t rank : {0, 6, 7, 0}) {
    for (Chains* chains : {&products, &kernel}) {
      chains->set_metric(rank > 0 ? random_metric(21, rank, at::kCPU)
                                  : Metric::diagonal(chains->metric().scales));
      chains->set_step_sizes(std::vector<double>(10, 0.2));
    }
    for (int window = 0; window < 2; ++window) {
      EXPECT_LT(largest(products.run({.draws = 3}).points - kernel.run({.draws = 3}).points), 1e-9);
    }
  }
  EXPECT_EQ(products.gradients(), kernel.gradients());
  EXPECT_THAT(ticker.reusable,
              testing::ElementsAre(true, true, false, true, false, true, false, true));
}

class Metrics : public test::OnDevice {
 protected:
  static at::Tensor covariance_of(const Metric& metric) {
    at::Tensor inner = metric.scales.new_ones(metric.scales.sizes()).diag();
    for (int64_t k = 0; k < metric.rank(); ++k) {
      inner += (metric.variances[k] - 1) * metric.directions[k].outer(metric.directions[k]);
    }
    return (inner * metric.scales.outer(metric.scales)).cpu();
  }

  /// From `draws`, which need not be typical of the normal with this covariance.
  static Metric fit(const at::Tensor& covariance, const at::Tensor& draws, MetricKind kind) {
    const at::Tensor gradients = -draws.mm(at::linalg_inv(covariance));
    const at::Tensor centred =
        centre(at::cat({draws, gradients}).unflatten(0, {2, -1}).to(device()));
    return fit_metric(centred, fit_scales(centred, centred.new_ones({draws.size(1)})), kind);
  }
};
BG_TEST_ON_DEVICES(Metrics);

TEST_P(Metrics, DenseFitIsExactForANormal) {
  const at::Tensor root = random_normals({6, 6});
  const at::Tensor covariance = root.mm(root.t());
  const Metric metric = fit(covariance, random_normals({200, 6}), MetricKind::kAuto);
  EXPECT_EQ(metric.name(), "dense");
  EXPECT_LT(largest(covariance_of(metric) - covariance), 1e-3 * largest(covariance));
  EXPECT_LT(largest(covariance_of(Metric::from_covariance(covariance, 6, device())) - covariance),
            1e-12);
}

TEST_P(Metrics, UncorrelatedTargetsGetADiagonal) {
  for (const int64_t dim : {4, 40, 400}) {
    const at::Tensor variances = (3 * random_normals({dim})).exp();
    const at::Tensor draws = random_normals({320, dim}) * variances.sqrt();
    const Metric metric = fit(variances.diag(), draws, MetricKind::kAuto);
    EXPECT_EQ(metric.name(), "diagonal");
    EXPECT_LT(largest(metric.scales.cpu().square() / variances - 1), 1e-9);
  }
}

TEST_P(Metrics, LowRankFitFindsWideAndNarrowDirectionsInHighDimension) {
  Metric truth = random_metric(300, 2, at::kCPU);
  truth.variances = {100, 0.01};
  const at::Tensor covariance = covariance_of(truth);
  const at::Tensor root = at::linalg_cholesky(covariance);
  const Metric metric =
      fit(covariance, random_normals({2000, 300}).mm(root.t()), MetricKind::kAuto);
  EXPECT_EQ(metric.name(), "low_rank");
  // A diagonal metric leaves a condition number in the thousands.
  const at::Tensor whitened = root.t().mm(at::linalg_inv(covariance_of(metric))).mm(root);
  const at::Tensor singular_values = std::get<1>(whitened.svd());
  EXPECT_LT((singular_values.max() / singular_values.min()).item<double>(), 20);
}

TEST_P(Metrics, ScalesSurviveDrawsThatTeachNothing) {
  const at::Tensor points = random_normals({2, 10, 3}).to(device());
  points[0].select(1, 0).fill_(0.1);
  points[1].select(1, 1).fill_(0.3);
  points[1][4][2].fill_(NAN);
  EXPECT_THAT(to_vector(fit_scales(centre(points), points.new_full({3}, 7))), testing::Each(7));
}

/// What a progress bar leaves on a terminal, or on a pipe.
std::string drawn_bar(bool on_terminal, std::chrono::milliseconds delay) {
  int ends[2];
  EXPECT_EQ(on_terminal ? openpty(&ends[0], &ends[1], nullptr, nullptr, nullptr) : pipe(ends), 0);
  std::FILE* stream = fdopen(ends[1], "w");
  {
    Progress progress(stream, delay);
    progress.begin("sampling", 200, 50);
    progress.expect(100);
    progress.show(0.5);
  }
  std::fputs("$", stream);
  std::fflush(stream);
  std::string text;
  for (char letter = 0; read(ends[0], &letter, 1) == 1 && letter != '$';) text += letter;
  std::fclose(stream);
  close(ends[0]);
  return text;
}

TEST(Progress, AppearsOnlyForLongRunsOnATerminal) {
  using std::chrono_literals::operator""ms;
  const std::string bar = drawn_bar(true, 0ms);
  EXPECT_THAT(bar, testing::HasSubstr("sampling [############............] 100/200"));
  EXPECT_THAT(bar, testing::EndsWith("\r\033[K"));
  EXPECT_EQ(drawn_bar(true, 3'600'000ms), "");
  EXPECT_EQ(drawn_bar(false, 0ms), "");
}

}  // namespace
}  // namespace bayesgpu::sampling
