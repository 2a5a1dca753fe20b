#include "csrc/model/posterior.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "csrc/model/describe.h"
#include "csrc/model/replay.h"
#include "csrc/model/transform.h"
#include "csrc/scope/model_scope.h"
#include "csrc/scope/vmap.h"

namespace bayesgpu {
namespace {

using SharedTrace = std::shared_ptr<const Trace>;
using RowFunction = c10::function_ref<at::Tensor(const Tensors&)>;

// The sum of all sites' terms, or of one site's.
LogDensity density_of(const SharedTrace& trace, const Site* only = nullptr, bool jacobian = true) {
  const auto function = [trace, only, jacobian](const at::Tensor& position) {
    at::Tensor total;
    const auto add = [&](const SiteTerms& part) {
      if (only != nullptr && &part.site != only) return;
      const at::Tensor sum = part.terms.dim() == 0 ? part.terms : part.terms.sum();
      total = total.defined() ? total + sum : sum;
    };
    for_each_term(*trace, position, add, jacobian);
    return total;
  };
  return {.function = function, .writes_in_place = trace->writes_in_place};
}

std::optional<int64_t> first_not_finite(const at::Tensor& tensor) {
  return first_set(tensor.isfinite().logical_not());
}

// Empty where the model rejects the position.
std::optional<ValueAndGradient> try_position(const LogDensity& density,
                                             const at::Tensor& position) {
  try {
    return differentiate(density, position);
  } catch (const std::exception& error) {
    if (is_rejection(error)) return std::nullopt;
    if (dynamic_cast<const c10::Error*>(&error) == nullptr) throw;
    throw std::invalid_argument("The model's gradient cannot be computed: " + message_of(error));
  }
}

void check_repeatable(const LogDensity& density, const at::Tensor& position, double value) {
  const auto again = try_position(density, position);
  // Threads may change the order of a sum.
  if (again && std::abs(again->value.item<double>() - value) <= 1e-9 * (1 + std::abs(value)))
    return;
  throw std::invalid_argument(
      "The model gave two different log densities for the same parameters. It must not use random "
      "numbers, or state that changes from run to run.");
}

at::Tensor find_example(const SharedTrace& trace) {
  const c10::InferenceMode ordinary_tensors(false);
  const LogDensity density = density_of(trace);
  TrialPoints points;
  at::Tensor accepted;
  for (int trial = 0; trial < TrialPoints::kCount; ++trial) {
    at::Tensor position = points.draw(trial, {trace->dim});
    const auto result = try_position(density, position);
    if (!result) continue;
    if (!first_not_finite(result->value) && !first_not_finite(result->gradient)) {
      check_repeatable(density, position, result->value.item<double>());
      return position;
    }
    if (!accepted.defined()) accepted = position;
  }
  if (trace->missing_predictor) throw std::invalid_argument(*trace->missing_predictor);
  if (!accepted.defined()) {
    throw std::invalid_argument("The model threw an exception at every point that was tried.");
  }
  return accepted;
}

// Applies a function of one chain to every row of the inputs, a chunk of rows at a time. A row
// that the model rejects gives NaN.
at::Tensor map_rows(const Trace& trace, const Tensors& inputs, at::IntArrayRef shape,
                    RowFunction function) {
  constexpr int64_t kChunkEntries = int64_t{1} << 24;
  const int64_t count = inputs[0].size(0);
  const int64_t entries = trace.working_entries + trace.value_count + c10::multiply_integers(shape);
  const int64_t chunk = std::max<int64_t>(1, kChunkEntries / entries);
  at::DimVector sizes(shape);
  sizes.insert(sizes.begin(), count);
  at::Tensor results = at::empty(sizes, inputs[0].options());

  const auto scoped = [&](const Tensors& row) -> Tensors {
    ModelScope scope({.device = results.device()});
    return {scope.result(function(row))};
  };
  const auto rows = [&](const auto& pick) {
    Tensors picked;
    for (const at::Tensor& input : inputs) picked.push_back(pick(input));
    return picked;
  };
  const auto one_by_one = [&](int64_t from, int64_t to) {
    for (int64_t row = from; row < to; ++row) {
      try {
        results[row].copy_(scoped(rows([&](const at::Tensor& x) { return x[row]; }))[0].detach());
      } catch (const std::exception& error) {
        if (!is_rejection(error)) throw;
        results[row].fill_(std::numeric_limits<double>::quiet_NaN());
      }
    }
  };
  for (int64_t from = 0; from < count; from += chunk) {
    const int64_t to = std::min(count, from + chunk);
    const auto slice = [&](const at::Tensor& x) { return x.slice(0, from, to); };
    try {
      slice(results).copy_(vmap(scoped, rows(slice))[0].detach());
    } catch (const c10::Error&) {  // The model branches, or rejects some row.
      one_by_one(from, to);
    }
  }
  return results;
}

struct MappedParameter {
  /// What the model sees, on which later bounds may depend.
  at::Tensor value;
  at::Tensor result;
};
using ParameterFunction =
    c10::function_ref<MappedParameter(const Site&, const Support&, const Tensors&)>;

// Joins the results for all parameters, which have the shapes of their blocks. The function's
// inputs are whole batches if the supports are fixed, since the model then need not run; otherwise
// they are single rows.
at::Tensor map_parameters(const Trace& trace, const std::vector<const Site*>& parameters,
                          Block Site::* block, const Tensors& inputs, ParameterFunction function) {
  Tensors parts;
  const auto add = [&](const Site& site, const Support& support, const Tensors& from) {
    const auto [value, result] = function(site, site.parameter_support(support), from);
    at::DimVector flat(from[0].sizes());
    flat.back() = (site.*block).size();
    parts.push_back(result.reshape(flat));
    return value;
  };
  if (std::ranges::all_of(parameters, [](const Site* site) { return !!site->fixed_support; })) {
    const ModelScope scope({.device = inputs[0].device()});
    for (const Site* site : parameters) add(*site, site->fixed_support.value_or(Support()), inputs);
    return at::cat(parts, -1).detach();
  }
  const Block& last = parameters.back()->*block;
  return map_rows(trace, inputs, {last.offset + last.size()}, [&](const Tensors& row) {
    parts.clear();
    replay(trace, {.sample =
                       [&](const Site& site, const Distribution& distribution) {
                         return add(site, distribution.support(), row);
                       },
                   .last = parameters.back()});
    return at::cat(parts, -1);
  });
}

const Site& find_site(const std::vector<const Site*>& sites, const std::string& name,
                      const char* noun) {
  std::string known;
  for (const Site* site : sites) {
    if (site->name == name) return *site;
    known += (known.empty() ? "" : ", ") + site->name;
  }
  throw std::invalid_argument(c10::str("The model has no ", noun, " \"", name, "\". It has ",
                                       known.empty() ? "none" : known, "."));
}

// Both tensors have a leading axis of chains.
void check_inside(const Site& site, const at::Tensor& values, const at::Tensor& positions) {
  const auto entry = first_not_finite(positions);
  if (!entry) return;
  const char* ending =
      site.fixed_support ? "." : ", and values for the parameters that those depend on.";
  if (site.event_axes > 0) {
    throw std::invalid_argument(c10::str(
        "The value ", describe_values(values[*entry / site.position.size()]), " for ", site.name,
        " is not possible. Give a finite one strictly inside the parameter's constraints", ending));
  }
  throw std::invalid_argument(c10::str(
      "The value ", describe_entry(values, values.sizes(), *entry), " for ",
      site.variable.label(*entry % site.position.size()),
      " is not possible. Give a finite one strictly inside the parameter's bounds", ending));
}

std::optional<std::string> explain_terms(const SiteTerms& part) {
  const auto found = first_not_finite(part.terms);
  if (!found) return std::nullopt;
  const Site& site = part.site;
  const at::IntArrayRef shape = part.terms.sizes();
  const int64_t entry = part.events.defined() ? part.events[*found].item<int64_t>() : *found;
  std::string text =
      c10::str(site.call(), " has log density ", describe_entry(part.terms, shape, *found),
               shape.empty() ? "" : describe_place(site.batch(), entry));
  if (part.distribution != nullptr) {
    text += c10::str(": the value ",
                     describe_values(event_at(part.value, site.event_axes, shape, *found)),
                     " under ", describe_distribution(*part.distribution, shape, *found));
  }
  return text;
}

}  // namespace

struct Posterior::State {
  SharedTrace trace;
  at::Tensor example;
  std::vector<const Site*> parameters;
  std::vector<const Site*> deterministics;
  std::vector<Variable> variables;
  std::vector<NamedTensor> observations;
  std::vector<NamedTensor> constants;
};

Posterior::Posterior(Model model, const Data& data) {
  State state{std::make_shared<const Trace>(trace(std::move(model), data))};
  state.example = find_example(state.trace);
  for (const Site& site : state.trace->sites) {
    if (site.has_parameter() || site.kind == Site::Kind::kDeterministic) {
      (site.has_parameter() ? state.parameters : state.deterministics).push_back(&site);
      state.variables.push_back(site.variable);
    } else if (site.value.defined()) {
      (site.kind == Site::Kind::kConstant ? state.constants : state.observations)
          .push_back({site.name, site.value.cpu()});
    }
  }
  state_ = std::make_shared<const State>(std::move(state));
}

int64_t Posterior::dim() const { return state_->trace->dim; }

int64_t Posterior::value_count() const { return state_->trace->value_count; }

const std::vector<Variable>& Posterior::variables() const { return state_->variables; }

const std::vector<NamedTensor>& Posterior::observations() const { return state_->observations; }

const std::vector<NamedTensor>& Posterior::constants() const { return state_->constants; }

const std::vector<std::string>& Posterior::notices() const { return state_->trace->notices; }

const Trace& Posterior::traced() const { return *state_->trace; }

LogDensity Posterior::log_density(bool jacobian) const {
  LogDensity density = density_of(state_->trace, nullptr, jacobian);
  density.example = state_->example;
  return density;
}

at::Tensor Posterior::constrain(const at::Tensor& positions) const {
  return map_parameters(*state_->trace, state_->parameters, &Site::values, {positions},
                        [](const Site& site, const Support& support, const Tensors& inputs) {
                          const at::Tensor value =
                              bayesgpu::constrain(support, site.position.in(inputs[0]));
                          return MappedParameter{value, value};
                        });
}

at::Tensor Posterior::with_values(const at::Tensor& positions,
                                  const std::map<std::string, at::Tensor>& parameters) const {
  Tensors inputs{positions};
  std::map<const Site*, size_t> input_of;
  for (const auto& [name, given] : parameters) {
    const Site& site = find_site(state_->parameters, name, "parameter");
    const at::Tensor value = Operand(given).tensor().detach().to(positions.device());
    std::vector<int64_t> batch = site.values.shape;
    batch.insert(batch.begin(), positions.size(0));
    if (!value.sizes().equals(site.values.shape) && !value.sizes().equals(batch)) {
      throw std::invalid_argument(c10::str("The value for \"", name, "\" has shape ", value.sizes(),
                                           ". Give it shape ", at::IntArrayRef(site.values.shape),
                                           ", or ", at::IntArrayRef(batch),
                                           " for one to each chain."));
    }
    input_of[&site] = inputs.size();
    inputs.push_back(value.expand(batch));
  }
  at::Tensor result = map_parameters(
      *state_->trace, state_->parameters, &Site::position, inputs,
      [&](const Site& site, const Support& support, const Tensors& from) -> MappedParameter {
        if (const auto given = input_of.find(&site); given != input_of.end()) {
          return {from[given->second], unconstrain(support, from[given->second])};
        }
        const at::Tensor position = site.position.in(from[0]);
        return {bayesgpu::constrain(support, position), position};
      });
  for (const auto& [site, input] : input_of) {
    check_inside(*site, inputs[input], site->position.in(result));
  }
  return result;
}

at::Tensor Posterior::derive(const std::string& name, const at::Tensor& values) const {
  const Trace& trace = *state_->trace;
  const Site& wanted = find_site(state_->deterministics, name, "deterministic");
  return map_rows(trace, {values}, wanted.shape, [&](const Tensors& row) {
    at::Tensor result;
    replay(trace,
           {.sample = [&](const Site& site, const Distribution&) { return site.values.in(row[0]); },
            .deterministic = [&](const Site&, const at::Tensor& value) { result = value; },
            .last = &wanted});
    return result;
  });
}

std::string Posterior::coordinate_name(int64_t coordinate) const {
  for (const Site* site : state_->parameters) {
    const int64_t entry = coordinate - site->position.offset;
    if (entry < 0 || entry >= site->position.size()) continue;
    return site->position.shape == site->values.shape
               ? site->variable.label(entry)
               : c10::str(site->name, " (unconstrained coordinate ", entry, ")");
  }
  throw std::out_of_range(c10::str("There is no coordinate ", coordinate, " among ", dim(), "."));
}

std::string Posterior::explain_failure(const at::Tensor& position) const {
  const at::Tensor point = position.cpu();
  std::optional<std::string> explanation;
  std::string reached = "before its first site";
  try {
    const ModelScope scope;
    for_each_term(*state_->trace, point, [&](const SiteTerms& part) {
      if (!explanation) explanation = explain_terms(part);
      reached = "after " + part.site.call();
    });
  } catch (const std::exception& error) {
    if (!is_rejection(error)) throw;
    return explanation.value_or("the model rejects the point " + reached + ": " +
                                message_of(error));
  }
  if (explanation) return *explanation;

  for (const Site& site : state_->trace->sites) {
    if (site.kind == Site::Kind::kDeterministic || site.kind == Site::Kind::kConstant) continue;
    const at::Tensor gradient = differentiate(density_of(state_->trace, &site), point).gradient;
    if (const auto coordinate = first_not_finite(gradient)) {
      return c10::str(site.call(), " has gradient ", describe_entry(gradient, {dim()}, *coordinate),
                      " with respect to ", coordinate_name(*coordinate),
                      " (look for sqrt or log at 0, also in the unused branch of a where)");
    }
  }
  return "every site has a finite log density and gradient";
}

}  // namespace bayesgpu
