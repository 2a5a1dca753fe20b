#include <bayesgpu/load_model.h>
#include <bayesgpu/predict.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/workflow/results.h"
#include "csrc/workflow/simulation.h"

// A function of the draws is a model whose parameters are the variables that it reads, and whose
// deterministics are its results.

namespace bayesgpu {
namespace {

using namespace workflow;

const Quantity& quantity_of(const Fit& fit, const std::string& name) {
  if (const Quantity* found = find_quantity(fit.shown_group(), name)) return *found;
  std::vector<std::string> known;
  for (const Quantity& quantity : fit.shown_group().quantities) {
    known.push_back(quantity.variable.name);
  }
  io::fail("derive: the fit has no variable ", io::in_quotes(name), ". It has ", io::listed(known),
           ".");
}

Fit derive_by(const Fit& fit, Model model) {
  const DrawGroup& shown = fit.shown_group();
  if (shown.draws == 0) io::fail("derive: the fit has no draws. Give one that has.");
  Simulation simulation{.trace = survey({std::move(model), fit.data(), shown}).trace,
                        .placement = place(fit, "auto", {})};
  simulation.fitted = parameters_in(shown, simulation.trace);
  for (const Site& site : simulation.trace.sites) {
    if (site.kind == Site::Kind::kDeterministic) simulation.outputs[site.name] = "derived";
  }
  FitState state = state_after(fit);
  state.origin.options.seed = fit.info().seed;
  return simulate(std::move(simulation), {"derived"}, std::move(state));
}

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  for (auto next = text.begin(); next != text.end();) {
    const auto start = std::find_if(next, text.end(), is_in_word);
    next = std::find_if_not(start, text.end(), is_in_word);
    if (start != next) words.emplace_back(start, next);
  }
  return words;
}

}  // namespace

Fit derive(const Fit& fit, const std::string& name,
           const std::function<at::Tensor(const Draw&)>& function) {
  if (!function) io::fail("derive: the function is empty. Give one.");
  return derive_by(fit, [=](Context& m, const Data& /*data*/) {
    std::map<std::string, at::Tensor> read;
    m.deterministic(name, function(Draw([&](const std::string& wanted) {
                      at::Tensor& value = read[wanted];
                      if (!value.defined()) {
                        value = m.sample(wanted, Flat(), quantity_of(fit, wanted).variable.shape);
                      }
                      return value;
                    })));
  });
}

Fit derive(const Fit& fit, const std::vector<std::string>& definitions) {
  std::string variables;
  std::string body;
  Names declared;
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    const std::vector<std::string> names = words_in(definition.substr(0, equals));
    if (equals == std::string::npos || names.size() != 1 || definition[equals + 1] == '=' ||
        definition.find_first_of("\r\n") != std::string::npos) {
      io::fail("derive: got ", io::in_quotes(definition),
               ". Give a name and an expression on one line, such as \"gap = beta[1] - beta[0]\".");
    }
    const std::string expression = definition.substr(equals + 1);
    for (const std::string& word : words_in(expression)) {
      const Quantity* quantity = find_quantity(fit.shown_group(), word);
      if (quantity == nullptr || !declared.insert(word).second) continue;
      variables += c10::str("    ", word, " = bg.sample('", word, "', bg.Flat(), ",
                            at::IntArrayRef(quantity->variable.shape), ")\n");
    }
    declared.insert(names[0]);
    body += c10::str("    ", names[0], " = bg.deterministic('", names[0], "', ", expression, ")\n");
  }
  if (body.empty()) io::fail("derive: there are no definitions. Give one at least.");
  const std::string source =
      "import torch\nimport bayesgpu as bg\ndef model(data):\n" + variables + body;
  return derive_by(fit, load_model(ModelFile{"the definitions", source}));
}

}  // namespace bayesgpu
