#include "csrc/workflow/results.h"

#include <bayesgpu/predict.h>

#include <algorithm>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/model/checks.h"
#include "csrc/workflow/chunks.h"
#include "csrc/workflow/lineage.h"

namespace bayesgpu::workflow {

std::vector<std::string> inherited_warnings(const Fit& fit) {
  if (fit.converged()) return {};
  return {"The fit that this comes from has not converged. Its summary says why."};
}

FitState state_after(const Fit& fit) {
  FitState state{.origin = fit.state().origin};
  state.origin.options = {};
  state.info.warnings = inherited_warnings(fit);
  return state;
}

DrawGroup parameters_in(const DrawGroup& posterior, const Trace& trace) {
  DrawGroup parameters{posterior.name, posterior.chains, posterior.draws};
  for (const Site& site : trace.sites) {
    if (!site.has_parameter()) continue;
    const Quantity* quantity = find_quantity(posterior, site.name);
    if (quantity == nullptr || quantity->variable.shape != site.variable.shape) {
      fail(site, "the fit has no such parameter of shape ", at::IntArrayRef(site.variable.shape),
           ". Give the model that was fitted.");
    }
    parameters.quantities.push_back(*quantity);
  }
  return parameters;
}

}  // namespace bayesgpu::workflow

bayesgpu::Fit bayesgpu::combine(const Fit& fit, const std::vector<Fit>& more) {
  FitState state = fit.state();
  for (const Fit& other : more) {
    if (other.state().was_sampled()) {
      io::fail(
          "combine: a store holds one posterior. Give that fit first, and then the results "
          "of prior, predict, derive or log_likelihood.");
    }
    // ArviZ takes every group's draws to be about the one observed_data.
    const Data& observed = other.state().origin.observed;
    for (const std::string& name : observed.names()) {
      const Data& own = state.origin.observed;
      if (own.contains(name) && !workflow::same_values(own[name], observed[name])) {
        io::fail("combine: these results are of different observations of ", io::in_quotes(name),
                 ". Save them apart.");
      }
    }
    for (const DrawGroup& group : other.state().groups) {
      std::erase_if(state.groups, [&](const DrawGroup& old) { return old.name == group.name; });
      state.groups.push_back(group);
    }
  }
  return Fit(std::move(state));
}
