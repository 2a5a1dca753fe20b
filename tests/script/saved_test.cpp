#include <ATen/ops/tensor.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>

#include "csrc/distributions/catalogue.h"
#include "tests/script/checks.h"

namespace bayesgpu::test {
namespace {

class Saved : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    if (std::string_view(TORCH_PYTHON).empty()) GTEST_SKIP() << "no Python with torch";
    // The script also runs language.txt, so this fails if Python disagrees with that.
    static const int status = [] {
      std::filesystem::create_directories(folder());
      // NOLINTNEXTLINE(bugprone-command-processor)
      return std::system(c10::str("'" TORCH_PYTHON "' -B -W ignore tests/script/save_modules.py ",
                                  folder(), " '" LIBRARY_PATH "'")
                             .c_str());
    }();
    ASSERT_EQ(status, 0);
  }

  static std::filesystem::path folder() {
    return std::filesystem::path(LIBRARY_PATH).parent_path() / "tests" / ("modules-" + GetParam());
  }
  static std::string text(const std::string& name) {
    std::ostringstream all;
    all << std::ifstream(folder() / name, std::ios::binary).rdbuf();
    return all.str();
  }
  static Model load(const std::string& name, std::optional<int64_t> dim = {}) {
    return load_model(folder() / name, dim);
  }

  const Data data_{{"y", at::tensor({0.3, 0.9, 0.4, 0.1})}};
};

TEST_P(Saved, SitesMeanWhatTheyDoInCpp) {
  const auto expected = [](Context& m, const Data& data) {
    const at::Tensor a = m.sample("a", Normal(0, 1.5));
    const at::Tensor b = m.sample("b", HalfNormal(at::tensor({1.0, 0.05})));
    const auto step = [&](const at::Tensor& state, const at::Tensor& y) {
      return a.tanh() * state + y;
    };
    m.factor("f", Normal(a, 2).log_prob(b[1]));
    m.observe("y", Normal(scan(step, a * 0, data["y"]), b.sum()));
  };
  expect_same_density(load("sites.pt"), expected, data_, device());
  const Fit fit = mcmc(load("sites.pt"), data_,
                       {.draws = 20, .seed = 1, .device = GetParam(), .engine = "compiled"});
  const at::Tensor a = fit.draws("a").tanh();
  EXPECT_TRUE(fit.draws("last").allclose(((0.3 * a + 0.9) * a + 0.4) * a + 0.1));
}

TEST_P(Saved, PythonSeesEveryDistribution) {
  const std::string operators = text("operators.txt");
  for (const auto& [name, constructor] : catalogue()) {
    EXPECT_NE(operators.find("bayesgpu::" + name + " "), std::string::npos) << name;
  }
}

TEST_P(Saved, ModulesRunInFloat64AndEvalModeFromAnyDevice) {
  const Model expected = as_model(
      {[](const at::Tensor& q) { return -2 * (q - at::tensor({1.0, -2.0})).square().sum(); }, 2});
  std::vector<std::future<Model>> models;
  for (const char* name : {"scripted.pt", "traced.pt", "scripted_cuda.pt", "traced_cuda.pt"}) {
    models.push_back(
        std::async(std::launch::async, [path = folder() / name] { return load_model(path, 2); }));
  }
  for (auto& model : models) expect_same_density(model.get(), expected, {}, device());
  expect_mean(compiled_fit(load("scripted_cuda.pt", 2), {}, GetParam()).draws("q").select(2, 1),
              -2);
}

TEST_P(Saved, TorchDistributionsCompile) {
  const Model model = load("zoo.pt", 4);
  const at::Tensor value = differentiate(Posterior(model, {}).log_density(),
                                         at::tensor({0.3, -0.2, 0.1, 0.6}).to(device()))
                               .value;
  // Tracing rounds constants to float32.
  EXPECT_NEAR(value.item<double>(), std::stod(text("zoo.txt")), 1e-5);
  const Fit fit = mcmc(model, {},
                       {.chains = 8,
                        .draws = 10,
                        .warmup = 10,
                        .seed = 1,
                        .device = GetParam(),
                        .engine = "compiled",
                        .max_depth = 3});
  EXPECT_EQ(fit.info().engine, "compiled");
}

TEST_P(Saved, TheExampleIsItsRegression) {
  const auto expected = [](Context& m, const Data& data) {
    const at::Tensor line = m.sample("line", Normal(0, 1000), {2});
    m.observe("hp", Normal(line[0] + line[1] * data["mpg"], m.sample("sigma", HalfNormal(100))));
  };
  const Data cars = read_data("examples/data/mtcars.csv");
  expect_same_density(load("example.pt", 3), expected, cars, device(), 1e-6);
  EXPECT_TRUE(compiled_fit(load("example.pt", 3), cars, GetParam()).converged());
  EXPECT_THAT([&] { Posterior(load("example.pt", 2), cars); },
              refuses("dim of 2", "save_module.py, line"));
  EXPECT_THAT([&] { Posterior(load("example.pt", 4), cars); }, refuses("smaller dim"));
  EXPECT_THAT([&] { Posterior(load("example.pt", 3), data_); }, refuses("mpg", "y"));
}

TEST_P(Saved, FurtherArgumentsAreColumnsAndValueErrorRejects) {
  const Fit fit = mcmc(load("columns.pt", 1), data_,
                       {.chains = 2,
                        .draws = 2,
                        .warmup = 2,
                        .seed = 1,
                        .device = GetParam(),
                        .engine = "autograd"});
  EXPECT_TRUE(
      fit.draws("lp").allclose(-(fit.draws("q") - data_["y"].to(device())).square().sum(2) / 8));
  const LogDensity density = Posterior(load("columns.pt", 1), data_).log_density();
  EXPECT_THAT([&] { differentiate(density, at::tensor({6.0})); },
              testing::ThrowsMessage<std::domain_error>(testing::HasSubstr("too large")));
}

TEST_P(Saved, MistakesGetOneLine) {
  EXPECT_THAT([] { load("traced.pt"); }, refuses("--dim"));
  EXPECT_THAT([] { load("traced.pt", 0); }, refuses("--dim"));
  EXPECT_THAT([] { Posterior(load("traced.pt", 3), {}); }, refuses("dim of 3"));
  EXPECT_THAT([] { load("sites.pt", 2); }, refuses("no dim"));
  EXPECT_THAT([&] { Posterior(load("returns.pt"), data_); }, refuses("returns", "bg.factor"));
  EXPECT_THAT([] { load("pickle.pt"); }, refuses("torch.save", "torch.jit.script"));
  EXPECT_THAT([] { load("old_pickle.pt"); }, refuses("pickle", "torch.jit.script"));
  EXPECT_THAT([] { mcmc(load("float_sum.pt", 2), {}); }, refuses("lp = 0.0", "gradient"));
  const std::string whole = text("traced.pt");
  for (const size_t size : {size_t{4}, size_t{100}, whole.size() / 2, whole.size() - 10}) {
    EXPECT_THAT([&] { load_model(ModelFile{"m.pt", whole.substr(0, size), 2}); },
                refuses("m.pt", "cut short"));
  }
}

BG_TEST_ON_DEVICES(Saved);

}  // namespace
}  // namespace bayesgpu::test
