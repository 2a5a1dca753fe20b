#include <bayesgpu/bayesgpu.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <random>
#include <utility>

#include "tests/support/devices.h"

// Simulation-based calibration (Talts et al., 2018): if parameters are drawn from the prior and
// data from those, the parameters' ranks among their posterior draws are uniform.
// BAYESGPU_CALIBRATION_FITS sets the number of fits.

namespace bayesgpu {
namespace {

constexpr int64_t kGroups = 4;
constexpr int64_t kRows = 16;
constexpr std::array<int64_t, 3> kMissingRows = {2, 7, 13};

void regression(Context& m, const Data& data, bool without_jacobian) {
  const at::Tensor mean = m.sample("mean", Normal(0, 1), {2});
  const at::Tensor spread = m.sample("spread", Gamma(2, 6), {2});
  const at::Tensor factor = m.sample("factor", LKJCholesky(2, 2));
  const at::Tensor z = m.sample("z", Normal(0, 1), {kGroups, 2});
  const at::Tensor effects = m.deterministic("effects", mean + spread * z.matmul(factor.t()));
  const at::Tensor sd = m.sample("sd", LogNormal(0.3, 0.2));
  const at::Tensor x = m.impute("x", Normal(m.sample("x_mean", Normal(0, 0.5)), 1));
  const at::Tensor of_row = effects.index({data["group"]});
  m.observe("y", Normal(of_row.select(1, 0) + of_row.select(1, 1) * x, sd));
  if (without_jacobian) m.factor("cancels_jacobian", -spread.log());
}

// With the standard library's generators, and nothing of ours.
struct Simulation {
  explicit Simulation(std::mt19937_64& random) {
    const auto normal = [&] { return std::normal_distribution()(random); };
    const auto gamma = [&] { return std::gamma_distribution(2.0)(random); };
    const std::array mean = {normal(), normal()};
    const std::array spread = {gamma() / 6, gamma() / 6};
    const std::array gammas = {gamma(), gamma()};
    const double correlation = (gammas[0] - gammas[1]) / (gammas[0] + gammas[1]);
    const double sd = std::exp(0.3 + 0.2 * normal());
    const double x_mean = 0.5 * normal();
    std::vector<double> effects;
    for (int64_t group = 0; group < kGroups; ++group) {
      const double first = normal();
      const double second =
          correlation * first + std::sqrt(1 - correlation * correlation) * normal();
      effects.insert(effects.end(), {mean[0] + spread[0] * first, mean[1] + spread[1] * second});
    }
    std::vector<double> x;
    std::vector<double> y;
    for (int64_t row = 0; row < kRows; ++row) {
      x.push_back(x_mean + normal());
      y.push_back(effects[row % kGroups * 2] + effects[row % kGroups * 2 + 1] * x[row] +
                  sd * normal());
    }
    truth = {{"mean", {mean[0], mean[1]}},
             {"spread", {spread[0], spread[1]}},
             {"sd", {sd}},
             {"correlation", {correlation}},
             {"x_mean", {x_mean}},
             {"effects", effects}};
    for (const int64_t row : kMissingRows)
      truth["x"].push_back(std::exchange(x[row], std::nan("")));
    data = {{"group", at::arange(kRows) % kGroups}, {"x", at::tensor(x)}, {"y", at::tensor(y)}};
  }

  std::map<std::string, std::vector<double>> truth;
  Data data;
};

// Of Kolmogorov's test, in its asymptotic form, which errs on the side of passing.
double p_value_of_uniform(std::vector<double> sample) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double gap = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    const double below = static_cast<double>(i) / count;
    gap = std::max({gap, sample[i] - below, below + 1 / count - sample[i]});
  }
  return std::min(1.0, 2 * std::exp(-2 * count * gap * gap));
}

class CalibrationTest : public test::OnDevice {
 protected:
  // The smallest p-value of all entries, times their number.
  static double calibrate(bool without_jacobian) {
    const char* wanted = std::getenv("BAYESGPU_CALIBRATION_FITS");
    const int fits = wanted != nullptr ? std::stoi(wanted) : 100;
    const Model model = [=](Context& m, const Data& data) {
      regression(m, data, without_jacobian);
    };
    std::mt19937_64 random(1);
    std::map<std::string, std::vector<double>> ranks;
    for (int i = 0; i < fits; ++i) {
      const Simulation simulation(random);
      const Fit fit = mcmc(model, simulation.data,
                           {.chains = 8,
                            .draws = 30,
                            .thin = 3,
                            .seed = i,
                            .device = GetParam(),
                            .progress = false});
      for (const auto& [name, truth] : simulation.truth) {
        const at::Tensor draws =
            name == "correlation" ? fit.draws("factor").flatten(2).select(2, 2) : fit.draws(name);
        const at::Tensor rows = draws.cpu().reshape({-1, std::ssize(truth)});
        const at::Tensor below = (rows < at::tensor(truth)).sum(0);
        for (int64_t entry = 0; entry < below.numel(); ++entry) {
          // The jitter makes a uniform rank a uniform number.
          const double rank =
              below[entry].item<double>() + std::uniform_real_distribution()(random);
          ranks[c10::str(name, "[", entry, "]")].push_back(rank /
                                                           static_cast<double>(rows.size(0) + 1));
        }
      }
    }
    const auto worst = std::ranges::min_element(
        ranks, {}, [](const auto& entry) { return p_value_of_uniform(entry.second); });
    const double p_value = p_value_of_uniform(worst->second);
    std::cout << "Least uniform of " << ranks.size() << " over " << fits
              << " fits: " << worst->first << ", p = " << p_value << '\n';
    return p_value * static_cast<double>(ranks.size());
  }

  static constexpr double kLevel = 0.01;
};
BG_TEST_ON_DEVICES(CalibrationTest);

TEST_P(CalibrationTest, RanksAreUniform) {
  EXPECT_GT(calibrate(/*without_jacobian=*/false), kLevel);
}

TEST_P(CalibrationTest, NoticesAMissingJacobian) {
  EXPECT_LT(calibrate(/*without_jacobian=*/true), kLevel);
}

}  // namespace
}  // namespace bayesgpu
