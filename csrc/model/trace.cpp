#include "csrc/model/trace.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/model/checks.h"
#include "csrc/model/describe.h"
#include "csrc/model/probe.h"
#include "csrc/model/transform.h"
#include "csrc/scope/log_density.h"
#include "csrc/scope/model_scope.h"

namespace bayesgpu {
namespace {

// On the host, where later runs of the model have their constants.
at::Tensor indices_of(const at::Tensor& mask) { return mask.flatten().nonzero().flatten().cpu(); }

class Tracer : public Context {
 public:
  Tracer(Trace& trace, TrialPoints& points, int trial)
      : Context(trace.data), trace_(trace), probe_(trace.data), points_(points), trial_(trial) {}

  void run() {
    {
      const ModelScope scope({.observer = &probe_});
      trace_.model(*this, trace_.data);
    }
    trace_.writes_in_place = probe_.overwrites() || probe_.branches();
    trace_.working_entries = probe_.varying_entries();
    trace_.missing_predictor = probe_.missing_predictor();
  }

  bool branches() const { return probe_.branches(); }

 private:
  Site& declare(Site::Kind kind, const std::string& name, at::IntArrayRef shape) {
    Site& site = trace_.sites.emplace_back(Site{kind, name, shape.vec()});
    if (name.empty() || name == "lp") {
      fail(site, "a site needs a name, and \"lp\" is the log density's. Choose another.");
    }
    if (!names_.insert(name).second) {
      fail(site, "an earlier site has this name. Give each its own, or make them one array.");
    }
    return site;
  }

  at::Tensor add_parameter(Site& site, const Distribution& distribution) {
    const Support support = site.parameter_support(distribution.support());
    site.position = {trace_.dim, position_shape(support.structure, site.variable.shape)};
    site.values = {trace_.value_count, site.variable.shape};
    trace_.dim += site.position.size();
    trace_.value_count += site.values.size();

    const at::Tensor position = points_.draw(trial_, site.position.shape);
    probe_.mark_parameter(position);
    at::Tensor value = constrain(support, position);
    probe_.mark_parameter(value);
    return value;
  }

  void notify(const Site& site, const char* action, int64_t count, int64_t total) {
    trace_.notices.push_back(c10::str(site.call(), ": ", action, " ", count, " missing (NaN) value",
                                      count == 1 ? "" : "s", " of ", total, "."));
  }

  at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                       at::IntArrayRef sizes, const Shape& shape) override {
    Site& site = declare(Site::Kind::kSample, name, sizes);
    if (distribution.support().integer) {
      fail(site, distribution.family().name,
           " is discrete, and a gradient sampler moves only continuous parameters. For data use "
           "observe(); otherwise sum the unknown out with Mixture or HiddenMarkov, or with "
           "logsumexp and factor().");
    }
    check_smooth(site, distribution);
    check_shape(site, distribution);
    check_arguments(site, distribution, probe_);
    site.variable = variable_of(name, shape);
    return add_parameter(site, distribution);
  }

  void on_observe(const std::string& name, const Distribution& distribution,
                  const at::Tensor& value) override {
    Site& site = declare(Site::Kind::kObserve, name, value.sizes());
    const auto checking = probe_.checking_site();
    check_shape(site, distribution);
    site.value_varies = probe_.varies(value);
    if (!site.value_varies) leave_out_missing(site, distribution, value);
    check_arguments(site, distribution, probe_);
    if (site.value_varies) return;
    check_observations(site, distribution, value);
    site.value = value.detach().clone();
  }

  at::Tensor missing_entries(const Site& site, const at::Tensor& value) {
    at::Tensor missing = value.isnan();
    if (const std::string cause = probe_.invalid_source(value);
        !cause.empty() && first_set(missing)) {
      fail(site, cause,
           ", where no value is missing. Correct the data or the formula, or mark such rows as "
           "missing with where(valid, value, nan).");
    }
    return missing;
  }

  void leave_out_missing(Site& site, const Distribution& distribution, const at::Tensor& value) {
    const at::Tensor missing = missing_entries(site, value);
    const auto count = missing.sum().item<int64_t>();
    if (count == 0) return;
    if (count == value.numel()) {
      fail(site,
           "every value is NaN, so nothing is observed. One NaN spreads through a mean() or "
           "std(): use nanmean(), or drop its row.");
    }
    check_missing(site, distribution, missing);
    const at::Tensor absent = all_in_event(missing, site.event_axes);
    if (first_set(absent)) site.present = indices_of(~absent);
    notify(site, "left out", count, value.numel());
  }

  at::Tensor on_impute(const std::string& name, const Distribution& distribution,
                       const at::Tensor& value) override {
    Site& site = declare(Site::Kind::kImpute, name, value.sizes());
    const auto checking = probe_.checking_site();
    if (probe_.varies(value)) {
      fail(site, "the value depends on a parameter. Impute the data, and compute from the result.");
    }
    check_shape(site, distribution);
    check_arguments(site, distribution, probe_);
    check_observations(site, distribution, value);
    const at::Tensor missing = missing_entries(site, value);
    site.imputed = indices_of(missing);
    site.variable = variable_at(name, site.shape, site.imputed);
    if (const int64_t count = site.imputed.numel(); count > 0) {
      check_imputable(site, distribution);
      notify(site, "made parameters of", count, value.numel());
      // A number is either a parameter or observed, but a vector may be some of each.
      if (site.event_axes == 0) site.present = indices_of(~missing);
    }
    return site.filled(value, add_parameter(site, distribution));
  }

  static void check_smooth(const Site& site, const Distribution& distribution) {
    if (!distribution.support().mixed) return;
    fail(site, distribution.family().name,
         " gives some single values a probability, which a gradient sampler cannot move to. Use it "
         "in observe(), and Truncated to bound a parameter.");
  }

  static void check_imputable(const Site& site, const Distribution& distribution) {
    check_smooth(site, distribution);
    const Support support = distribution.support();
    if (support.integer) {
      fail(site, distribution.family().name,
           " is discrete, and a gradient sampler moves only continuous parameters. Sum the missing "
           "values out with Mixture, or drop their rows.");
    }
    if (support.structure != Structure::kNone) {
      fail(site, "the entries of ", distribution.family().name,
           " restrict each other, so they cannot be imputed one by one. Use sample() for the "
           "missing rows, and observe() for the others.");
    }
  }

  at::Tensor on_constant(const std::string& name, const at::Tensor& value) override {
    Site& site = declare(Site::Kind::kConstant, name, value.sizes());
    if (probe_.varies(value)) {
      fail(site,
           "the value depends on a parameter. Compute it from the data alone, or use "
           "deterministic().");
    }
    if (first_set(value.isnan())) {
      fail(site,
           "the value is NaN. One NaN in the data spreads through a mean() or std(): use "
           "nanmean(), or leave out the rows where isnan().");
    }
    site.value = value.detach().clone();
    return value;
  }

  void on_deterministic(const std::string& name, const at::Tensor& value,
                        const Shape& shape) override {
    Site& site = declare(Site::Kind::kDeterministic, name, value.sizes());
    site.variable = variable_of(name, shape);
    site.variable.kind = Variable::Kind::kDeterministic;
  }

  void on_factor(const std::string& name, const at::Tensor& log_weight) override {
    declare(Site::Kind::kFactor, name, log_weight.sizes());
  }

  Trace& trace_;
  Probe probe_;
  TrialPoints& points_;
  int trial_;
  std::unordered_set<std::string> names_;
};

std::string describe_failure(const Trace& trace, const std::exception& error) {
  std::string what = message_of(error);
  if (trace.sites.empty()) return what;
  const std::string last = trace.sites.back().call();
  return what.starts_with(last) ? what : "After " + last + ": " + what;
}

}  // namespace

Data on_host(Data data) {
  for (const std::string& name : data.names()) {
    if (!data[name].is_cpu()) data.set(name, data[name].cpu(), data.labels(name));
  }
  return data;
}

at::Tensor TrialPoints::draw(int trial, at::IntArrayRef shape) {
  const double radius = 2 * std::pow(0.5, std::max(0, trial - kCount / 2) / 2.0);
  at::Tensor point = at::empty(shape, at::kDouble);
  std::generate_n(point.data_ptr<double>(), point.numel(),
                  [&] { return std::uniform_real_distribution(-radius, radius)(generator_); });
  return point;
}

void at_trial_points(Model model, const Data& data, Trace& result, Attempt attempt) {
  if (!model) throw std::invalid_argument("The model is an empty function.");
  const c10::InferenceMode ordinary_tensors(false);
  const Trace blank{std::move(model), on_host(data)};
  TrialPoints points;
  std::string failure;
  for (int trial = 0; trial < TrialPoints::kCount; ++trial) {
    result = blank;
    bool branches = false;
    try {
      attempt(points, trial, branches);
      return;
    } catch (const std::exception& error) {
      const bool mistake = dynamic_cast<const c10::Error*>(&error) != nullptr ||
                           dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
      if (!mistake && !is_rejection(error)) throw;
      failure = describe_failure(result, error);
      // In a model that branches, what looks like a bad constant may come from this one point.
      if (!is_rejection(error) && !branches) break;
    }
  }
  throw std::invalid_argument(failure);
}

Trace trace(Model model, const Data& data) {
  Trace result;
  at_trial_points(std::move(model), data, result,
                  [&](TrialPoints& points, int trial, bool& branches) {
                    Tracer tracer(result, points, trial);
                    const auto report = c10::make_scope_exit([&] { branches = tracer.branches(); });
                    tracer.run();
                  });
  if (result.dim == 0) {
    throw std::invalid_argument("The model has no parameters. Declare one with sample().");
  }
  return result;
}

}  // namespace bayesgpu
