#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/linalg_cholesky.h>
#include <bayesgpu/distributions.h>
#include <bayesgpu/multivariate.h>
#include <bayesgpu/tensor_functions.h>
#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/catalogue.h"
#include "csrc/distributions/categories.h"
#include "csrc/engine/engine.h"
#include "tests/support/devices.h"

namespace bayesgpu {
namespace {

using nlohmann::json;
using Tensors = std::vector<at::Tensor>;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Gives the distance by which the next tensor that can move does so.
using Move = std::function<at::Tensor()>;

at::Tensor to_tensor(const json& numbers) {
  if (!numbers.is_array()) return at::full({}, numbers.get<double>(), at::kDouble);
  Tensors rows;
  for (const json& row : numbers) rows.push_back(to_tensor(row));
  return at::stack(rows);
}

at::Tensor operand(const json& spec, const Move& move, at::Device device) {
  const at::Tensor start = to_tensor(spec["at"]).to(device);
  return move && spec.contains("along") ? start + move() * to_tensor(spec["along"]).to(device)
                                        : start;
}

Distribution build(const json& spec, const Move& move, at::Device device) {
  Constructor::Arguments arguments;
  for (size_t i = 1; i < spec.size(); ++i) {
    const json& part = spec[i];
    if (part.is_number()) {
      arguments.emplace_back(std::in_place_type<int64_t>, part.get<int64_t>());
    } else if (part.is_array()) {
      arguments.emplace_back(build(part, move, device));
    } else if (part.contains("list")) {
      std::vector<Distribution> list;
      for (const json& entry : part["list"]) list.push_back(build(entry, move, device));
      arguments.emplace_back(list);
    } else {
      arguments.emplace_back(Operand(operand(part, move, device)));
    }
  }
  return catalogue().at(spec[0]).make(arguments);
}

const json& table() {
  static const json cases =
      json::parse(std::ifstream("tests/distributions/multivariate_table.json"));
  return cases;
}

void expect_close(const at::Tensor& actual, const at::Tensor& expected, double tolerance,
                  const json& about) {
  ASSERT_EQ(actual.sizes(), expected.sizes()) << about["distribution"];
  EXPECT_TRUE(actual.cpu().allclose(expected, tolerance, tolerance))
      << about["distribution"] << "\n"
      << actual << "\n"
      << expected;
}

class MultivariateTest : public test::OnDevice {
 protected:
  static at::Generator seeded() {
    at::Generator generator = at::globalContext().defaultGenerator(device()).clone();
    generator.set_current_seed(1);
    return generator;
  }
  static at::Tensor numbers(const json& nested) { return to_tensor(nested).to(device()); }
  static double score(const Distribution& distribution, const json& value) {
    return distribution.log_prob(numbers(value)).item<double>();
  }

  // Draws are on the first axis. Four and a half standard errors: one false alarm in 150,000.
  static void expect_mean(const at::Tensor& draws, const at::Tensor& mean) {
    const at::Tensor error = draws.std(0) / std::sqrt(draws.size(0));
    EXPECT_TRUE(((draws.mean(0) - mean).abs() <= 4.5 * error + 1e-9).all().item<bool>())
        << draws.mean(0) << error;
  }
};
BG_TEST_ON_DEVICES(MultivariateTest);

TEST_P(MultivariateTest, MatchesSciPy) {
  for (const json& entry : table()) {
    const Distribution distribution = build(entry["distribution"], {}, device());
    const at::Tensor value = operand(entry["value"], {}, device());
    expect_close(distribution.log_prob(value), to_tensor(entry["log_prob"]), 1e-12, entry);
    if (!entry.contains("state_probs")) continue;
    expect_close(state_probs(distribution, value), to_tensor(entry["state_probs"]), 1e-11, entry);
  }
}

// One model holds all cases, each with a weight of 1, the slope in which is its log density.
TEST_P(MultivariateTest, HasSciPysSlopesOnBothEngines) {
  std::vector<double> start;
  for (const json& entry : table()) {
    start.push_back(1);
    start.resize(start.size() + entry["slopes"].size());
  }
  const auto total = [](const at::Tensor& position) {
    const Tensors coordinates = position.unbind();
    auto next = coordinates.begin();
    const Move move = [&] { return *next++; };
    at::Tensor sum = at::zeros({});
    for (const json& entry : table()) {
      const at::Tensor weight = move();
      const Distribution distribution = build(entry["distribution"], move, at::kCPU);
      sum = sum + weight * distribution.log_prob(operand(entry["value"], move, at::kCPU)).sum();
    }
    return sum;
  };
  const LogDensity density{total, at::tensor(start), /*writes_in_place=*/false};
  const at::Tensor positions = density.example.unsqueeze(1).repeat({1, 8}).to(device());
  for (const auto make : {make_autograd_engine, make_compiled_engine}) {
    const auto engine = make(density, {device(), 8});
    SCOPED_TRACE(engine->name());
    const at::Tensor gradients = at::zeros_like(positions);
    engine->evaluate(positions, positions.new_zeros({8}), gradients);
    at::Tensor rest = gradients.select(1, 7);
    for (const json& entry : table()) {
      const at::Tensor slopes = to_tensor(entry["slopes"]);
      expect_close(rest[0], to_tensor(entry["log_prob"]).sum(), 1e-12, entry);
      // The table's are differences.
      expect_close(rest.narrow(0, 1, slopes.numel()), slopes, 1e-7, entry);
      rest = rest.slice(0, 1 + slopes.numel());
    }
  }
}

// Under draws from p, the mean of q / p is 1 for every density q. Moving each argument in turn
// gives as many tests of the draws as there are arguments.
TEST_P(MultivariateTest, DrawsFollowTheDensity) {
  const at::Generator generator = seeded();
  for (const json& entry : table()) {
    const json& spec = entry["distribution"];
    if (spec[0] == "Ordered") continue;  // It is not normalised.
    SCOPED_TRACE(spec.dump());
    const Distribution distribution = build(spec, {}, device());
    at::DimVector shape =
        at::infer_size_dimvector(distribution.shape(), to_tensor(entry["value"]["at"]).sizes());
    const at::Tensor draws = distribution.draw(joined(10000, shape), generator);
    const at::Tensor log_prob = distribution.log_prob(draws);
    ASSERT_TRUE(log_prob.isfinite().all().item<bool>());
    const size_t arguments = entry["slopes"].size() - (entry["value"].contains("along") ? 1 : 0);
    for (size_t moved = 0; moved < arguments; ++moved) {
      size_t next = 0;
      const Move move = [&] { return numbers(next++ == moved ? 0.05 : 0.0); };
      expect_mean((build(spec, move, device()).log_prob(draws) - log_prob).exp(), numbers(1));
    }
  }
}

TEST_P(MultivariateTest, IsExactAtTheEdges) {
  EXPECT_NEAR(score(Dirichlet(numbers({1, 2, 3})), {0, 0.25, 0.75}), 2.1326860561986482, 1e-14);
  EXPECT_NEAR(score(OrderedLogistic(0, numbers({40, 41})), 1), -40.458675145387082, 1e-13);
  const at::Tensor matrix = numbers({{1, 0.3, -0.2}, {0.3, 1, 0.5}, {-0.2, 0.5, 1}});
  EXPECT_NEAR(LKJ(3, 2).log_prob(matrix).item<double>(), -1.1953018333800709, 1e-14);
  EXPECT_NEAR(LKJCholesky(3, 2).log_prob(at::linalg_cholesky(matrix)).item<double>(),
              -1.2424571731156916, 1e-14);
  EXPECT_NEAR(score(Multinomial(numbers({0, 0.5, 0.5})), {0, 1, 1}), std::log(0.5), 1e-15);
  // With huge arguments these are a multinomial and a normal.
  EXPECT_NEAR(score(DirichletMultinomial(1e15), {1, 1}), std::log(0.5), 1e-12);
  EXPECT_NEAR(score(MultiStudentT(1e15, 0, matrix), {1, 2, 3}),
              score(MultiNormal(0, matrix), {1, 2, 3}), 1e-12);
  EXPECT_EQ(score(Mixture(numbers({1}), std::vector<Distribution>{Normal(numbers({2}), 1)}), 3),
            score(Normal(2, 1), 3));
}

TEST_P(MultivariateTest, AMixtureHasTheTailsOfItsComponents) {
  const at::Tensor weights = numbers({0.25, 0.75});
  const double above = 0.25 * std::exp(-2) + 0.75 * std::exp(-6);
  for (const Mixture& mixture : {Mixture(weights, Exponential(numbers({1, 3}))),
                                 Mixture(weights, {Exponential(1), Exponential(3)})}) {
    EXPECT_NEAR(mixture.log_sf(numbers(2)).item<double>(), std::log(above), 1e-14);
    EXPECT_NEAR(mixture.log_cdf(numbers(2)).item<double>(), std::log1p(-above), 1e-14);
    EXPECT_NEAR(score(Truncated(mixture, 2), 3), score(mixture, 3) - std::log(above), 1e-13);
  }
}

TEST_P(MultivariateTest, GivesImpossibleValuesNoMass) {
  const at::Tensor halves = numbers({0.5, 0.5});
  const at::Tensor identity = numbers({{1, 0}, {0, 1}});
  for (const auto& [distribution, value] : std::vector<std::pair<Distribution, json>>{
           {Categorical(halves), 2},
           {Categorical(numbers({1, 0})), 1},
           {CategoricalLogit(halves), 0.5},
           {OrderedLogistic(0, halves), -1},
           {Multinomial(halves, 3), {1, 1}},
           {Dirichlet(2), {0.5, 0.6}},
           {FlatSimplex(), {-0.5, 1.5}},
           {ZeroSumNormal(1), {1, 1}},
           {Ordered(Normal(0, 1)), {2, 1}},
           {LKJ(2, 2), {{2, 0}, {0, 1}}},
           {LKJCholesky(2, 2), {{1, 0}, {0.5, 0.5}}},
           {Wishart(3, identity), {{1, 2}, {2, 1}}},
           {InverseWishart(3, identity), {{1, 0.5}, {0, 1}}},
           {Mixture(halves, {Uniform(0, 1), Uniform(2, 3)}), 1.5},
           {HiddenMarkov(numbers({1, 0}), identity, Categorical(identity)), {0, 1}}}) {
    EXPECT_EQ(score(distribution, value), -INFINITY) << distribution.family().name;
  }
}

TEST_P(MultivariateTest, NeitherScoresNorDrawsWithAnArgumentOutsideItsDomain) {
  const at::Tensor halves = numbers({0.5, 0.5});
  const at::Tensor indefinite = numbers({{1, 2}, {2, 1}});
  const json identity = {{1, 0}, {0, 1}};
  for (const auto& entry : std::vector<std::pair<Distribution, json>>{
           {Categorical(numbers({0.5, 0.6})), 0},
           {Categorical(numbers({1.5, -0.5})), 0},
           {OrderedLogistic(0, numbers({1, 0})), 0},
           {Dirichlet(numbers({1, -0.5})), {0.5, 0.5}},
           {MultiNormal(0, indefinite), {0, 0}},
           {MultiNormalPrecision(0, indefinite), {0, 0}},
           {MultiNormalCholesky(0, -numbers(identity)), {0, 0}},
           {MultiStudentT(-3, 0, numbers(identity)), {0, 0}},
           {LKJ(2, -0.2), identity},
           {Wishart(numbers(0.5), numbers(identity)), identity},
           {Mixture(halves, Normal(0, numbers({1, -1}))), 0},
           {HiddenMarkov(halves, indefinite, Normal(halves, 1)), {0, 1}}}) {
    const Distribution& distribution = entry.first;
    SCOPED_TRACE(distribution.family().name);
    EXPECT_FALSE(std::isfinite(score(distribution, entry.second)));
    EXPECT_THROW(distribution.draw(numbers(entry.second).sizes(), seeded()), std::invalid_argument);
  }
}

TEST_P(MultivariateTest, ALargeCovarianceHasTheSlopesThatAutogradFindsThroughItsFactor) {
  const at::Tensor x = at::arange(14, at::kDouble).sin().view({2, 7}).to(device());
  const auto density_under = [&](const auto& family) {
    const auto function = [=](const at::Tensor& q) {
      const at::Tensor apart = x.unsqueeze(-1) - x.unsqueeze(-2);
      const at::Tensor covariance =
          (-apart.square() * q[0]).exp() * q[1] + q[2] * at::eye(7, x.options());
      return family(q[3] * x, covariance).log_prob(x.cos()).sum();
    };
    return LogDensity{function, at::ones({4}, at::kDouble)};
  };
  const LogDensity by_factor = density_under([](const at::Tensor& mean, const at::Tensor& matrix) {
    return MultiNormalCholesky(mean, at::linalg_cholesky(matrix));
  });
  const LogDensity direct = density_under(
      [](const at::Tensor& mean, const at::Tensor& matrix) { return MultiNormal(mean, matrix); });
  const at::Tensor position = numbers({0.7, 1.3, 0.2, -0.4});
  const ValueAndGradient expected = differentiate(by_factor, position);
  for (const auto& engine :
       {make_autograd_engine(direct, {device(), 8}), make_compiled_engine(direct, {device(), 8})}) {
    const at::Tensor positions = position.unsqueeze(1).repeat({1, 8});
    positions.select(1, 5).zero_();  // A matrix of zeros.
    const at::Tensor values = positions.new_empty({8});
    const at::Tensor gradients = positions.new_empty({4, 8});
    engine->evaluate(positions, values, gradients);
    EXPECT_TRUE(values[0].allclose(expected.value, 1e-12, 0));
    EXPECT_TRUE(gradients.select(1, 0).allclose(expected.gradient, 1e-11, 0));
    EXPECT_FALSE(values[5].isfinite().item<bool>());
  }
}

TEST_P(MultivariateTest, DrawsAtTheEdges) {
  const at::Tensor corners = Dirichlet(1e-4).draw({4000, 3}, seeded());
  EXPECT_GT(corners.amax(-1).gt(0.999).sum().item<int64_t>(), 3980);
  expect_mean(corners, numbers(1.0 / 3));

  // What the sum lacks belongs to no category past the last, nor to one of probability 0.
  const at::Tensor short_of_one = draw_categories(numbers({0, 0.3, 0.3, 0}), {4000}, seeded());
  EXPECT_TRUE(short_of_one.eq(1).logical_or(short_of_one.eq(2)).all().item<bool>());
  EXPECT_EQ(Categorical(numbers({0, 1 - 1e-9})).draw({100}, seeded()).min().item<double>(), 1);

  expect_mean(LKJ(3, 2).draw({20000, 3, 3}, seeded()).square(),
              (1 + 5 * at::eye(3, corners.options())) / 6);
  EXPECT_THAT([] { Multinomial(numbers({0.5, 0.5})).draw({2}, seeded()); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("trials")));
  EXPECT_FALSE(Ordered(Flat()).can_draw());
}

TEST_P(MultivariateTest, OrderedDrawsComeFromTheRestrictedDensity) {
  expect_mean(Ordered(Normal(0, 1)).draw({20000, 3}, seeded()), numbers({-0.846284, 0, 0.846284}));
  // The sum keeps its mean, and the difference is a normal of mean -2 and variance 2, cut at 0.
  const double gap = -2 + std::exp(-1) / std::sqrt(M_PI) / (std::erfc(1) / 2);
  expect_mean(Ordered(Normal(numbers({1, -1}), 1)).draw({20000, 2}, seeded()),
              numbers({-gap / 2, gap / 2}));
  EXPECT_THAT([] { Ordered(Normal(numbers({50, -50}), 1)).draw({5000, 2}, seeded()); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("seldom in order")));
}

}  // namespace
}  // namespace bayesgpu
