#include "csrc/workflow/log_likelihood.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/io/text.h"
#include "csrc/model/replay.h"
#include "csrc/workflow/batch.h"
#include "csrc/workflow/chunks.h"
#include "csrc/workflow/results.h"

namespace bayesgpu::workflow {
namespace {

constexpr const char* kGroup = "log_likelihood";

struct Fitted {
  Trace trace;
  DrawGroup parameters;
};

Variable observations_of(const Site& site) {
  if (site.present.defined()) return variable_at(site.name, site.batch(), site.present);
  return {site.name, site.batch().vec()};
}

Tensors compute(const Fitted& fitted, const Site& wanted, at::IntArrayRef shape, at::Device device,
                int64_t first, int64_t count) {
  Tensors inputs;
  for (const Quantity& quantity : fitted.parameters.quantities) {
    inputs.push_back(take_draws(fitted.parameters, quantity, first, count));
  }
  return Batch::map(count, inputs, {shape}, device, [&](Batch& /*batch*/, const Tensors& row) {
    size_t next = 0;
    Tensors terms;
    const auto observe = [&](const Site& site, const Distribution& distribution,
                             const at::Tensor& value) {
      if (&site == &wanted) terms = {observed_terms(site, distribution, value)};
    };
    replay(fitted.trace, {.sample = [&](const Site&, const Distribution&) { return row[next++]; },
                          .observe = observe,
                          .last = &wanted});
    return terms;
  });
}

[[noreturn]] void refuse_site(const std::string& name, const std::vector<std::string>& known) {
  io::fail("option site: the model observes no ", io::in_quotes(name), ". It has ",
           known.empty() ? "no observed site" : io::listed(known), ".");
}

DrawGroup likelihood_group(const Fit& fit, const LikelihoodOptions& options, const char* caller) {
  const Placement placement = place(fit, options.device, options.threads);
  const DrawGroup posterior = posterior_of(fit, caller);
  Trace traced = trace(options.model ? options.model : fit.model(), fit.data());
  DrawGroup parameters = parameters_in(posterior, traced);
  const auto fitted = std::make_shared<const Fitted>(std::move(traced), std::move(parameters));

  DrawGroup group{kGroup, posterior.chains, posterior.draws};
  std::vector<std::string> known;
  for (const Site& site : fitted->trace.sites) {
    // An imputed column is a predictor, unless it is asked for.
    const bool is_observed = site.kind == Site::Kind::kObserve;
    if (!is_observed && site.kind != Site::Kind::kImpute) continue;
    known.push_back(site.name);
    if (options.site ? site.name != *options.site : !is_observed) continue;
    const Variable variable = observations_of(site);
    const Chunked work{.variables = {variable},
                       .chains = group.chains,
                       .draws = group.draws,
                       .working_entries = fitted->trace.working_entries +
                                          fitted->trace.value_count +
                                          4 * Variable{.shape = site.shape}.size(),
                       .placement = placement,
                       .compute = [fitted, &site, shape = variable.shape, placement](
                                      int64_t first, int64_t count) {
                         return compute(*fitted, site, shape, placement.device, first, count);
                       }};
    group.quantities.push_back({variable, work.source(0)});
  }
  if (!group.quantities.empty()) return group;
  if (options.site) refuse_site(*options.site, known);
  io::fail(caller, ": the model has no observe(), and a factor has no pointwise terms. ",
           known.empty() ? "Write the likelihood with observe()."
                         : "Name one of " + io::listed(known) + " in `site`.");
}

}  // namespace

DrawGroup site_likelihood(const Fit& fit, const LikelihoodOptions& options, const char* caller) {
  const std::vector<DrawGroup>& groups = fit.state().groups;
  const auto stored = std::ranges::find(groups, kGroup, &DrawGroup::name);
  const bool is_stored = stored != groups.end() && !options.model &&
                         (!options.site || find_quantity(*stored, *options.site) != nullptr);
  DrawGroup group = is_stored ? *stored : likelihood_group(fit, options, caller);
  if (options.site) {
    std::erase_if(group.quantities, [&](const Quantity& quantity) {
      return quantity.variable.name != *options.site;
    });
  }
  if (group.quantities.size() != 1) {
    std::vector<std::string> names;
    names.reserve(group.quantities.size());
    for (const Quantity& quantity : group.quantities) names.push_back(quantity.variable.name);
    io::fail(caller, ": the model observes ", io::listed(names), ". Choose one with `site`.");
  }
  return group;
}

}  // namespace bayesgpu::workflow

bayesgpu::Fit bayesgpu::log_likelihood(const Fit& fit, const LikelihoodOptions& options) {
  FitState state = workflow::state_after(fit);
  state.groups = {workflow::likelihood_group(fit, options, "log_likelihood")};
  return Fit(std::move(state));
}
