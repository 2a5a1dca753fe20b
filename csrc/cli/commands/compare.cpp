#include <bayesgpu/store.h>

#include <iostream>

#include "csrc/cli/criteria.h"

namespace bayesgpu::cli {
namespace {

struct Request {
  std::vector<std::filesystem::path> paths;
  bool by_waic = false;
  bool json = false;
};

std::string to_json(const Comparison& comparison) {
  std::vector<std::string> models;
  for (const Comparison::Row& row : comparison.rows) {
    json::Members members = members_of(row.criterion);
    members.insert(members.begin(), {{"name", json::string(row.name)},
                                     {"elpd_diff", json::number(row.elpd_diff)},
                                     {"se_diff", json::number(row.se_diff)},
                                     {"weight", json::number(row.weight)}});
    models.push_back(json::object(members));
  }
  return json::object({{"models", json::array(models)}}) + '\n';
}

Status run(const Request& request, const LikelihoodOptions& options) {
  if (request.paths.size() < 2) throw std::invalid_argument("compare takes two fits at least.");
  std::vector<std::pair<std::string, Criterion>> models;
  for (const std::filesystem::path& path : request.paths) {
    const Fit fit = load_fit(path);
    try {
      models.emplace_back(path, request.by_waic ? waic(fit, options) : loo(fit, options));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(json::string(path) + ": " + error.what());
    }
  }
  const Comparison comparison = compare(models);
  std::cout << (request.json ? to_json(comparison) : comparison.to_string());
  return kSuccess;
}

Action declare(Flags& flags) {
  auto& request = flags.variable<Request>();
  flags.add("FIT", "", "Two or more fits. Their model files are code, and are run.", request.paths)
      .count = Flag::Count::kAtLeastOne;
  const LikelihoodOptions& options = add_likelihood(flags);
  flags.add("--waic", "", "Compares by WAIC, in place of LOO", request.by_waic);
  flags.add("--json", "", "Prints one JSON object in place of the table", request.json);
  return [&] { return run(request, options); };
}

const Registration kCompare({"compare", "Ranks fits of the same observations by how they predict",
                             "bayesgpu compare pooled.zarr multilevel.zarr", declare});

}  // namespace
}  // namespace bayesgpu::cli
