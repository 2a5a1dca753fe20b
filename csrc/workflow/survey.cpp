#include "csrc/workflow/survey.h"

#include <ATen/ops/ones.h>
#include <bayesgpu/multivariate.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/support.h"
#include "csrc/model/checks.h"
#include "csrc/model/describe.h"
#include "csrc/model/transform.h"
#include "csrc/scope/model_scope.h"
#include "csrc/scope/silence.h"
#include "csrc/workflow/chunks.h"

namespace bayesgpu::workflow {
namespace {

class Surveyor : public Context {
 public:
  Surveyor(const Experiment& experiment, Survey& survey, TrialPoints& points, int trial)
      : Context(survey.trace.data),
        experiment_(experiment),
        survey_(survey),
        probe_(survey.trace.data),
        lineage_(survey.trace.data, probe_, experiment.imposed),
        points_(points),
        trial_(trial) {
    // Before the run, since reading a deterministic runs a model of its own.
    for (const Quantity& quantity : experiment.fitted.quantities) {
      fitted_[quantity.variable.name] = take_draws(experiment.fitted, quantity, 0, 1)[0].cpu();
    }
  }

  void run(bool& branches) {
    const auto report = c10::make_scope_exit([&] { branches = probe_.branches(); });
    {
      const ModelScope scope({.observer = &lineage_});
      survey_.trace.model(*this, survey_.trace.data);
    }
    survey_.trace.working_entries = probe_.varying_entries();
    survey_.statistics = lineage_.statistics();
    survey_.loops = lineage_.loops();
  }

 private:
  Site& declare(Site::Kind kind, const std::string& name, at::IntArrayRef shape) {
    survey_.sightings.emplace_back();
    Site& site = survey_.trace.sites.emplace_back(Site{kind, name, shape.vec()});
    if (!names_.insert(name).second) fail(site, "the name is taken. Choose another.");
    return site;
  }

  void add_columns(Names& names, const at::Tensor& tensor) {
    const Names& columns = probe_.columns_of(tensor);
    names.insert(columns.begin(), columns.end());
  }

  void see(const at::Tensor& input) {
    survey_.sightings.back().inputs.push_back(input.detach().clone());
    add_columns(survey_.sightings.back().reads, input);
  }

  void see(Site& site, const Distribution& distribution) {
    check_shape(site, distribution);
    check_arguments(site, distribution, probe_);
    Sighting& sighting = survey_.sightings.back();
    for (const Distribution::Input& input : distribution.inputs()) {
      if (input.family.name == "Censored") {  // Its draws are uncensored.
        add_columns(sighting.censoring, input.operand.tensor());
      } else {
        see(input.operand.tensor());
      }
    }
    sighting.family = distribution.family().name;
    sighting.can_draw = as_proper(site, distribution).can_draw();
  }

  void keep_fitted(const Site& site, Structure structure, const at::Tensor& value,
                   const at::Tensor& fitted) const {
    const at::Tensor known = leading_part(value, fitted);
    if (!known.defined()) return;
    if (site.kind == Site::Kind::kSample &&
        event_of(value.sizes(), site.event_axes) != event_of(fitted.sizes(), site.event_axes)) {
      if (!experiment_.padding) return;
      if (axes_of(structure) == 2) {
        value.copy_(value.diagonal(0, -2, -1).diag_embed());
      } else {
        value.zero_();
        if (experiment_.padding == Padding::kMean) {
          const at::Tensor mean = fitted.mean(-1);
          leading_part(value.select(-1, -1), mean).copy_(mean);
        }
      }
    }
    known.copy_(fitted);
  }

  at::Tensor parameter(const Site& site, const Distribution& distribution) {
    const std::vector<int64_t>& shape = site.variable.shape;
    const auto fitted = fitted_.find(site.name);
    at::Tensor value;
    if (fitted != fitted_.end() && fitted->second.sizes().equals(shape)) {
      value = fitted->second.clone(at::MemoryFormat::Contiguous);
    } else {
      const Support support = site.parameter_support(distribution.support());
      const at::Tensor position = points_.draw(trial_, position_shape(support.structure, shape));
      value = (support.integer ? interior(support, position).expand(shape)
                               : constrain(support, position))
                  .clone(at::MemoryFormat::Contiguous);
      if (fitted != fitted_.end()) keep_fitted(site, support.structure, value, fitted->second);
    }
    probe_.mark_parameter(value);
    survey_.trace.value_count += value.numel();
    return value;
  }

  at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                       at::IntArrayRef sizes, const Shape& shape) override {
    const auto guard = probe_.checking_site();
    Site& site = declare(Site::Kind::kSample, name, sizes);
    see(site, distribution);
    site.variable = variable_of(name, shape);
    return parameter(site, distribution);
  }

  void on_observe(const std::string& name, const Distribution& distribution,
                  const at::Tensor& value) override {
    const auto guard = probe_.checking_site();
    Site& site = declare(Site::Kind::kObserve, name, value.sizes());
    Names& outcome = survey_.sightings.back().outcome;
    add_columns(outcome, value);
    const bool is_given = std::ranges::none_of(
        outcome, [&](const std::string& column) { return experiment_.stand_ins.contains(column); });
    site.value_varies = probe_.varies(value);
    if (is_given && !site.value_varies) site.value = value.detach().clone();
    if (!is_given && !distribution.fits(site.shape)) site.shape = distribution.shape().vec();
    check_shape(site, distribution);
    if (site.value.defined() && !experiment_.needs_every_row) {
      const at::Tensor absent = all_in_event(value.isnan(), site.event_axes);
      if (first_set(absent)) site.present = absent.logical_not().flatten().nonzero().flatten();
    }
    see(site, distribution);
    if (probe_.missing_predictor()) check_predictors(site, distribution);
    site.variable = {name, std::exchange(site.shape, value.sizes().vec())};
  }

  void check_predictors(const Site& site, const Distribution& distribution) const {
    for (const Distribution::Input& input : distribution.inputs()) {
      const at::Tensor mask = any_in_event(input.operand.tensor().isnan(), input.event_axes);
      const at::Tensor events = mask.expand(site.batch()).flatten();
      if (first_set(site.present.defined() ? events.index_select(0, site.present) : events)) {
        fail(site, probe_.missing_predictor().value_or(""));
      }
    }
  }

  at::Tensor on_impute(const std::string& name, const Distribution& distribution,
                       const at::Tensor& value) override {
    at::Tensor entries;
    Site& site = declare(Site::Kind::kImpute, name, value.sizes());
    {
      const auto guard = probe_.checking_site();
      see(site, distribution);
      see(value);
      const at::Tensor missing = value.isnan();
      site.imputed = missing.flatten().nonzero().flatten();
      site.variable = variable_at(name, site.shape, site.imputed);
      site.partly_missing =
          !any_in_event(missing, site.event_axes).equal(all_in_event(missing, site.event_axes));
      entries = parameter(site, distribution);
    }
    return site.filled(value, entries);
  }

  at::Tensor on_constant(const std::string& name, const at::Tensor& value) override {
    const auto guard = probe_.checking_site();
    Site& site = declare(Site::Kind::kConstant, name, value.sizes());
    const std::optional<Data>& constants = experiment_.constants;
    if (constants && !constants->contains(name)) {
      fail(site, "the fit has no such constant. Give the model that was fitted.");
    }
    site.value = constants ? (*constants)[name] : value.detach().clone();
    probe_.columns_of(site.value).clear();
    see(site.value);
    return site.value.clone();
  }

  void on_deterministic(const std::string& name, const at::Tensor& value,
                        const Shape& shape) override {
    const auto guard = probe_.checking_site();
    Site& site = declare(Site::Kind::kDeterministic, name, value.sizes());
    site.variable = variable_of(name, shape);
    site.variable.kind = Variable::Kind::kDeterministic;
    see(value);
  }

  void on_factor(const std::string& name, const at::Tensor& log_weight) override {
    declare(Site::Kind::kFactor, name, log_weight.sizes());
  }

  const Experiment& experiment_;
  Survey& survey_;
  Probe probe_;
  Lineage lineage_;
  TrialPoints& points_;
  int trial_;
  std::map<std::string, at::Tensor> fitted_;
  Names names_;
};

}  // namespace

Names Survey::outcomes() const {
  Names all;
  for (const Sighting& sighting : sightings) {
    all.insert(sighting.outcome.begin(), sighting.outcome.end());
    all.insert(sighting.censoring.begin(), sighting.censoring.end());
  }
  return all;
}

Survey survey(const Experiment& experiment) {
  // A statistic of one row may warn, only to be replaced by the fit's.
  const Silence silence;
  Survey result;
  at_trial_points(experiment.model, experiment.data, result.trace,
                  [&](TrialPoints& points, int trial, bool& branches) {
                    result.sightings.clear();
                    Surveyor(experiment, result, points, trial).run(branches);
                  });
  return result;
}

at::Tensor leading_part(at::Tensor grown, const at::Tensor& original) {
  if (grown.dim() != original.dim()) return {};
  for (int64_t axis = 0; axis < original.dim(); ++axis) {
    if (grown.size(axis) < original.size(axis)) return {};
    grown = grown.narrow(axis, 0, original.size(axis));
  }
  return grown;
}

std::optional<Survey> try_survey(const Experiment& experiment) try {
  return survey(experiment);
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

std::vector<const Site*> sites_changed(const Survey& base, const Experiment& altered) {
  const std::optional<Survey> other = try_survey(altered);
  std::vector<const Site*> changed;
  for (size_t i = 0; i < base.sightings.size(); ++i) {
    const Site& site = base.trace.sites[i];
    if (!other || other->sightings.size() != base.sightings.size() ||
        other->trace.sites[i].variable.shape != site.variable.shape ||
        !std::ranges::equal(base.sightings[i].inputs, other->sightings[i].inputs, same_values)) {
      changed.push_back(&site);
    }
  }
  return changed;
}

Distribution as_proper(const Site& site, const Distribution& distribution) {
  const std::string& family = distribution.family().name;
  // With bounds that depend on parameters, a flat density would also weight those.
  if (distribution.can_draw() || !site.fixed_support) return distribution;
  const Support support = distribution.support();
  if (family == "Flat" && support.lower && support.upper) {
    return Uniform(*support.lower, *support.upper);
  }
  if (family == "Ordered") return Ordered(as_proper(site, distribution.arguments().inner[0]));
  if (family == "FlatSimplex") return Dirichlet(at::ones({site.shape.back()}, at::kDouble));
  if (family == "FlatCorrelation") return LKJ(site.shape.back(), 1);
  return distribution;
}

}  // namespace bayesgpu::workflow
