#include <ATen/ops/tensor.h>
#include <bayesgpu/inspect.h>

#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "bench/commands.h"
#include "bench/problems.h"

namespace bench {

namespace bg = bayesgpu;

Json log_density(const Arguments& arguments) {
  const Problem problem = make_problem(arguments.names[0], arguments);
  const Json values = Json::parse(std::cin);
  std::map<std::string, at::Tensor> point;
  for (const bg::Variable& variable : bg::variables_of(problem.model, problem.data)) {
    if (variable.kind != bg::Variable::Kind::kParameter) continue;
    std::vector<double> entries(variable.size());
    for (int64_t i = 0; i < variable.size(); ++i) entries[i] = values.at(variable.key(i));
    point[variable.name] = at::tensor(entries, at::kDouble).view(variable.shape);
  }
  const bg::Evaluation evaluation =
      bg::logp(problem.model, problem.data, point, {.device = "cpu", .engine = "autograd"});
  double total = 0;
  for (const auto& site : evaluation.sites) total += site.second;
  return total;
}

}  // namespace bench
