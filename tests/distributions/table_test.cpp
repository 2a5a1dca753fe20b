#include "tests/distributions/table.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <bayesgpu/distributions.h>
#include <bayesgpu/tensor_functions.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <future>
#include <map>

#include "csrc/distributions/catalogue.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

bool is_combinator(const Group& group) {
  return !group.at(group.columns()).arguments().inner.empty();
}

// Values are right to 1e-10 in relative terms. So are tails close to 1, whose logarithm is tiny,
// unless they are a ratio of two masses. A slope may also be off by a small part of value / point,
// which is what rounding the point does to the value.
void expect_row(const Group& group, int64_t row, int64_t function, const at::Tensor& actual) {
  const nlohmann::json& entries = group.rows[row];
  const nlohmann::json& expected = entries[1 + function];
  SCOPED_TRACE(std::string(kFunctions[function]) + " of " + group.describe(row));
  const double value = number(expected[0]);
  if (std::isinf(value)) {
    EXPECT_EQ(actual[0].item<double>(), value);
    // So that a mixture can give the component a weight of 0.
    EXPECT_TRUE(actual.slice(0, 1).isfinite().all().item<bool>()) << actual;
    return;
  }
  const bool relative = function > 0 && !is_combinator(group) && group.spec[0] != "VonMises";
  const double cancelled = function == 0 ? number(entries[4]) : 0;
  const double allowed = 1e-10 * (std::abs(value) + (relative ? 1e-300 : 0.1)) + cancelled;
  EXPECT_NEAR(actual[0].item<double>(), value, allowed);
  for (int64_t i = 1; i < actual.size(0); ++i) {
    if (expected[i].is_null()) continue;
    const double slope = number(expected[i]);
    const double size = std::abs(number(entries[0][i - 1]));
    EXPECT_NEAR(actual[i].item<double>(), slope,
                1e-8 * std::abs(slope) + allowed / (size == 0 ? 1 : size))
        << "the slope in column " << i - 1;
  }
}

class ScalarTable : public OnDevice {
 protected:
  static void expect_table(bool compiled) {
    // As two models, which compile side by side.
    const std::vector<Group>& table = scalar_table();
    const auto middle = table.begin() + std::ssize(table) * 5 / 8;
    auto second = std::async(std::launch::async, evaluate, std::vector(middle, table.end()),
                             compiled, device());
    std::vector<at::Tensor> results = evaluate({table.begin(), middle}, compiled, device());
    std::ranges::copy(second.get(), std::back_inserter(results));
    for (size_t g = 0; g < results.size(); ++g) {
      for (int64_t function = 0; function < results[g].size(0); ++function) {
        for (int64_t row = 0; row < results[g].size(1); ++row) {
          expect_row(table[g], row, function, results[g][function][row]);
        }
      }
    }
  }
};
BG_TEST_ON_DEVICES(ScalarTable);

TEST_P(ScalarTable, AutogradMatchesMpmath) { expect_table(/*compiled=*/false); }

TEST_P(ScalarTable, CompiledCodeMatchesMpmath) { expect_table(/*compiled=*/true); }

// The table ties the CDF to the density. Here a pilot sample gives thresholds, and the draws up to
// each are counted.
TEST_P(ScalarTable, DrawsFollowTheDensity) {
  constexpr int64_t kPilot = 100;
  // On a busy machine, threads would spend longer waiting for each other than working.
  at::set_num_threads(1);
  at::Generator generator = at::globalContext().defaultGenerator(device()).clone();
  generator.set_current_seed(11);
  for (const Group& group : scalar_table()) {
    const std::vector<at::Tensor> point = group.columns(device());
    const Distribution distribution = group.at(point);
    const int64_t rows = point[0].numel();
    const int64_t count = group.spec[0] == "Truncated" ? 10'000 : 40'000;
    const at::Tensor pilot = std::get<0>(distribution.draw({kPilot, rows}, generator).sort(0));
    EXPECT_FALSE(distribution.log_prob(pilot).isnan().any().item<bool>()) << group.spec;
    const at::Tensor thresholds = pilot.slice(0, 0, kPilot, 11);
    const at::Tensor draws = distribution.draw({count, rows}, generator);
    EXPECT_TRUE(draws.isfinite().all().item<bool>()) << group.spec;
    const at::Tensor outside = distribution.support().excludes(draws);
    EXPECT_FALSE(outside.defined() && outside.any().item<bool>()) << group.spec;

    const at::Tensor p = distribution.log_cdf(thresholds).exp();
    const at::Tensor seen = (draws.unsqueeze(1) <= thresholds).sum(0);
    // Five standard errors, and 3 for the skew of a small count: one false alarm in about 500
    // seeds, over the whole table.
    const at::Tensor allowed = 5 * (count * p * (1 - p)).clamp_min(0).sqrt() + 3;
    // Draws beyond the last double, or between it and 1, pile up there.
    const at::Tensor piled =
        (thresholds.abs() > 1e250) | ((thresholds > 1 - 1e-13) & (thresholds < 1));
    const at::Tensor agrees = (((seen - count * p).abs() <= allowed) | piled).all(0);
    for (int64_t row = 0; row < rows; ++row) {
      EXPECT_TRUE(agrees[row].item<bool>()) << group.describe(row);
    }
  }
}

TEST(ScalarTableTest, NothingIsFiniteForAnArgumentOutsideItsDomain) {
  const double nan = std::nan("");
  const std::map<Domain, std::vector<double>> invalid = {{Domain::kReal, {nan}},
                                                         {Domain::kPositive, {0, -0.5, -40, nan}},
                                                         {Domain::kNonNegative, {-0.5, nan}},
                                                         {Domain::kProbability, {-0.5, 1.5, nan}},
                                                         {Domain::kCount, {-1, 8.5}}};
  for (const Group& group : scalar_table()) {
    if (is_combinator(group)) continue;
    const auto arguments = group.at(group.columns()).family().arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      for (const double bad : invalid.at(arguments[i].domain)) {
        std::vector<at::Tensor> point = group.columns();
        point[i + 1].fill_(bad);
        const Distribution distribution = group.at(point);
        // At 0 a logarithm has no weight, yet must still notice.
        const at::Tensor x = at::stack({point[0], at::zeros_like(point[0])});
        EXPECT_FALSE(distribution.log_prob(x).isfinite().any().item<bool>())
            << group.spec << ", " << arguments[i].name << " = " << bad;
      }
    }
  }
}

TEST(CatalogueTest, EveryEntryIsHeldToIndependentValues) {
  std::set<std::string> names = covered();
  for (const Group& group : scalar_table()) names.insert(group.spec[0].get<std::string>());
  std::ifstream multivariate("tests/distributions/multivariate_table.json");
  for (const nlohmann::json& row : nlohmann::json::parse(multivariate)) {
    names.insert(row["distribution"][0].get<std::string>());
  }
  for (const auto& [name, constructor] : catalogue()) {
    EXPECT_TRUE(names.contains(name)) << name << " needs rows in a table, or covers().";
  }
}

}  // namespace
}  // namespace bayesgpu::test
