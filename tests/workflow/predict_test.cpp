#include <ATen/ops/arange.h>

#include <numbers>

#include "csrc/script/stored_model.h"
#include "csrc/support/temporary_folder.h"
#include "csrc/workflow/chunks.h"
#include "tests/workflow/fixtures.h"

namespace bayesgpu::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Data json(const char* text) { return parse_json_data(text); }

constexpr const char* kThreeRows = R"({"x": [2, 1, 6], "y": [1, 2, 4]})";
constexpr const char* kTwelveRows = R"({"x": [2, 1, 6, 3, 1, 8, 9, 2, 4, 9, 1, 7],
                                        "y": [1, 2, 4, 1, 2, 4, 1, 2, 4, 1, 2, 4]})";

class Predict : public OnDevice {
 protected:
  static Fit fit_of(const std::string& body, const char* data) {
    return fake_fit(source(body), json(data), device());
  }

  /// A regression on this expression, whose mean is "mu".
  static Fit line(const std::string& predictor,
                  const char* data = R"({"x": [1, 2, 6], "y": [1, 2, 4]})") {
    return fit_of(R"(
    x = data["x"]
    b = bg.sample("b", bg.Normal(0, 1))
    bg.observe("y", bg.Normal(bg.deterministic("mu", b * )" +
                      predictor + "), 1))\n",
                  data);
  }

  /// The same on the `v` of these statements, which may read `xs`, the numbers of `x`.
  static Fit looped(const std::string& statements, const char* data) {
    const bool lists = statements.find("xs") != std::string::npos;
    return fit_of(
        c10::str("\n    x = data['x']", lists ? "; xs = x.tolist()" : "", "\n    ", statements, R"(
    mu = bg.sample("b", bg.Normal(0, 1)) * torch.as_tensor(v)
    bg.observe("y", bg.Normal(bg.deterministic("mu", mu), 1))
)"),
        data);
  }

  static void expect_line(const Fit& fit, const char* data, const std::vector<double>& predictor) {
    const at::Tensor expected = fit.draws("b").unsqueeze(2) * column(predictor).to(device());
    EXPECT_TRUE(predict(fit, json(data)).draws("mu").allclose(expected, 1e-12));
  }
};

TEST_P(Predict, HasTheMomentsOfAConjugateModel) {
  const Model model = [](Context& m, const Data& data) {
    m.observe("y", Normal(m.sample("b", Normal(0, 1)) * data["x"], 1));
  };
  // The posterior is Normal(7 / 6, variance 1 / 6).
  const Fit fit = mcmc(model, json(R"({"x": [1, 2], "y": [1, 3]})"),
                       {.chains = 8, .draws = 500, .thin = 8, .seed = 1, .device = GetParam()});
  const Fit replicated = predict(fit, {.seed = 2});
  EXPECT_THAT(replicated.groups(), ElementsAre("posterior_predictive"));
  expect_moments(replicated.draws("y").select(2, 1), 14.0 / 6, std::sqrt(1 + 4.0 / 6));
  expect_moments(predict(fit, json(R"({"x": [6]})"), {.seed = 3}).draws("y"), 7, std::sqrt(7));
}

TEST_P(Predict, KeepsNothingOfTheOldData) {
  const Fit fit = line("x", R"({"x": [1, 2], "y": [1, 2]})");
  expect_line(fit, R"({"x": [10, 20]})", {10, 20});
  expect_line(fit, R"({"x": [1, 2, 3], "y": [null, null, null]})", {1, 2, 3});
  expect_refusal([&] { predict(fit, json(R"({"y": [1, 2]})")); }, {"no column \"x\""});
  expect_refusal([&] { predict(fit, json(R"({"x": [1, null]})")); }, {"\"x\" is missing", "row 1"});
  expect_refusal([&] { predict(fit, json(R"({"x": ["a", "b"]})")); }, {"held numbers"});
}

TEST_P(Predict, UsesTheFitsConstants) {
  expect_line(line("(x - bg.constant('centre', x.mean()))"), R"({"x": [10]})", {7});
  expect_line(line("(x - bg.constant('centre', float(x.median())))"), R"({"x": [10]})", {8});
  expect_line(line("x / bg.constant('n', len(x))"), R"({"x": [6]})", {2});
  // A statistic that is as it was does no harm, nor does one within a row.
  expect_line(line("x / x.max()"), R"({"x": [3, 6]})", {0.5, 1});
  const char* square = R"({"x": [[1, 2], [3, 5]], "y": [1, 2]})";
  expect_line(line("x.sum(1)", square), R"({"x": [[10, 20]]})", {30});
  expect_line(line("(x @ torch.ones(2))", square), R"({"x": [[1, 1], [2, 2]]})", {2, 4});
}

TEST_P(Predict, RefusesAStatisticOutsideConstant) {
  for (const char* predictor :
       {"(x - x.mean())", "(x - float(x.mean()))", "x / x.abs().max()", "(x - x.sum() / len(x))",
        "(x - x.median())", "(x - x.quantile(0.25))", "x / x.dot(x)", "(x - x[1:].sum())",
        "x.argsort()", "x / x.norm()", "(x - x[0])", "(x.log() - x[-1].log())", "x / x[:1]",
        "(x - float(x[0]))", "x / max(x)", "x / sum(x)"}) {
    SCOPED_TRACE(predictor);
    for (const char* data : {R"({"x": [10]})", R"({"x": [9, 8, 7]})"}) {
      expect_refusal([&] { predict(line(predictor), json(data)); }, {"\"x\"", "constant()"});
    }
  }
  expect_refusal([&] { predict(line("x / len(x)"), json(R"({"x": [1]})")); }, {"number of rows"});
  const Fit wide =
      line("(x - x.mean(0, keepdim=True)).sum(1)", R"({"x": [[1, 2], [3, 5]], "y": [1, 2]})");
  expect_refusal([&] { predict(wide, json(R"({"x": [[1, 2]]})")); }, {"mean of \"x\""});
  expect_refusal([&] { predict(line("(b * x - (b * x).mean())"), json(R"({"x": [1]})")); },
                 {"mean of"});
}

TEST_P(Predict, NeedsNoOutcomeThatTheModelTransforms) {
  const Fit fit = fit_of(R"(
    y = data["y"].log()
    scale = bg.constant("scale", float(y.std()))
    mu = bg.sample("b", bg.Normal(y.mean(), 1)) * data["x"]
    bg.deterministic("residual", y - mu)
    bg.observe("log_y", bg.Censored(bg.Normal(mu, scale), right=data["alive"]), y)
)",
                         R"({"x": [1, 2], "y": [1, 20], "alive": [0, 1]})");
  const Fit found = predict(fit, json(R"({"x": [3]})"), {.seed = 1});
  expect_moments(found.draws("log_y").squeeze(2) - 3 * fit.draws("b"), 0,
                 std::log(20) / std::numbers::sqrt2);
  EXPECT_THAT(found.info().notices, ElementsAre(HasSubstr("\"residual\") is left out")));
}

TEST_P(Predict, RefusesTheRowCountBesideAPerRowParameter) {
  const Fit fit = line("(x + bg.sample('z', bg.Normal(0, 1), [len(x)])) / len(x)");
  expect_refusal([&] { predict(fit, json(R"({"x": [1]})"), {.redraw = {"z"}}); },
                 {"number of rows"});
}

TEST_P(Predict, TakesRowsOneByOneInALoop) {
  expect_line(line("torch.stack([x[t] - 1 for t in range(len(x))])"), R"({"x": [10, 20]})",
              {9, 19});
  expect_line(line("torch.tensor([float(x[t]) for t in range(len(x))])"), R"({"x": [10, 20]})",
              {10, 20});
}

TEST_P(Predict, RefusesABaselineInALoop) {
  for (const char* data : {kThreeRows, kTwelveRows}) {
    for (const char* statements :
         {"v = (x - float(x[0])) / (float(x[-1]) - float(x[0]))",
          "v = (x - float(x[0]) - float(x[0]) + float(x[0])).cumsum(0)",
          "v = [float(x[t]) - float(x[0]) for t in range(len(x))]",
          "base = float(x[0]); v = [float(x[t]) - base for t in range(len(x))]",
          "v = x - float(x[0]); assert all([float(x[t]) > 0 for t in range(len(x))])",
          "v = [x[t] - x[0] for t in range(len(x))]", "v = [row / x[-1] for row in x]",
          "v = [math.log(n / xs[0]) for n in xs]", "v = [n - xs[-1] for n in xs]",
          "v = [n - sum(xs) / len(xs) for n in xs]", "v = [n / max(xs) for n in xs]",
          "v = [n - min(xs) for n in xs]", "v = [row / max(x) for row in x]",
          "v = [x[t] / sum(x) for t in range(len(x))]"}) {
      SCOPED_TRACE(std::string(statements) + data);
      const Fit fit = looped(statements, data);
      for (const char* fresh : {R"({"x": [10, 20]})", R"({"x": [5, 4, 3]})"}) {
        expect_refusal([&] { predict(fit, json(fresh)); }, {"\"x\"", "constant()"});
      }
    }
  }
  for (const char* statements :
       {"v = [n - xs[1] for n in xs]", "v = [n - xs[len(xs) // 2] for n in xs]",
        "v = [n / (xs[1] - xs[0]) for n in xs]", "v = [n - xs[0] for n in xs][::-1]",
        "v = [(n - 1) / max(xs) for n in xs]", "v = [max(n - xs[0], 0) for n in xs]",
        "v = torch.ones(len(x)) * (float(x[0]) + float(x[1]) + float(x[2]))",
        "v = [0]; [v.append(v[-1] / 9 + n - xs[0]) for n in xs[1:]]"}) {
    SCOPED_TRACE(statements);
    expect_refusal([&] { predict(looped(statements, kTwelveRows), json(R"({"x": [5, 3, 4]})")); },
                   {"\"x\"", "constant()"});
  }
}

TEST_P(Predict, RefusesABaselineInALoopOfSites) {
  const Model model = [](Context& m, const Data& data) {
    const at::Tensor b = m.sample("b", Normal(0, 1));
    for (int64_t t = 0; t < data["x"].size(0); ++t) {
      const double gap = data["x"][t].item<double>() - data["x"][0].item<double>();
      m.observe(c10::str("y", t), Normal(b * gap, 1), data["y"][t]);
    }
  };
  const Fit fit = fake_fit(model, json(kTwelveRows), device());
  expect_refusal([&] { predict(fit, json(R"({"x": [5, 4]})")); }, {"row 0 of \"x\""});
  expect_moments(
      predict(fit, json(R"({"x": [2, 9]})"), {.seed = 1}).draws("y1") - 7 * fit.draws("b"), 0, 1);
}

TEST_P(Predict, FollowsLoopsWithoutABaselineOrWithTheFits) {
  const std::vector<std::pair<const char*, std::vector<double>>> cases = {
      {"v = [2 * n for n in xs]", {20, 40, 8}},
      {"v = [0] + [float(x[t]) - float(x[t - 1]) for t in range(1, len(x))]", {0, 10, -16}},
      {"v = [sum(xs[:t + 1]) for t in range(len(x))]", {10, 30, 34}},
      {"v = [max(xs[:t + 1]) for t in range(len(x))]", {10, 20, 20}},
      {"v = [min(xs[:t + 1]) for t in range(len(x))]", {10, 10, 4}},
      {"v = [float(x[0])]; [v.append((v[-1] + float(x[t])) / 2) for t in range(1, len(x))]",
       {10, 15, 9.5}},
      {"v = xs[:1]; [v.append(3 * v[-1] + n) for n in xs[1:]]", {10, 50, 154}},
      {"v = [x[0]]; [v.append(v[-1] / 2 + x[t]) for t in range(1, len(x))]", {10, 25, 16.5}},
      {"v = bg.scan(lambda s, n: s / 2 + n, x[0], x)", {15, 27.5, 17.75}},
      {"v = x + torch.stack([x[t] for t in range(len(x))])", {20, 40, 8}},
      {"v = x + bg.scan(lambda s, n: s + n, 0.0, x)", {20, 50, 38}},
      {"v = torch.stack([(x - row).abs() for row in x]).diag() + x", {10, 20, 4}},
      {"v = [1 if n > 5 else 0 for n in xs]", {1, 1, 0}},
      {"v = [torch.arange(21)[int(n)] for n in xs]", {10, 20, 4}},
      {"base = float(bg.constant('base', xs[0])); v = [n - base for n in xs]", {8, 18, 2}}};
  for (const char* data : {kThreeRows, kTwelveRows}) {
    for (const auto& [statements, expected] : cases) {
      SCOPED_TRACE(std::string(statements) + data);
      expect_line(looped(statements, data), R"({"x": [10, 20, 4]})", expected);
    }
    expect_line(looped("v = [n - xs[0] for n in xs]", data), R"({"x": [2, 9]})", {0, 7});
  }
  expect_line(looped("v = [n * (xs[1] - xs[0]) for n in xs]", kTwelveRows),
              R"({"x": [10, 9, 5, 7]})", {-10, -9, -5, -7});
}

TEST_P(Predict, TellsRecurrencesFromBaselinesInALongSeries) {
  const auto series = [](const std::string& step) {
    const at::Tensor x = at::arange(60, at::kDouble).sin() + 2;
    const std::string data =
        c10::str("[", c10::Join(",", at::ArrayRef(x.data_ptr<double>(), 60)), "]");
    return looped("v = [0, 0]; [v.append(" + step + ") for n in xs]; v = v[2:]",
                  c10::str(R"({"x": )", data, R"(, "y": )", data, "}").c_str());
  };
  const char* fresh = R"({"x": [4, 8, 1]})";
  expect_line(series("0.9 * v[-1] + n"), fresh, {4, 11.6, 11.44});
  expect_line(series("0.5 * v[-1] + n"), fresh, {4, 10, 6});
  expect_line(series("v[-1] - 0.5 * v[-2] + n"), fresh, {4, 12, 11});
  expect_line(series("1.5 * v[-1] - 0.9 * v[-2] + n"), fresh, {4, 14, 18.4});
  expect_line(series("n if n > 2.9 else v[-1]"), fresh, {4, 8, 8});
  expect_line(series("n + (xs[len(v) - 26] if len(v) > 25 else 0)"), fresh, {4, 8, 1});
  const Fit centred = series("0.8 * v[-1] + n - xs[0]");
  expect_line(centred, R"({"x": [2, 8, 1]})", {0, 6, 3.8});
  expect_refusal([&] { predict(centred, json(fresh)); }, {"row 0 of \"x\""});
}

TEST_P(Predict, RefusesTheRowCountBesideAMultivariateParameter) {
  const auto fit_for = [](const std::string& distribution, const std::string& arguments) {
    return fit_of(
        "\n    x = data['x']\n    n = len(x)\n    eye = torch.eye(n)"
        "\n    near = (-(x[:, None] - x).abs()).exp()"
        "\n    f = bg.sample('f', bg." +
            distribution + ")\n    bg.observe('y', bg.Normal(" + arguments + "))\n",
        kThreeRows);
  };
  const Data fresh = json(R"({"x": [10, 20]})");
  const PredictOptions options{.redraw = {"f"}, .seed = 1};
  const char* process = "MultiNormal(torch.zeros(n), near + eye)";
  const char* walk =
      "MultiNormalPrecision(torch.zeros(n), eye + eye.diff(dim=0).T @ eye.diff(dim=0))";
  for (const auto& [distribution, arguments] :
       {std::pair{process, "f + x / n, 1"},
        {process, "f / n, 1"},
        {process, "f, 1 / n"},
        {"MultiNormal(torch.zeros(n), near)", "f + x / n, 1"},
        {"MultiNormal(torch.zeros(n), eye / n)", "f, 1"},
        {"Dirichlet(torch.ones(n))", "f * n, 1"},
        {"Ordered(bg.Normal(0, 1)), [n]", "f + n, 1"},
        {"LKJCholesky(n, 2)", "f @ x / n, 1"},
        {"MultiNormal(torch.zeros(2), torch.eye(2)), [n, 2]", "f.sum(1) / n, 1"}}) {
    SCOPED_TRACE(c10::str(distribution, arguments));
    const Fit fit = fit_for(distribution, arguments);
    expect_refusal([&] { predict(fit, fresh, options); }, {"number of rows", "constant()"});
  }
  // Each of these means is f + x.
  for (const char* distribution : {process, walk, "Dirichlet(torch.ones(n))"}) {
    for (const char* arguments :
         {"f + x, 1", "f + 3 * x / bg.constant('n', n), 1", "eye @ f + x, 1"}) {
      SCOPED_TRACE(c10::str(distribution, arguments));
      const Fit found = predict(fit_for(distribution, arguments), fresh, options);
      expect_moments(found.draws("y") - found.draws("f") - fresh["x"].to(device()), 0, 1);
    }
  }
  const Fit centred = predict(fit_for(process, "f - f.mean(), 1"), fresh, options);
  expect_moments(centred.draws("y") - centred.draws("f") + centred.draws("f").mean(2, true), 0, 1);
}

TEST_P(Predict, DrawsCorrelatedEffectsForNewLevels) {
  const Fit fit = fit_of(R"(
    a = bg.sample("a", bg.MultiNormal(torch.zeros(2), torch.eye(2)), ["g", 2])
    bg.observe("y", bg.Normal(bg.deterministic("mu", a[data["g"]].sum(1)), 1))
)",
                         R"({"g": ["b", "c", "d"], "y": [1, 2, 4]})");
  const at::Tensor mu =
      predict(fit, json(R"({"g": ["a", "b"]})"), {.new_levels = {"g"}, .seed = 1}).draws("mu");
  expect_moments(mu.select(2, 0), 0, std::numbers::sqrt2);
  EXPECT_TRUE(mu.select(2, 1).allclose(fit.draws("a").select(2, 0).sum(2)));
}

TEST_P(Predict, RunsAStoredModelWhateverItReturns) {
  const TemporaryFolder folder(std::filesystem::temp_directory_path(), "bayesgpu-test-");
  const ModelFile file{"model.py", file_of(line("x").model())->bytes + "    return 2 * b\n"};
  fake_fit(script::load_stored_model(file), json(kThreeRows), device()).save(folder / "fit");
  const Fit loaded = load_fit(folder / "fit");
  EXPECT_TRUE(
      predict(loaded, json(R"({"x": [1]})")).draws("mu").squeeze(2).equal(loaded.draws("b")));
}

TEST_P(Predict, RefusesNewLevelsThatWouldMoveTheFittedOnes) {
  const Fit fit = fit_of(R"(
    z = bg.sample("z", bg.Normal(0, 1), ["g"])
    bg.observe("y", bg.Normal((z - z.mean())[data["g"]], 1))
)",
                         R"({"g": ["b", "c", "d"], "y": [1, 2, 4]})");
  expect_refusal([&] { predict(fit, json(R"({"g": ["a", "b"]})"), {.new_levels = {"g"}}); },
                 {"change the fitted ones"});
}

TEST_P(Predict, SimulatesAnAutoregressionOneStepAhead) {
  const Fit fit = fit_of(R"(
    y = data["y"]
    bg.observe("y", bg.Normal(bg.sample("b", bg.Normal(0, 1)) * y[:-1], 1), y[1:])
)",
                         R"({"y": [1, 2, 3, 4]})");
  const Fit next = predict(fit, json(R"({"y": [5, 50, null]})"), {.seed = 1});
  expect_moments(next.draws("y").select(2, 1) - 50 * fit.draws("b"), 0, 1);
  EXPECT_THAT(next.info().notices, ElementsAre(HasSubstr("one step ahead")));
  EXPECT_THAT(predict(fit).info().notices, ElementsAre(HasSubstr("one step ahead")));
  expect_refusal([&] { predict(fit, json(R"({"t": [1, 2]})")); }, {"no values of \"y\""});
}

TEST_P(Predict, NeverReusesAPerRowParameterUnasked) {
  const char* data = R"({"N": 3, "x": [1, 2, 3], "id": [0, 1, 2], "y": [1, 2, 4]})";
  const Data moved = json(R"({"N": 3, "x": [4, 5, 6], "id": [0, 1, 2]})");
  for (const auto& [size, use] : {std::pair{"len(data['x'])", "z"},
                                  {"len(data['x'])", "z[data['id'].long()]"},
                                  {"int(data['N'])", "z"},
                                  {"3", "z"}}) {
    SCOPED_TRACE(std::string(size) + use);
    const Fit fit =
        fit_of(c10::str("\n    z = bg.sample('z', bg.Normal(5, 2), [", size,
                        "])\n    bg.observe('y', bg.Normal(", use, " + data['x'], 1))\n"),
               data);
    expect_refusal([&] { predict(fit, moved); }, {"sample(\"z\")", "`redraw`"});
    const Fit redrawn = predict(fit, moved, {.redraw = {"z"}, .seed = 1});
    expect_moments(redrawn.draws("z"), 5, 2);
    expect_moments(redrawn.draws("y") - redrawn.draws("z") - moved["x"].to(device()), 0, 1);
    const Fit reused = predict(fit, moved, {.reuse = {"z"}, .seed = 1});
    expect_moments(reused.draws("y") - fit.draws("z") - moved["x"].to(device()), 0, 1);
    EXPECT_TRUE(predict(fit, json(data), {.seed = 1})
                    .draws("y")
                    .equal(predict(fit, {.seed = 1}).draws("y")));
  }
}

TEST_P(Predict, ReusesCoefficientsThatAreAsManyAsTheRows) {
  const Fit fit = fit_of(R"(
    b = bg.sample("b", bg.Normal(0, 1), [data["x"].size(1)])
    bg.observe("y", bg.Normal(bg.deterministic("mu", data["x"] @ b), 1))
)",
                         R"({"x": [[1, 2], [3, 5]], "y": [1, 2]})");
  EXPECT_TRUE(predict(fit, json(R"({"x": [[1, 0], [0, 1]]})")).draws("mu").equal(fit.draws("b")));
  expect_refusal([&] { predict(fit, json(R"({"x": [[1, 0, 0]]})")); },
                 {"sample(\"b\")", "[3]", "[2]"});
  expect_refusal([&] { predict(fit, {.redraw = {"c"}}); }, {"no parameter \"c\""});
}

TEST_P(Predict, KeepsLevelsAndDrawsNewOnesOnRequest) {
  const char* data = R"({"g": ["b", "c", "d"], "y": [1, 2, 4]})";
  const auto grouped = [&](const std::string& distribution, const std::string& shape) {
    return fit_of(
        "\n    m = bg.sample('m', bg.Normal(0, 1))\n    a = bg.sample('a', " + distribution +
            ", [" + shape +
            "])\n    bg.observe('y', bg.Normal(bg.deterministic('mu', a[data['g']]), 1))\n",
        data);
  };
  const Data unknown = json(R"({"g": ["a", "d", "a"]})");
  for (const char* shape : {"'g'", "bg.levels('g')"}) {
    const Fit fit = grouped("bg.Normal(10 * m, 2)", shape);
    const at::Tensor last = fit.draws("a").select(2, 2);
    EXPECT_TRUE(predict(fit, json(R"({"g": ["d"]})")).draws("mu").squeeze(2).equal(last));
    expect_refusal([&] { predict(fit, unknown); }, {"level \"a\"", "`new_levels`"});
    const at::Tensor mu = predict(fit, unknown, {.new_levels = {"g"}, .seed = 1}).draws("mu");
    EXPECT_TRUE(mu.select(2, 1).equal(last));
    EXPECT_TRUE(mu.select(2, 0).equal(mu.select(2, 2)));
    expect_moments(mu.select(2, 0) - 10 * fit.draws("m"), 0, 2);
    expect_refusal([&] { predict(fit, unknown, {.new_levels = {"y"}}); }, {"no category column"});
  }
  const PredictOptions open{.new_levels = {"g"}};
  expect_refusal([&] { predict(grouped("bg.Flat()", "'g'"), unknown, open); }, {"improper"});
  expect_refusal([&] { predict(grouped("bg.Ordered(bg.Normal(0, 1))", "'g'"), unknown, open); },
                 {"depend on each other"});
}

TEST_P(Predict, MatchesLevelsThatAreNumbers) {
  Data data{{"y", column({1, 2})}};
  data.set("g", column({0, 1}), {"1", "10"});
  const Fit fit = fake_fit(source(R"(
    a = bg.sample("a", bg.Normal(0, 1), ["g"])
    bg.observe("y", bg.Normal(bg.deterministic("mu", a[data["g"]]), 1))
)"),
                           data, device());
  EXPECT_TRUE(predict(fit, json(R"({"g": [10, 1.0]})")).draws("mu").equal(fit.draws("a").flip(2)));
  expect_refusal([&] { predict(fit, json(R"({"g": [0]})")); }, {"level \"0\""});
}

TEST_P(Predict, ImputesFromTheFitOnlyForItsOwnRows) {
  const Fit fit = fit_of(R"(
    x = bg.impute("x", bg.Normal(7, 2))
    bg.observe("y", bg.Normal(bg.deterministic("mu", x + 0), 1))
)",
                         R"({"x": [1, null], "y": [1, 2]})");
  EXPECT_TRUE(predict(fit).draws("mu").slice(2, 1).equal(fit.draws("x")));
  const Fit found = predict(fit, json(R"({"x": [3, null]})"), {.seed = 1});
  expect_moments(found.draws("mu").select(2, 1), 7, 2);
  EXPECT_EQ(found.summary()["mu[0]"].mean, 3);
  EXPECT_EQ(predict(fit, json(R"({"x": [4]})")).summary()["mu[0]"].mean, 4);
}

TEST_P(Predict, SimulatesMissingOutcomes) {
  const Fit fit = line("x", R"({"x": [1, 2], "y": [1, null]})");
  const at::Tensor y = predict(fit, {.seed = 1}).draws("y");
  expect_moments(y.select(2, 1) - 2 * fit.draws("b"), 0, 1);
}

TEST_P(Predict, ThinsSavesAndLoads) {
  const TemporaryFolder folder(std::filesystem::temp_directory_path(), "bayesgpu-test-");
  const Fit fit = line("x");
  fit.save(folder / "fit");
  const Fit found = predict(load_fit(folder / "fit"), {.draws = 100, .output = folder / "out"});
  EXPECT_TRUE(found.draws("mu").equal(fit.draws("mu").cpu().slice(1, 0, 500, 5)));
  const Fit loaded = load_fit(folder / "out");
  EXPECT_THAT(loaded.groups(), ElementsAre("posterior_predictive", "predictions"));
  EXPECT_EQ(loaded.summary().to_string(), found.summary().to_string());
  expect_refusal([&] { predict(loaded); }, {"no posterior"});
  EXPECT_THAT(combine(fit, {found}).groups(), Contains("posterior_predictive"));
}

TEST_P(Predict, WarnsOfAFitThatHasNotConverged) {
  const Fit fit = fake_fit(line("x").model(), line("x").data(), device(), /*draws=*/10);
  EXPECT_THAT(predict(fit).warnings(), ElementsAre(HasSubstr("not converged")));
  EXPECT_THAT(loo(fit).warnings, Contains(HasSubstr("not converged")));
}

TEST_P(Predict, DerivesFunctionsOfDraws) {
  const Fit fit = line("x");
  const at::Tensor expected = 4 * fit.draws("b");
  const Fit gap =
      derive(fit, "gap", [](const Draw& draw) { return draw["mu"][2] - 2 * draw["b"]; });
  EXPECT_TRUE(gap.draws("gap").allclose(expected));
  EXPECT_NEAR(gap.summary()["gap"].ess_bulk, fit.summary()["b"].ess_bulk, 1e-6);
  const Fit texts = derive(fit, {"gap = mu[2] - data['x'][1] * b", "up = gap > 0", "twice=2*lp"});
  EXPECT_TRUE(texts.draws("up").equal((expected > 0).to(at::kDouble)));
  EXPECT_TRUE(texts.draws("twice").equal(2 * fit.draws("lp")));
  expect_refusal([&] { derive(fit, {"b == 1"}); }, {"a name and an expression"});
  expect_refusal([&] { derive(fit, {"c = nothing"}); }, {"nothing"});
}

TEST_P(Predict, ReadsTheSameDrawsInAnyBlock) {
  const workflow::Chunked work{.variables = {{"index"}},
                               .chains = 5,
                               .draws = 1500,
                               .placement = {device(), 2},
                               .compute = [](int64_t first, int64_t count) {
                                 return Tensors{at::arange(first, first + count)};
                               }};
  const at::Tensor all = work.compute_small()[0];
  EXPECT_TRUE(all.flatten().cpu().equal(at::arange(7500, at::kDouble)));
  for (const DrawBlock& block : {DrawBlock{1, 3, 0, 1500}, DrawBlock{2, 2, 1000, 300}}) {
    EXPECT_TRUE(work.source(0)(block).equal(block.of(all)));
  }
}

BG_TEST_ON_DEVICES(Predict);

}  // namespace
}  // namespace bayesgpu::test
