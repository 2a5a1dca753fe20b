#include "csrc/cli/criteria.h"

#include <bayesgpu/predict.h>
#include <bayesgpu/store.h>

#include <iostream>

#include "csrc/cli/inputs.h"

namespace bayesgpu::cli {
namespace {

std::string to_json(const Criterion& criterion) {
  json::Members members = members_of(criterion);
  if (criterion.pareto_k.defined()) {
    members.emplace_back("pareto_k", json::tensor(criterion.pareto_k));
  }
  members.emplace_back("pointwise", json::object({{"elpd", json::tensor(criterion.pointwise_elpd)},
                                                  {"p", json::tensor(criterion.pointwise_p)}}));
  return json::object(members);
}

}  // namespace

const LikelihoodOptions& add_likelihood(Flags& flags) {
  auto& options = flags.variable<LikelihoodOptions>();
  flags.add("--site", "NAME", "The observed site, if the model has several", options.site);
  add_placement(flags, options.device, options.threads);
  return options;
}

json::Members members_of(const Criterion& criterion) {
  std::vector<std::string> unreliable;
  unreliable.reserve(criterion.unreliable.size());
  for (const int64_t i : criterion.unreliable) unreliable.push_back(criterion.site.key(i));
  return {{criterion.kind == Criterion::Kind::kLoo ? "looic" : "waic",
           json::number(criterion.deviance())},
          {"elpd", json::number(criterion.elpd)},
          {"p", json::number(criterion.p)},
          {"se", json::number(criterion.se)},
          {"site", json::string(criterion.site.name)},
          {"observations", std::to_string(criterion.site.size())},
          {"draws", std::to_string(criterion.draws)},
          {"unreliable", json::strings(unreliable)},
          {"warnings", json::strings(criterion.warnings)}};
}

Action declare_criterion(Flags& flags, Criterion (*assess)(const Fit&, const LikelihoodOptions&)) {
  const std::filesystem::path& path = add_fit_to_run(flags);
  const LikelihoodOptions& options = add_likelihood(flags);
  auto& as_json = flags.variable<bool>();
  auto& saving = flags.variable<Options>();
  flags.add("--json", "", "Prints one JSON object, with the pointwise values", as_json);
  flags.add("--output", "FIT", "Saves the fit with its log_likelihood, for ArviZ", saving.output);
  flags.add("--force", "", "Lets --output replace an earlier fit", saving.force);
  return [&, assess] {
    const Fit fit = load_fit(path);
    const Criterion criterion = assess(fit, options);
    std::cout << (as_json ? to_json(criterion) + '\n' : criterion.to_string());
    if (!saving.output.empty()) {
      combine(fit, {log_likelihood(fit, options)}).save(saving.output, {.force = saving.force});
    }
    return kSuccess;
  };
}

}  // namespace bayesgpu::cli
