#include "csrc/fit/fit_state.h"

namespace bayesgpu {
namespace {

DrawSource deterministic_source(const FitState& state, const Variable& variable) {
  if (const auto found = state.stored.find(variable.name); found != state.stored.end()) {
    return found->second;
  }
  return [derive = state.derive, values = state.values, name = variable.name,
          size = variable.size()](const DrawBlock& block) {
    return derive(name, block.of(values).flatten(0, 1)).reshape({block.chains, block.draws, size});
  };
}

}  // namespace

std::vector<DrawGroup> FitState::all_groups() const {
  if (!was_sampled()) return groups;
  DrawGroup posterior{"posterior", values.size(0), values.size(1)};
  int64_t offset = 0;
  for (const Variable& variable : variables) {
    if (variable.kind == Variable::Kind::kParameter) {
      posterior.quantities.push_back(
          {variable, source_of(values.narrow(2, offset, variable.size()))});
      offset += variable.size();
    } else {
      posterior.quantities.push_back({variable, deterministic_source(*this, variable)});
    }
  }
  DrawGroup sample_stats{"sample_stats", posterior.chains, posterior.draws};
  for (const auto& [name, member, dtype] : kSampleStatistics) {
    if (!(stats.*member).defined()) continue;
    sample_stats.quantities.push_back({{name}, source_of((stats.*member).unsqueeze(2)), dtype});
  }
  std::vector all{std::move(posterior), std::move(sample_stats)};
  all.insert(all.end(), groups.begin(), groups.end());
  return all;
}

}  // namespace bayesgpu
