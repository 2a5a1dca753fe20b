#include <bayesgpu/fit.h>
#include <gmock/gmock.h>

#include <iomanip>
#include <limits>
#include <locale>
#include <sstream>

#include "csrc/fit/verdict.h"
#include "tests/diagnostics/fixtures.h"

namespace bayesgpu::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class Fits : public OnDevice {
 protected:
  /// alpha, then the deterministic `same`, a view of it, then beta[2, 2]; stored chain last.
  static FitState state() {
    FitState state = state_of(normal_draws({500, 5, 4}).permute({2, 0, 1}), device());
    state.variables = {{.name = "alpha"},
                       {.name = "same", .shape = {1}, .kind = Variable::Kind::kDeterministic},
                       {.name = "beta", .shape = {2, 2}, .labels = {{"no", "pred"}, {}}}};
    state.derive = [](const std::string&, const at::Tensor& values) {
      return values.narrow(1, 0, 1);
    };
    return state;
  }
};
BG_TEST_ON_DEVICES(Fits);

TEST_P(Fits, GiveDrawsInTheirSitesShape) {
  const FitState run = state();
  const Fit fit(run);
  EXPECT_TRUE(fit.draws("alpha").equal(run.values.select(2, 0)));
  EXPECT_TRUE(fit.draws("beta").equal(run.values.narrow(2, 1, 4).reshape({4, 500, 2, 2})));
  EXPECT_TRUE(fit.draws("same").equal(run.values.narrow(2, 0, 1)));
  EXPECT_TRUE(fit.draws("lp").equal(run.stats.lp));
  EXPECT_EQ(fit.chain_count(), 4);
  EXPECT_EQ(fit.draw_count(), 500);
}

TEST_P(Fits, CannotBeCorruptedThroughWhatTheyReturn) {
  FitState run = state();
  run.values = run.values.contiguous();
  const Fit fit(run);
  for (const char* name : {"alpha", "same", "beta", "lp"}) {
    fit.draws(name).zero_();
    EXPECT_TRUE(fit.draws(name).all().item<bool>()) << name;
  }
  fit.stats().energy.zero_();
  EXPECT_TRUE(fit.stats().energy.all().item<bool>());
}

TEST_P(Fits, DeriveOnlyWhenAsked) {
  FitState run = state();
  int calls = 0;
  run.derive = [&calls, derive = run.derive](const std::string& name, const at::Tensor& values) {
    ++calls;
    return derive(name, values);
  };
  const Fit fit(run);
  EXPECT_EQ(fit.summary({"beta", "lp"}).entries.size(), 5U);
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(fit.summary()["same[0]"].ess_bulk, fit.summary({"alpha"})["alpha"].ess_bulk);
  EXPECT_EQ(calls, 1);
}

TEST_P(Fits, FindEntriesByKeyOrLabel) {
  const FitState run = state();
  const Summary summary = Fit(run).summary();
  std::vector<std::string> keys;
  keys.reserve(summary.entries.size());
  for (const EntrySummary& entry : summary.entries) keys.push_back(entry.key);
  EXPECT_THAT(keys, ElementsAre("alpha", "same[0]", "beta[0,0]", "beta[0,1]", "beta[1,0]",
                                "beta[1,1]", "lp"));
  EXPECT_EQ(&summary["beta[pred,0]"], &summary["beta[1,0]"]);
  EXPECT_NEAR(summary["beta[1,0]"].mean, run.values.select(2, 3).mean().item<double>(), 1e-14);
  EXPECT_NEAR(summary["lp"].sd, run.stats.lp.std().item<double>(), 1e-12);
}

TEST_P(Fits, ListWhatExistsForAnUnknownName) {
  const Fit fit(state());
  EXPECT_THAT([&] { fit.draws("gamma"); },
              ThrowsMessage<std::invalid_argument>(
                  HasSubstr("no variable \"gamma\". It has alpha, same, beta and lp.")));
  EXPECT_THAT([&] { fit.summary()["beta"]; },
              ThrowsMessage<std::invalid_argument>(HasSubstr("beta[0,0] to beta[1,1] and lp.")));
}

TEST_P(Fits, HeedWhatTheSamplerAddsAfterTheLastAssessment) {
  FitState run = state();
  const Assessment assessment = assess(run);
  ASSERT_TRUE(assessment.converged);
  run.info.warnings = {"Warm-up never settled."};
  run.info.notices = {"One observation is missing."};
  const Fit fit(run, assessment);
  EXPECT_FALSE(fit.converged());
  EXPECT_THAT(fit.summary().to_string(),
              AllOf(HasSubstr("NOT CONVERGED"), HasSubstr("  - Warm-up never settled.\n"),
                    HasSubstr("Note: One observation is missing.\n")));
}

TEST_P(Fits, SummariseTheSampler) {
  FitState run = state();
  run.stats.tree_depth[1][5] = 10;
  run.stats.reached_max_treedepth[1][5] = true;
  run.stats.diverging[3].narrow(0, 0, 2).fill_(true);
  run.stats.energy = correlated_draws({4, 500}, 0.9).to(device());
  const Summary summary = Fit(run).summary();
  EXPECT_EQ(summary.divergences, 2);
  EXPECT_EQ(summary.max_depth, 10);
  EXPECT_DOUBLE_EQ(summary.mean_depth, 2 + 8 / 2000.0);
  // 2 (1 - correlation), whose standard error from 2,000 draws is 0.02.
  EXPECT_NEAR(summary.e_bfmi, 0.2, 4 * 0.02);
  EXPECT_THAT(summary.notices,
              ElementsAre(HasSubstr("1 of 2,000 draws reached the depth limit of 10"),
                          HasSubstr("E-BFMI is 0.")));
}

TEST_P(Fits, PrintWithNoDrawsOrOne) {
  for (const int64_t draws : {0, 1}) {
    EXPECT_THAT(Fit(state_of(normal_draws({4, draws, 1}), device())).summary().to_string(),
                AllOf(ContainsRegex("x.0. .* NaN"), HasSubstr("NOT CONVERGED")));
  }
}

EntrySummary normal_entry(const std::string& label, double mean, double sd) {
  return {.key = label,
          .label = label,
          .mean = mean,
          .sd = sd,
          .mcse_mean = sd / 50,
          .q2_5 = mean - 1.96 * sd,
          .q25 = mean - 0.67 * sd,
          .q50 = mean,
          .q75 = mean + 0.67 * sd,
          .q97_5 = mean + 1.96 * sd,
          .ess_bulk = 2500.7,
          .ess_tail = 1800,
          .rhat = 1.0012,
          .nested_rhat = 1.0004};
}

Summary summary_of(std::vector<EntrySummary> entries) {
  return {.entries = std::move(entries),
          .chains = 4,
          .draws = 1000,
          .mean_depth = 2.51,
          .max_depth = 4,
          .e_bfmi = 1.004,
          .converged = true};
}

TEST(PrintedSummary, LinesUpOnDecimalPointsWhateverTheNames) {
  const Summary summary =
      summary_of({normal_entry("alpha", 37.2, 1.9), normal_entry("β[東京]", -0.32, 0.09),
                  normal_entry("a\nb", -0.001, 1), normal_entry("one", 1, 0)});
  EXPECT_EQ('\n' + summary.to_string(), R"(
           mean     sd    mcse    2.5%     25%     50%     75%   97.5%  ess_bulk  ess_tail   rhat
alpha    37.20   1.90   0.038   33.48   35.93   37.20   38.47   40.92       2500      1800  1.001
β[東京]  -0.320  0.090  0.0018  -0.496  -0.380  -0.320  -0.260  -0.144      2500      1800  1.001
a b       0.00   1.00   0.020   -1.96   -0.67    0.00    0.67    1.96       2500      1800  1.001
one       1.00   0.00   -        1.00    1.00    1.00    1.00    1.00          -         -  -

4 chains of 1,000 draws; 0 divergences; mean depth 2.5, deepest 4; E-BFMI 1.00.
Converged: the chains agree, with enough effective draws and no divergence.
)");
}

TEST(PrintedSummary, KeepsTheDigitsOfAnyScale) {
  const auto printed = [](double mean, double sd) {
    return summary_of({normal_entry("x", mean, sd)}).to_string();
  };
  EXPECT_THAT(printed(3.21e-19, 1e-20), ContainsRegex("x +3.21e-19 +1.0e-20 "));
  EXPECT_THAT(printed(-4.5e200, 2e200), ContainsRegex("x +-4.5e.200 +2.0e.200 "));
  EXPECT_THAT(printed(52'340.2, 1200), ContainsRegex("x +52340 +1200 "));
  EXPECT_THAT(printed(1e9 + 0.5, 0.1), ContainsRegex("x +1.00000000050e.09 +1.0e-01 "));
  EXPECT_THAT(printed(std::numeric_limits<double>::infinity(), std::nan("")),
              ContainsRegex("x +Inf +NaN "));
}

TEST(PrintedSummary, ShowsNestedRhatWithSuperchains) {
  Summary summary = summary_of({normal_entry("x", 0, 1)});
  summary.superchains = 32;
  EXPECT_THAT(summary.to_string(), AllOf(HasSubstr("nested_rhat\n"), HasSubstr("1.000\n"),
                                         HasSubstr("in 32 superchains")));
}

TEST(PrintedSummary, NeitherReadsNorChangesTheStreamsFormat) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const Summary summary = summary_of({normal_entry("x", 1234.5, 1)});
  std::ostringstream stream;
  stream.imbue(std::locale(std::locale::classic(), new German));
  stream << std::hex << std::showpos << std::setprecision(1);
  const auto flags = stream.flags();
  stream << summary;
  EXPECT_THAT(stream.str(), ContainsRegex(" 1234[.]50 .* 2500 "));
  EXPECT_EQ(stream.flags(), flags);
  EXPECT_EQ(stream.precision(), 1);
}

TEST(PrintedSummary, IsAbridgedAroundTheWorstEntries) {
  Summary summary = summary_of({});
  for (int i = 0; i < 1000; ++i) {
    summary.entries.push_back(normal_entry("x[" + std::to_string(i) + "]", 0, 1));
  }
  summary.entries[400].rhat = 1.5;
  summary.entries[500].ess_bulk = 7;
  summary.entries[600].ess_tail = 9;
  summary.entries[700] = normal_entry("x[700]", std::nan(""), std::nan(""));
  summary.entries[700].rhat = std::nan("");
  summary.entries.push_back(normal_entry("sigma", 1, 1));
  summary.entries.push_back(normal_entry("lp", -9, 1));

  const std::string text = summary.to_string();
  for (const char* row : {"x[0]", "x[400]", "x[500]", "x[600]", "x[700]", "sigma", "lp", "..."}) {
    EXPECT_THAT(text, HasSubstr(std::string("\n") + row));
  }
  EXPECT_THAT(text, AllOf(HasSubstr("Showing 60 of 1,002 rows"), Not(HasSubstr("x[999]"))));
  EXPECT_THAT(summary.to_string(2000), AllOf(HasSubstr("x[999]"), Not(HasSubstr("..."))));
}

}  // namespace
}  // namespace bayesgpu::test
