#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/plots.h>
#include <bayesgpu/report.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numbers>
#include <sstream>

#include "csrc/report/reduce.h"
#include "csrc/support/temporary_folder.h"
#include "tests/diagnostics/fixtures.h"

namespace bayesgpu {
namespace {

using test::normal_draws;
using test::state_of;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Plots : public test::OnDevice {
 protected:
  static Fit fit_of(const at::Tensor& values) { return Fit(state_of(values, device())); }

  /// A fit that shows simulations `[draw, row]` of the site "y".
  static Fit simulations_of(const at::Tensor& simulated, const at::Tensor& observed) {
    const Quantity y{{"y", {simulated.size(1)}}, source_of(simulated.unsqueeze(0).to(device()))};
    return Fit(FitState{.origin = {.observed = {{"y", observed}}},
                        .groups = {{"posterior_predictive", 1, simulated.size(0), {y}}}});
  }
};
BG_TEST_ON_DEVICES(Plots);

std::string report_of(const Fit& fit, const ReportOptions& options = {}) {
  const TemporaryFolder folder(std::filesystem::temp_directory_path(), "bayesgpu-report-");
  report(fit, folder / "report.html", options);
  std::ostringstream text;
  text << std::ifstream(folder / "report.html").rdbuf();
  return text.str();
}

/// A number that is not finite would stand in an attribute.
bool has_finite_coordinates(std::string_view markup) {
  for (size_t open = 0; (open = markup.find('<', open)) != std::string::npos; ++open) {
    const std::string_view tag = markup.substr(open, markup.find('>', open) - open);
    if (tag.find("NaN") != std::string::npos || tag.find("Inf") != std::string::npos) return false;
  }
  return true;
}

TEST_P(Plots, DensitiesMatchTheNormalAndDoNotSagAtABound) {
  const at::Tensor draws = normal_draws({4, 25000}).abs().to(device());
  const plots::Densities densities(draws, {0, 4});
  const plots::Values pooled = densities.pooled();
  constexpr double kBinWidth = 4.0 / 128;
  for (size_t i = 0; i < pooled.size(); ++i) {
    const double x = densities.points()[i];
    // Four standard errors of a kernel estimate from 100,000 draws, at its peak and bound.
    EXPECT_NEAR(pooled[i] / kBinWidth, std::sqrt(2 / std::numbers::pi) * std::exp(-x * x / 2),
                0.035);
  }
}

TEST_P(Plots, HistogramsLeaveOutWhatIsOutsideOrNaN) {
  const at::Tensor row = at::tensor({0.0F, 0.4F, 1.0F, 2.0F, -0.1F, 2.1F, NAN, INFINITY});
  EXPECT_THAT(
      plots::to_host(8 * plots::histograms(row.unsqueeze(0).to(device(), at::kDouble), {0, 2}, 4)),
      ElementsAre(2, 1, 0, 1));
}

TEST_P(Plots, PickingReadsAcrossBlocks) {
  const at::Tensor all = at::arange(3 * 5 * 500000, at::kDouble).view({3, 5, -1}).to(device());
  const Quantity quantity{{"x", {500000}}, source_of(all)};
  EXPECT_THAT(plots::to_host(plots::pick({"", 3, 5}, quantity, {0, 2}, {1, 4}, {7})),
              ElementsAre(500007, 2000007, 5500007, 7000007));
}

TEST_P(Plots, TheOneBadChainAmongThousandsIsNamed) {
  const at::Tensor values = normal_draws({4096, 20, 1});
  values[2717].fill_(0.1);
  values[905].add_(3);
  for (const auto plot : {plot_traces, plot_densities, plot_ranks}) {
    EXPECT_THAT(plot(fit_of(values), {"x"}), HasSubstr("chain 905<"));
  }
  values[905].sub_(3);
  values[33].fill_(NAN);
  EXPECT_THAT(plot_traces(fit_of(values), {"x"}), HasSubstr("chain 33<"));
}

TEST_P(Plots, OneChainIsComparedWithItself) {
  EXPECT_THAT(plot_ranks(fit_of(normal_draws({1, 101, 1})), {"x"}), HasSubstr("quarter 4<"));
}

TEST_P(Plots, AnyDrawsGiveFiniteCoordinates) {
  for (const auto& [chains, draws] : {std::pair(1, 1), {1, 3}, {5, 1}, {2, 2}, {6, 60}}) {
    SCOPED_TRACE(testing::Message() << chains << " x " << draws);
    const at::Tensor values = normal_draws({chains, draws, 9});
    values.select(2, 0).mul_(1e-20);
    values.select(2, 1).add_(1e12);
    values.select(2, 2).mul_(1e307);
    values.select(2, 3).fill_(1.5);
    values.select(2, 4).fill_(NAN);
    values.select(2, 5).gt_(1);
    values.select(2, 6).reciprocal_().pow_(9);
    values.select(2, 7)[0][0].fill_(INFINITY);
    values.select(2, 8).mul_(1e-320);
    const Fit fit = fit_of(values);
    const std::string page = report_of(fit, {.variables = {"x"}});
    EXPECT_TRUE(has_finite_coordinates(page));
    EXPECT_THAT(page, HasSubstr("Every finite draw is 1.5."));
    EXPECT_THAT(page, HasSubstr("No draw is a finite number."));
  }
}

TEST_P(Plots, TheWorstOfTenThousandVariablesComesFirstInASmallFile) {
  const at::Tensor values = normal_draws({4, 30, 10000});
  values.select(2, 7321)[1].add_(5);
  const std::string page = report_of(fit_of(values));
  EXPECT_LT(page.size(), 2e6);
  EXPECT_THAT(page, HasSubstr("Not converged."));
  EXPECT_THAT(page, HasSubstr("<td>x[7321]</td>"));
  EXPECT_THAT(page, HasSubstr("Trace, density and ranks of x[7321]"));
}

TEST_P(Plots, AReportOfThousandsOfChainsIsSmall) {
  EXPECT_LT(report_of(fit_of(normal_draws({4096, 20, 12}))).size(), 2e6);
}

TEST_P(Plots, AFitWithoutItsModelSaysSoAndCanBeGivenOne) {
  FitState state = state_of(normal_draws({4, 50, 2}), device());
  state.origin.data = state.origin.observed = {{"y", at::tensor({0.5, -1.0})}};
  const Fit fit(state);
  EXPECT_THAT(report_of(fit), HasSubstr("stored without a model file"));
  const auto model = [](Context& m, const Data& /*data*/) {
    m.observe("y", Normal(m.sample("x", Normal(0, 1), {2}), 1));
  };
  EXPECT_THAT(report_of(fit, {.model = model}), Not(HasSubstr("Not shown")));
}

TEST_P(Plots, PairsShowWhereDivergencesCluster) {
  FitState state = state_of(normal_draws({4, 200, 50}), device());
  state.stats.diverging = state.values.select(2, 37).lt(-2);
  const auto count = state.stats.diverging.sum().item<int64_t>();
  const std::string svg = plot_pairs(Fit(state));
  EXPECT_THAT(svg, HasSubstr(">x[37]<"));
  EXPECT_THAT(svg, HasSubstr('>' + std::to_string(count) + " divergences<"));
}

TEST_P(Plots, TakeVariablesAndEntriesByName) {
  const Fit fit = fit_of(normal_draws({2, 50, 3}));
  const std::string svg = plot_intervals(fit, {"x[2]", "x[0]"});
  EXPECT_THAT(svg, HasSubstr(">x[2]<"));
  EXPECT_THAT(svg, Not(HasSubstr(">x[1]<")));
  EXPECT_THROW(plot_traces(fit, {"y"}), std::invalid_argument);
  EXPECT_THROW(plot_traces(fit, {"x[3]"}), std::invalid_argument);
  EXPECT_THROW(plot_pairs(fit, {"x[0]"}), std::invalid_argument);
}

TEST_P(Plots, ChecksCountObservationsOutsideTheirIntervals) {
  const at::Tensor simulated = normal_draws({500, 5});
  const at::Tensor observed = at::tensor({0.0F, 3.0F, NAN, -3.0F, 1.0F});
  const std::string continuous = plot_predictive(simulations_of(simulated, observed), "y");
  EXPECT_THAT(continuous, HasSubstr("outside (2 of 4)"));
  EXPECT_THAT(continuous, HasSubstr(">density<"));
  const std::string discrete = plot_predictive(simulations_of(simulated.round(), observed), "y");
  EXPECT_THAT(discrete, HasSubstr(">rows<"));
  for (const at::Tensor& wild : {simulated.mul(500).exp(), simulated.mul(40).exp().round()}) {
    EXPECT_TRUE(has_finite_coordinates(plot_predictive(simulations_of(wild, observed), "y")));
  }
}

TEST_P(Plots, YesOrNoOutcomesAreCheckedInGroups) {
  // The simulations run from unlikely to likely, and the observations the other way.
  const at::Tensor trend = at::arange(100, at::kDouble).sub(49.5).div(5);
  const at::Tensor simulated = normal_draws({500, 100}).add(trend).gt(0).to(at::kDouble);
  const at::Tensor observed = trend.lt(0).to(at::kDouble);
  EXPECT_THAT(plot_predictive(simulations_of(simulated, observed), "y"),
              HasSubstr("outside (10 of 10)"));
}

TEST(ParetoPlot, LabelsTheWorstOfAMillionInASmallFile) {
  Criterion loo{.pareto_k = normal_draws({1000000}) / 10,
                .threshold = 0.7,
                .unreliable = {12, 600000},
                .site = {"y", {1000000}}};
  loo.pareto_k[12] = 0.9;
  loo.pareto_k[600000] = INFINITY;
  const std::string svg = plot_pareto_k(loo);
  EXPECT_LT(svg.size(), 6e5);
  EXPECT_TRUE(has_finite_coordinates(svg));
  EXPECT_THAT(svg, HasSubstr(">y[12]<"));
  EXPECT_THAT(svg, HasSubstr(">y[600000] ∞<"));
}

}  // namespace
}  // namespace bayesgpu
