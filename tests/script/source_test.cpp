#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <regex>
#include <tuple>

#include "csrc/distributions/catalogue.h"
#include "tests/examples/references.h"
#include "tests/script/checks.h"

namespace bayesgpu::test {
namespace {

Data small_data() {
  Data data{{"y", at::tensor({0.3, 0.9, 0.4, 0.1})},
            {"gaps", at::tensor({0.5, std::nan(""), 0.2, 0.7})}};
  data.set("group", at::tensor({0, 1, 2, 1}), {"a", "b", "c"});
  return data;
}

/// A file whose model has the parameter `a` on line 2, and then `body` from line 3.
Model with_body(const std::string& body) {
  return from_source("def model(data):\n  a = bg.sample('a', bg.Normal(0, 1))\n  " +
                     std::regex_replace(body, std::regex("\n"), "\n  "));
}

void evaluate(const Model& model) {
  const LogDensity density = Posterior(model, small_data()).log_density();
  differentiate(density, density.example);
}

TEST(Language, MeansWhatItDoesInPython) {
  EXPECT_NO_THROW(load_model("tests/script/language.txt"));
}

TEST(Language, TakesAnyEditorsText) {
  const Posterior posterior(from_source("\xEF\xBB\xBF# é\r\ndef model():\r\n\tσ = bg.sample('σ²', "
                                        "bg.Exponential(1))\r\n \r\n\treturn σ"),
                            {});
  EXPECT_EQ(posterior.variables()[0].name, "σ²");
}

TEST(Language, MistakesGiveALineAndAHint) {
  const std::vector<std::tuple<std::string, std::string>> cases = {
      {"b = (1 +\n  2", "never closed"},
      {"b = 'text", "never closed"},
      {"b = 1 +", "expected a value"},
      {"b = c", "\"c\" is not defined"},
      {"b = data['z']", "gaps"},
      {"b = 0 < data['y'] < 2", "(0 < x) & (x < 2)"},
      {"b = math.exp(a)", "torch.exp"},
      {"b = float(a)", "gradient"},
      {"b = a.item()", "gradient"},
      {"b = torch.full([2], a)", "gradient"},
      {"import numpy as np; b = np.exp(a)", "numpy.exp, which a source file does not have"},
      {"b = torch.distributions.Normal(a, 1)", "bg.Normal"},
      {"b = torch.Tensor([1, 2])", "Use torch.tensor"},
      {"b = data['group'] == 'a'", "bg.recode"},
      {"b = 'a' != data['group']", "bg.recode"},
      {"b = data['group'] in ['a', 'b']", "bg.recode"},
      {"b = data['group'] == [0, 1, 2, 1]", "a tensor and a list"},
      {"b = bg.Nromal(a, 1)", "check the spelling"},
      {"b = bg.Normal(a)", "missing the argument"},
      {"b = bg.Normal(a, sigma=1)", "no argument \"sigma\""},
      {"b = torch.zeros(4 / 2)", "int(...)"},
      {"b = bg.sample('b', bg.Normal(0, 1), [4 / 2])", "int(...)"},
      {"b = bg.sample('b', bg.Normal(0, -1))", "must be positive"},
      {"b = bg.sample('b', 1)", "must be a distribution"},
      {"b = data['y'] + torch.zeros(3)", "size of tensor"},
      {"b = data['y'][::-1]", "flip"},
      {"b = 10 ** 30", "64 bits"},
      {"b = 1 // 0", "division by zero"},
      {"b = list(range(10 ** 12))", "10 million"},
      {"b = torch.randn(2)", "random"},
      {"b = bg.recode('group', ['a', 'b'])", "level \"c\""},
      {"a += 1", "into a parameter"},
      {"data['y'] = 1", "variable"},
      {"return bg.Normal(a, 1).log_prob(data['y']).sum()", "bg.factor"},
      {"return bg.Normal(a, 1).log_prob(data['y'])", "bg.factor"},
      {"return bg.deterministic('log_lik', -a * a)", "bg.factor"},
      {"bg.observe('y', bg.Normal(a, 1)); return a, {'lp': -a * a}", "bg.factor"},
      {"return -math.inf", "bg.factor"},
      {"return bg.Normal(a, 1)", "bg.observe"},
      {"assert 1 > 2, 'too small'", "too small"},
      {"with torch.no_grad(): pass", "detach()"},
      {"f = lambda: f(); f()", "too deeply"},
      {"b = " + std::string(10000, '(') + std::string(10000, ')'), "too deeply"},
      {"b = 1" + std::regex_replace(std::string(2000, '+'), std::regex("\\+"), "+1"), "too long"},
      {"bg.observe('y', bg.Distribution('D', lambda x: x.sum()))", "without summing"}};
  for (const auto& [body, hint] : cases) {
    SCOPED_TRACE(body.substr(0, 60));
    const std::string& code = body;
    EXPECT_THAT([&] { evaluate(with_body(code)); }, refuses("m.py, line 3", hint));
  }
}

TEST(Language, AnErrorInAHelperGivesTheHelpersLine) {
  EXPECT_THAT([] { evaluate(with_body("def f(x):\n  return x[9]\nf([1])")); }, refuses("line 4"));
  EXPECT_THAT([] { from_source("model = 1\nbg.sample('a', bg.Flat())"); },
              refuses("line 2", "inside model"));
}

TEST(Language, ValueErrorAndAFailedFactorisationRejectThePosition) {
  for (const char* body : {"if a > 5: raise ValueError('too large')",
                           "torch.linalg.cholesky((5 - a).reshape(1, 1))"}) {
    const LogDensity density = Posterior(with_body(body), {}).log_density();
    try {
      differentiate(density, at::tensor({6.0}));
      ADD_FAILURE() << body;
    } catch (const std::exception& error) {
      EXPECT_TRUE(is_rejection(error)) << error.what();
      EXPECT_THAT(message_of(error), testing::HasSubstr("m.py, line 3"));
    }
  }
}

TEST(Sites, EveryDistributionTakesItsArgumentsByName) {
  for (const auto& [name, constructor] : catalogue()) {
    std::string keywords;
    for (const auto& parameter : constructor.parameters) keywords += parameter.name + "='text', ";
    const auto load = [&, &called = name] {
      from_source(c10::str("model = bg.", called, "(", keywords, ")"));
    };
    if (constructor.parameters.empty()) {
      EXPECT_NO_THROW(load());
    } else {
      EXPECT_THAT(load,
                  refuses("The " + constructor.parameters[0].name + " of " + name, "not a str"));
    }
  }
}

TEST(Sites, ShapesCarryLabels) {
  const Posterior posterior(
      with_body(
          "bg.dimension('side', ['l', 'r'])\n"
          "b = bg.sample('b', bg.Normal(0, 1), shape=['group', bg.levels('group') + 1, 'side'])\n"
          "bg.deterministic('c', b[:, 0, 0], ('group',))\n"
          "assert bg.recode('group', ['c', 'a', 'b']).tolist() == [1, 2, 0, 2]"),
      small_data());
  EXPECT_THAT(posterior.variables()[1].shape, testing::ElementsAre(3, 4, 2));
  EXPECT_THAT(posterior.variables()[1].labels[2], testing::ElementsAre("l", "r"));
  EXPECT_THAT(posterior.variables()[2].labels[0], testing::ElementsAre("a", "b", "c"));
}

class Source : public OnDevice {
 protected:
  static void expect_like(
      const std::string& body,
      const std::function<void(Context&, const Data&, const at::Tensor&)>& rest) {
    SCOPED_TRACE(body);
    const auto expected = [&](Context& m, const Data& data) {
      rest(m, data, m.sample("a", Normal(0, 1)));
    };
    expect_same_density(with_body(body), expected, small_data(), device());
  }

  static void expect_reference(const std::string& name, const std::string& csv) {
    const Fit fit = compiled_fit(load_model("examples/models/" + name + ".py"),
                                 read_data("examples/data/" + csv), GetParam());
    EXPECT_TRUE(fit.converged());
    for (const Reference& reference : kReferences.at(name)) {
      SCOPED_TRACE(reference.key);
      expect_mean(draws_of(fit, reference.key), reference.mean, reference.mcse_mean);
    }
  }
};

TEST_P(Source, GradientsSurviveSumsAndLiterals) {
  const auto normal = [](Context& m, const Data&, const at::Tensor& a) {
    m.observe("y", Normal(a, 2));
  };
  expect_like(
      "lp = 0.0\nfor y in data['y']:\n  lp += bg.Normal(a, 2).log_prob(y)\nbg.factor('f', lp)",
      normal);
  expect_like("bg.observe('y', bg.Normal(torch.tensor([a, 1])[0], 2))", normal);
  expect_like("y = data['y']\ny += 1\nbg.observe('y', bg.Normal(a + 1, [2, 2, 2., 2]))", normal);
}

TEST_P(Source, MayReturnWhatItsSitesHold) {
  for (const char* body :
       {"return bg.observe('y', bg.Normal(2 * a, 1))",
        "mu = 2 * a\nbg.observe('y', bg.Normal(mu, 1))\nreturn a, {'mu': mu}",
        "bg.observe('y', bg.Normal(2 * a, 1))\nreturn bg.deterministic('odds', a.exp())",
        "lp = bg.Normal(2 * a, 1).log_prob(data['y']).sum()\nbg.factor('f', lp)\nreturn lp"}) {
    expect_like(body, [](Context& m, const Data&, const at::Tensor& a) {
      m.observe("y", Normal(2 * a, 1));
    });
  }
}

TEST_P(Source, ImputesAndKeepsConstants) {
  expect_like(
      "x = bg.impute('gaps', bg.Normal(a, 1)) - bg.constant('c', data['y'].mean())\n"
      "bg.observe('y', bg.Normal(x, 1), value=data['y'] * 2)",
      [](Context& m, const Data& data, const at::Tensor& a) {
        const at::Tensor x = m.impute("gaps", Normal(a, 1)) - data["y"].mean();
        m.observe("y", Normal(x, 1), data["y"] * 2);
      });
}

TEST_P(Source, DistributionsTakeIntegersListsAndDistributions) {
  expect_like(
      "bg.sample('L', bg.LKJCholesky(2, 3))\n"
      "b = bg.sample('b', bg.Flat(upper=a))\n"
      "mixture = bg.Mixture([0.25, 0.75], [bg.Normal(a, 1), bg.Normal(b, 2)])\n"
      "bg.observe('y', mixture)\n"
      "bg.factor('f', bg.state_probs(mixture, data['y'])[0, 0])",
      [](Context& m, const Data& data, const at::Tensor& a) {
        m.sample("L", LKJCholesky(2, 3));
        const at::Tensor b = m.sample("b", Flat(std::nullopt, Operand(a)));
        const at::Tensor first = 0.25 * Normal(a, 1).log_prob(data["y"]).exp();
        const at::Tensor both = first + 0.75 * Normal(b, 2).log_prob(data["y"]).exp();
        m.factor("f", both.log().sum() + (first / both)[0]);
      });
}

TEST_P(Source, RecurrencesAgreeHoweverTheyAreWritten) {
  const auto expected = [](Context& m, const Data& data, const at::Tensor& a) {
    std::vector<at::Tensor> states{a * 0};
    for (const at::Tensor& y : data["y"].unbind()) states.push_back(a * states.back() + y);
    m.observe("y", Normal(at::stack(states).slice(0, 1), 1));
  };
  for (const std::string code :
       {"s = bg.scan(lambda s, y: a * s + y, 0.0, data['y'])",
        "def step(s, y, b): return b * s + y\ns = bg.scan(step, 0.0, data['y'], [a])",
        "s, _ = bg.scan(lambda s, x: (a * s[0] + x[0], s[1]), (0.0, a), (data['y'], "
        "data['group']))",
        "s = torch.zeros(4)\nfor t in range(4):\n  s[t] = data['y'][t] + (a * s[t - 1] if t else "
        "0)"}) {
    expect_like(code + "\nbg.observe('y', bg.Normal(s, 1))", expected);
  }
}

TEST_P(Source, SolvesAnOdeGivenByName) {
  const Model solved = from_source(R"(
def slope(t, y, rate): return -rate * y
def model(data):
    a = bg.sample("a", bg.Normal(0, 1))
    bg.observe("y", bg.Normal(bg.ode("slope", 1, [1., 2., 3., 4.], [a / 4], start=1, steps=50), 1))
)");
  const Model exact = with_body("bg.observe('y', bg.Normal((-a / 4 * torch.arange(4)).exp(), 1))");
  expect_same_density(solved, exact, small_data(), device(), 1e-7);
}

// Kumaraswamy(2, b) has the mean b B(1.5, b), which is 8/15 at b = 2.
TEST_P(Source, AnOwnDistributionIsARealSite) {
  const Fit fit = compiled_fit(from_source(R"(
def log_prob(x, a, b):
    return (a * b).log() + (a - 1) * x.log() + (b - 1) * torch.log1p(-x**a)
def model(data):
    x = bg.sample("x", bg.Distribution("Kumaraswamy", log_prob, [2, 2], lower=0, upper=1))
    bg.deterministic("twice", 2 * x)
    bg.observe("gaps", bg.Distribution("Kumaraswamy", log_prob, [data["y"], 1], 0, 1))
)"),
                               small_data(), GetParam());
  expect_mean(fit.draws("twice"), 16.0 / 15);
}

TEST_P(Source, Mtcars) { expect_reference("mtcars", "mtcars.csv"); }
TEST_P(Source, PooledReedfrogs) { expect_reference("reedfrogs_pooled", "reedfrogs.csv"); }
TEST_P(Source, MultilevelReedfrogs) { expect_reference("reedfrogs_multilevel", "reedfrogs.csv"); }

// With theta summed out, y[j] ~ Normal(mu, hypot(tau, sigma[j])), and mu then has a closed form.
TEST_P(Source, EightSchools) {
  const Data data = parse_json_data(
      R"({"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]})");
  const at::Tensor tau = (at::arange(20000, at::kDouble) + 0.5) / 100;
  const at::Tensor weights = 1 / (tau.unsqueeze(1).square() + data["sigma"].square());
  const at::Tensor precision = weights.sum(1) + 1.0 / 25;
  const at::Tensor mu = weights.mv(data["y"]) / precision;
  const at::Tensor log_density = (weights.log().sum(1) - precision.log() -
                                  weights.mv(data["y"].square()) + precision * mu.square()) /
                                     2 -
                                 (tau / 5).square().log1p();
  const Fit fit = compiled_fit(load_model("examples/models/eight_schools.py"), data, GetParam());
  expect_mean(fit.draws("mu"), log_density.softmax(0).dot(mu).item<double>());
  expect_mean(fit.draws("tau"), log_density.softmax(0).dot(tau).item<double>());
}

BG_TEST_ON_DEVICES(Source);

}  // namespace
}  // namespace bayesgpu::test
