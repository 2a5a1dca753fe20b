#include <bayesgpu/inspect.h>

#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/json.h"
#include "csrc/cli/messages.h"

namespace bayesgpu::cli {
namespace {

Status print(const Evaluation& evaluation) {
  json::Members sites;
  for (const auto& [name, value] : evaluation.sites) sites.emplace_back(name, json::number(value));
  json::Members gradient;
  for (const auto& [name, values] : evaluation.gradient) {
    gradient.emplace_back(name, json::tensor(values));
  }
  std::cout << json::object({{"log_density", json::number(evaluation.log_density)},
                             {"sites", json::object(sites)},
                             {"gradient", json::object(gradient)}})
            << '\n';
  print_notices(evaluation.notices);
  return kSuccess;
}

Action declare(Flags& flags) {
  auto& options = flags.variable<Options>();
  auto& point = flags.variable<std::map<std::string, at::Tensor>>();
  const ModelInput& model = add_model(flags);
  flags
      .add_call("--at", "JSON", "Every parameter's value on its own scale, or a file of them",
                [&point](const std::string& text) { point = read_values(text); })
      .count = Flag::Count::kRequired;
  flags.add("--json", "", "Changes nothing: the output is always JSON", flags.variable<bool>());
  add_evaluation(flags, options);
  const DataInput& data = add_data(flags);
  return [&] { return print(logp(model.load(), data.read(), point, options)); };
}

const Registration kLogp(
    {"logp", "Prints the log density and its gradient at one point",
     R"(bayesgpu logp model.py --data data.csv --at '{"beta": [0.5, -1], "sigma": 2}')", declare});

}  // namespace
}  // namespace bayesgpu::cli
