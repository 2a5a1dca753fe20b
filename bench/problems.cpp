#include "bench/problems.h"

#include <ATen/ops/tensor.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/read_data.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>

#include "bench/generated.h"
#include "examples/models.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

bg::Model source_of(const std::string& model, const std::string& folder = "bench") {
  return bg::load_model(std::filesystem::path(SOURCE_FOLDER) / folder / "models" / (model + ".py"));
}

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

}  // namespace

Problem make_problem(const std::string& name, const Arguments& arguments) {
  const auto in_either_language = [&](Problem problem) {
    if (arguments.from_source) problem.model = source_of(name, "examples");
    return problem;
  };
  const auto generated = [&](bg::Data (*generate)(Size), Size size) {
    return [&, generate, size] {
      const std::string model = name.substr(0, name.rfind('_'));
      const Size chosen{arguments.rows.value_or(size.rows),
                        arguments.columns.value_or(size.columns)};
      return Problem{model, source_of(model), generate(chosen), "y"};
    };
  };
  const std::map<std::string, std::function<Problem()>> makers = {
      {"mtcars", [&] { return in_either_language(example(name, "hp")); }},
      {"reedfrogs_pooled", [&] { return in_either_language(example(name, "surv")); }},
      {"reedfrogs_multilevel", [&] { return in_either_language(example(name, "surv")); }},
      {"eight_schools", [&] { return in_either_language(eight_schools()); }},
      {"logistic_tiny", generated(logistic_data, {1'000, 25})},
      {"logistic_small", generated(logistic_data, {50'000, 54})},
      {"logistic_large", generated(logistic_data, {500'000, 54})},
      {"horseshoe_small", generated(horseshoe_data, {100, 30})},
      {"horseshoe_large", generated(horseshoe_data, {300, 100})},
      {"crossed_small", generated(crossed_data, {16'000, 500})},
      {"crossed_large", generated(crossed_data, {160'000, 5'000})},
      {"volatility_small", generated(volatility_data, {300})},
      {"volatility_large", generated(volatility_data, {3'000})},
      {"gp_small", generated(gp_data, {20})},
      {"gp_large", generated(gp_data, {200})},
      {"network_small", generated(network_data, {100, 8})},
      {"network_large", generated(network_data, {1'000, 8})},
  };
  if (const auto found = makers.find(name); found != makers.end()) return found->second();
  const std::filesystem::path folder = arguments.folder;
  if (const auto data = folder / name / "data.json"; !folder.empty() && exists(data)) {
    return {name, source_of(name), bg::read_data(data)};
  }
  std::string message = "There is no problem \"" + name + "\". Choose from:";
  for (const auto& maker : makers) message += " " + maker.first;
  throw std::invalid_argument(message + ", or a folder's with --folder.");
}

}  // namespace bench
