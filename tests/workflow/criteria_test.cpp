#include <ATen/ops/stack.h>

#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "csrc/distributions/constants.h"
#include "csrc/support/temporary_folder.h"
#include "csrc/workflow/pointwise.h"
#include "tests/workflow/fixtures.h"

namespace bayesgpu::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

const Json& from_r() {
  static const Json all = Json::parse(std::ifstream("tests/workflow/loo_cases.json"));
  return all;
}

at::Tensor tensor_of(const Json& numbers) {
  std::vector<double> values;
  for (const Json& number : numbers)
    values.push_back(number.is_null() ? kInfinity : number.get<double>());
  return column(values);
}

/// A matrix if there is one chain.
at::Tensor likelihoods_of(const Json& entry) {
  return tensor_of(entry["values"]).view(entry["shape"].get<std::vector<int64_t>>()).squeeze(0);
}

void expect_close(const at::Tensor& found, const at::Tensor& expected, double tolerance = 1e-6) {
  EXPECT_TRUE(found.cpu().allclose(expected.cpu(), 0, tolerance)) << found << expected;
}

Criterion with_elpd(const at::Tensor& elpd) {
  return {.elpd = elpd.sum().item<double>(), .pointwise_elpd = elpd};
}

at::Tensor weights_of(const at::Tensor& elpd) {
  std::vector<std::pair<std::string, Criterion>> models;
  for (const at::Tensor& row : elpd.unbind()) {
    models.emplace_back(std::to_string(models.size()), with_elpd(row));
  }
  std::vector<double> weights(models.size());
  for (const Comparison::Row& row : compare(models).rows) weights[std::stoi(row.name)] = row.weight;
  return column(weights);
}

void regression(Context& m, const Data& data) {
  m.observe("y", Normal(m.sample("b", Normal(0, 1)) * data["x"], 2));
}

class Criteria : public OnDevice {};

TEST_P(Criteria, MatchRsLoo) {
  for (const auto& [name, entry] : from_r()["cases"].items()) {
    SCOPED_TRACE(name);
    const at::Tensor values = likelihoods_of(entry).to(device());
    const Criterion by_loo = loo(values);
    expect_close(column({by_loo.elpd, by_loo.p, by_loo.se}), tensor_of(entry["loo"]));
    expect_close(by_loo.pointwise_elpd, tensor_of(entry["loo_elpd"]));
    expect_close(by_loo.pareto_k, tensor_of(entry["pareto_k"]));
    const Criterion by_waic = waic(values);
    expect_close(column({by_waic.elpd, by_waic.p, by_waic.se}), tensor_of(entry["waic"]));
    expect_close(by_waic.pointwise_elpd, tensor_of(entry["waic_elpd"]));
  }
}

TEST(Compare, MatchesRsLoo) {
  expect_close(weights_of(tensor_of(from_r()["elpd"]).view({3, -1})),
               tensor_of(from_r()["weights"]));
  const Json& cases = from_r()["cases"];
  const Comparison both = compare({{"heavy", loo(likelihoods_of(cases["heavy"]))},
                                   {"light", loo(likelihoods_of(cases["light"]))}});
  EXPECT_EQ(both.rows[0].name, "light");
  expect_close(column({both.rows[1].elpd_diff, both.rows[1].se_diff}),
               tensor_of(from_r()["heavy_less_light"]));
  EXPECT_THAT(both.to_string(), HasSubstr("\"heavy\": LOO is unreliable"));
}

TEST(Compare, WeightsSharedDominatedAndDisjointModels) {
  const at::Tensor elpd = normal_draws({50});
  expect_close(weights_of(at::stack({elpd, elpd - 0.01, elpd})), column({0.5, 0, 0.5}), 1e-4);
  expect_close(weights_of(at::stack({elpd - 1e4, elpd})), column({0, 1}));
  // Each observation is possible under one model only, which gets its share of them.
  expect_close(weights_of(column({0, 0, 0, -900, -900, -900, -900, 0}).view({2, 4})),
               column({0.75, 0.25}));
}

TEST_P(Criteria, HandleTheEdgeCases) {
  const at::Tensor small = column({-1, -2, -3, -2, -3, -2, -1, -2}).view({2, 4}).t().to(device());
  EXPECT_NEAR(waic(small).elpd, -4.8528753055002232, 1e-14);

  const at::Tensor constant = small.new_full({4, 250, 1}, -0.7);
  EXPECT_NEAR(loo(constant).elpd, -0.7, 1e-14);
  EXPECT_THAT(loo(constant).warnings, testing::IsEmpty());

  const at::Tensor impossible = normal_draws({100, 5}).to(device());
  impossible[17][3] = -kInfinity;
  expect_refusal([&] { loo(impossible); }, {"observation[3]", "-inf", "draw 17"});
  expect_refusal([&] { waic(impossible); }, {"observation[3]"});
  expect_refusal([&] { loo(impossible.slice(0, 0, 1)); }, {"two draws"});
  expect_refusal([&] { loo(impossible[0]); }, {"[draw, observation]"});
}

TEST_P(Criteria, AreTheSameInBoundedBlocks) {
  const at::Tensor values = -normal_draws({4, 500, 700}).square().to(device());
  const DrawGroup group{"", 4, 500, {{{"y", {700}}, source_of(values)}}};
  const workflow::Likelihoods whole{group, device(), false};
  // Blocks shorter than a tail, and so little room that the draws are read several times.
  const workflow::Likelihoods bounded{group, device(), false, 700 * 50};
  for (const auto assess : {workflow::pointwise_loo, workflow::pointwise_waic}) {
    const auto [elpd, p, k] = assess(whole);
    const workflow::Pointwise streamed = assess(bounded);
    expect_close(streamed.elpd, elpd, 1e-11);
    expect_close(streamed.p, p, 1e-11);
    if (k.defined()) expect_close(streamed.pareto_k, k, 1e-11);
  }
}

TEST_P(Criteria, GiveTheExactLooOfAConjugateModel) {
  const at::Tensor x = normal_draws({30}, 2);
  const at::Tensor y = x + 2 * normal_draws({30}, 3);
  const at::Tensor precision = 1 + x.square().sum() / 4;
  const at::Tensor shift = (x * y).sum() / 4;
  const at::Tensor draws = shift / precision + normal_draws({4, 2000, 1}) / precision.sqrt();
  const Fit fit = fit_with(regression, {{"x", x}, {"y", y}}, draws.to(device()));
  expect_close(log_likelihood(fit).draws("y"), Normal(draws * x, 2).log_prob(y), 1e-12);

  const at::Tensor without = precision - x.square() / 4;
  const Normal predictive((shift - x * y / 4) / without * x, (4 + x.square() / without).sqrt());
  const Criterion found = loo(fit, {.threads = 1});
  // An observation's Monte Carlo error is about sqrt(p / draws).
  const at::Tensor errors = (found.pointwise_elpd - predictive.log_prob(y)).abs();
  EXPECT_TRUE((errors < 4.5 * (found.pointwise_p / 8000).sqrt()).all().item<bool>()) << errors;
  EXPECT_TRUE(loo(fit, {.threads = 3}).pointwise_elpd.equal(found.pointwise_elpd));
}

TEST_P(Criteria, LeaveOutMissingRowsAndAskWhichSite) {
  const Model model = [](Context& m, const Data& data) {
    regression(m, data);
    m.observe("x", Normal(0, m.sample("s", Exponential(1))));
  };
  const Data data{{"x", column({1, 2, 3})}, {"y", column({1, std::nan(""), 2})}};
  const Fit fit = fake_fit(model, data, device());
  expect_refusal([&] { loo(fit); }, {R"("y", "x")", "`site`"});
  expect_refusal([&] { waic(fit, {.site = "b"}); }, {"observes no \"b\""});
  const Criterion found = waic(fit, {.site = "y"});
  EXPECT_EQ(found.site.key(1), "y[2]");
  const at::Tensor terms =
      Normal(fit.draws("b").cpu().unsqueeze(2) * column({1, 3}), 2).log_prob(column({1, 2}));
  EXPECT_NEAR(found.elpd, waic(terms).elpd, 1e-10);
}

TEST_P(Criteria, WorkOnLoadedFits) {
  const TemporaryFolder folder(std::filesystem::temp_directory_path(), "bayesgpu-test-");
  const Fit fit = fake_fit(regression, {{"x", column({1, 2})}, {"y", column({1, 3})}}, device());
  fit.save(folder / "plain");
  combine(fit, {log_likelihood(fit)}).save(folder / "full");
  expect_refusal([&] { loo(load_fit(folder / "plain")); }, {"holds no model"});
  EXPECT_NEAR(loo(load_fit(folder / "plain"), {.model = regression}).elpd, loo(fit).elpd, 1e-10);
  EXPECT_NEAR(loo(load_fit(folder / "full")).elpd, loo(fit).elpd, 1e-10);
  const Model other = [](Context& m, const Data&) {
    m.observe("y", Normal(m.sample("a", Flat()), 1));
  };
  expect_refusal([&] { loo(fit, {.model = other}); }, {"sample(\"a\")", "model that was fitted"});
}

TEST_P(Criteria, RefuseToCompareDifferentObservations) {
  const auto fit = [](const std::vector<double>& x, const std::vector<double>& y) {
    return fake_fit(regression, {{"x", column(x)}, {"y", column(y)}}, device());
  };
  const Fit base = fit({1, 2}, {1, 3});
  EXPECT_EQ(compare({base, fit({0, 1}, {1, 3})}).rows.size(), 2);
  expect_refusal([&] { compare({base, fit({1, 2}, {3, 1})}); }, {"different observations"});
  expect_refusal([&] { compare({base, fit({1}, {1})}); }, {"different observations", "2 and 1"});
  expect_refusal([&] { compare({{"a", loo(base)}, {"b", waic(base)}}); }, {"different criteria"});
}

BG_TEST_ON_DEVICES(Criteria);

}  // namespace
}  // namespace bayesgpu::test
