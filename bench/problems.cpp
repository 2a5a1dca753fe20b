#include "bench/problems.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include <bayesgpu/load_model.h>
#include <bayesgpu/read_data.h>

#include <cmath>
#include <functional>
#include <map>
#include <stdexcept>

#include "examples/models.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

Problem example(const std::string& name, const std::string& outcome) {
  const auto all = examples::all();
  const auto found = std::ranges::find(all, name, &examples::Example::name);
  return {name, found->model, found->data, outcome};
}

// The coaching effects and their standard errors in Rubin (1981).
Problem eight_schools() {
  const auto model = [](bg::Context& m, const bg::Data& data) {
    auto mu = m.sample("mu", bg::Normal(0, 5));
    auto tau = m.sample("tau", bg::HalfCauchy(5));
    auto z = m.sample("z", bg::Normal(0, 1), {data["sigma"].size(0)});
    m.observe("y", bg::Normal(mu + tau * z, data["sigma"]));
  };
  const bg::Data data{{"y", at::tensor({28., 8., -3., 7., -1., 1., 18., 12.})},
                      {"sigma", at::tensor({15., 10., 16., 11., 9., 11., 10., 18.})}};
  return {"eight_schools", model, data, "y"};
}

Problem logistic(int64_t rows, int64_t predictors) {
  const auto model = [](bg::Context& m, const bg::Data& data) {
    auto alpha = m.sample("alpha", bg::Normal(0, 2.5));
    auto beta = m.sample("beta", bg::Normal(0, 1), {data["x"].size(1)});
    m.observe("y", bg::BernoulliLogit(alpha + data["x"].matmul(beta)));
  };
  const at::Generator random = at::detail::createCPUGenerator(1);
  const at::Tensor x = at::randn({rows, predictors}, random, at::kDouble);
  const at::Tensor beta = at::randn({predictors}, random, at::kDouble) / std::sqrt(predictors);
  const at::Tensor y = (x.matmul(beta) - 0.5).sigmoid().bernoulli(random);
  return {"logistic", model, {{"x", x}, {"y", y}}, "y"};
}

}  // namespace

Problem make_problem(const std::string& name, const std::filesystem::path& folder) {
  const std::map<std::string, std::function<Problem()>> makers = {
      {"mtcars", [&] { return example(name, "hp"); }},
      {"reedfrogs_pooled", [&] { return example(name, "surv"); }},
      {"reedfrogs_multilevel", [&] { return example(name, "surv"); }},
      {"eight_schools", eight_schools},
      {"logistic_small", [] { return logistic(1'000, 25); }},
      {"logistic_large", [] { return logistic(10'000, 25); }},
  };
  if (const auto found = makers.find(name); found != makers.end()) return found->second();
  if (const auto data = folder / name / "data.json"; !folder.empty() && exists(data)) {
    return {name, bg::load_model(std::filesystem::path(BENCH_MODEL_FOLDER) / (name + ".py")),
            bg::read_data(data)};
  }
  std::string message = "There is no problem \"" + name + "\". Choose from:";
  for (const auto& maker : makers) message += " " + maker.first;
  throw std::invalid_argument(message + ", or a folder's with --folder.");
}

}  // namespace bench
