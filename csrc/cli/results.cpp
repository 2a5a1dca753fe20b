#include "csrc/cli/results.h"

#include <bayesgpu/inspect.h>
#include <bayesgpu/store.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <limits>

#include "csrc/cli/json.h"
#include "csrc/cli/messages.h"
#include "csrc/fit/summary_table.h"

namespace bayesgpu::cli {
namespace {

std::string to_json(const EntrySummary& entry) {
  static constexpr std::pair<const char*, double EntrySummary::*> kColumns[] = {
      {"mean", &EntrySummary::mean},
      {"sd", &EntrySummary::sd},
      {"mcse_mean", &EntrySummary::mcse_mean},
      {"q2.5", &EntrySummary::q2_5},
      {"q25", &EntrySummary::q25},
      {"q50", &EntrySummary::q50},
      {"q75", &EntrySummary::q75},
      {"q97.5", &EntrySummary::q97_5},
      {"ess_bulk", &EntrySummary::ess_bulk},
      {"ess_tail", &EntrySummary::ess_tail},
      {"rhat", &EntrySummary::rhat}};
  // There may be a million entries, and these keys need no escaping.
  std::string text;
  for (const auto& [key, member] : kColumns) {
    text.append(text.empty() ? "{\"" : ", \"").append(key).append("\": ");
    text += json::number(entry.*member);
  }
  return text += '}';
}

std::string to_json(const Summary& summary, const RunInfo& info) {
  json::Members variables;
  for (const EntrySummary& entry : summary.entries) {
    variables.emplace_back(
        entry.key, is_optimum(summary) ? json::object({{"estimate", json::number(entry.estimate)},
                                                       {"se", json::number(entry.se)}})
                                       : to_json(entry));
  }
  json::Members members(
      {{"status", json::string(info.status)},
       {"converged", json::boolean(summary.converged)},
       {"warnings", json::strings(summary.warnings)},
       {"engine", json::string(info.engine)},
       {"device", json::string(info.device)},
       {"chains", std::to_string(summary.chains)},
       {"draws", std::to_string(summary.draws)},
       {"gradients", std::to_string(info.gradients)},
       {"divergences", std::to_string(summary.divergences)},
       {"seconds", json::object({{"compile", json::number(info.seconds.compile)},
                                 {"warmup", json::number(info.seconds.warmup)},
                                 {"sampling", json::number(info.seconds.sampling)},
                                 {"total", json::number(info.seconds.total)}})}});
  if (summary.has_verdict || summary.pareto_k || is_optimum(summary)) {
    members.emplace_back("method", json::string(summary.method));
  }
  if (summary.pareto_k) members.emplace_back("pareto_k", json::number(*summary.pareto_k));
  members.emplace_back("variables", json::object(variables));
  return json::object(members);
}

}  // namespace

std::vector<std::string> SummaryOutput::choose(const std::vector<Variable>& known) const {
  const auto exists = [&](const std::string& name) {
    return name == "lp" || std::ranges::count(known, name, &Variable::name) > 0;
  };
  std::vector<std::string> chosen;
  for (const std::string& given : variables) {
    for (const std::string& name : exists(given) ? std::vector{given} : split_list(given)) {
      if (!exists(name)) {
        std::string names;
        for (const Variable& variable : known) names.append(json::string(variable.name) + ", ");
        throw std::invalid_argument("--variables: there is no " + json::string(name) +
                                    ". The choices are " + names + "\"lp\".");
      }
      if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
    }
  }
  return chosen;
}

Status SummaryOutput::print(const Fit& fit) const {
  Summary summary = variables.empty() ? fit.summary() : fit.summary(choose(fit.variables()));
  for (std::string& warning : summary.warnings) warning = with_flags(warning);
  const std::vector<std::string> notices = std::exchange(summary.notices, {});
  if (json) {
    std::cout << to_json(summary, fit.info()) << '\n';
  } else if (!max_rows && variables.empty()) {
    std::cout << summary;
  } else {
    const int64_t rows = max_rows.value_or(0);
    std::cout << summary.to_string(rows > 0 ? rows : std::numeric_limits<int64_t>::max());
  }
  print_notices(notices);
  return summary.converged ? kSuccess : kNotConverged;
}

Status SummaryOutput::print_fit(const ModelInput& model_input, const DataInput& data_input,
                                const std::function<Fit(const Model&, const Data&)>& fit) const {
  const auto report = [&](const Fit& result) {
    const Status status = print(result);
    const RunInfo& info = result.info();
    std::cerr << "Seed " << info.seed << "; " << std::fixed << std::setprecision(2)
              << info.seconds.total << " s on " << info.device << " with the " << info.engine
              << " engine.\n";
    return status;
  };
  const Model model = model_input.load();
  const Data data = data_input.read();
  // A misspelt name must not cost a whole fit.
  if (!variables.empty()) choose(variables_of(model, data));
  try {
    return report(fit(model, data));
  } catch (const SaveError& error) {
    report(error.fit());
    throw;
  }
}

Status SummaryOutput::print_simulation(const std::function<Fit()>& simulate) const try {
  const Fit fit = simulate();
  const Status status = print(fit);
  std::cerr << "Seed " << fit.info().seed << ".\n";
  return status;
} catch (const SaveError& error) {
  print(error.fit());
  throw;
}

const SummaryOutput& add_summary_output(Flags& flags) {
  auto& output = flags.variable<SummaryOutput>();
  flags.add("--json", "", "Prints one JSON object in place of the table", output.json);
  flags.add("--variables", "a,b", "Prints only these, in full; may be repeated", output.variables)
      .count = Flag::Count::kRepeated;
  flags.add("--max-rows", "N", "Abridges a longer table; 0 for none [60]", output.max_rows);
  return output;
}

}  // namespace bayesgpu::cli
