#include "csrc/model/replay.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>

#include <limits>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/known.h"
#include "csrc/distributions/support.h"
#include "csrc/model/transform.h"

namespace bayesgpu {
namespace {

// Not a std::exception, so that it passes the handlers of a model.
struct ReachedLastSite {};

class Replayer : public Context {
 public:
  Replayer(const Trace& trace, const SiteHandlers& handlers)
      : Context(trace.data), sites_(trace.sites), handlers_(handlers) {}

  void check_finished() const {
    if (next_ != sites_.size()) report_change("its end");
  }

 private:
  static std::string describe(const Site& site) {
    return c10::str(site.call(), " of shape ", at::IntArrayRef(site.shape));
  }

  [[noreturn]] void report_change(const std::string& found) const {
    throw std::invalid_argument(c10::str(
        "The model's sites changed between runs: it reached ", found, " in place of ",
        next_ < sites_.size() ? describe(sites_[next_]) : "its end",
        ". Declare the same sites, in the same order and shapes, whatever the parameters are."));
  }

  const Site& expect(Site::Kind kind, const std::string& name, at::IntArrayRef shape) {
    if (next_ == sites_.size() || sites_[next_].kind != kind || sites_[next_].name != name ||
        !shape.equals(sites_[next_].shape)) {
      report_change(describe({kind, name, shape.vec()}));
    }
    return sites_[next_++];
  }

  void finish(const Site& site) const {
    if (&site == handlers_.last) throw ReachedLastSite();
  }

  at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                       at::IntArrayRef sizes, const Shape& /*shape*/) override {
    const Site& site = expect(Site::Kind::kSample, name, sizes);
    at::Tensor value = handlers_.sample(site, distribution);
    finish(site);
    return value;
  }

  void on_observe(const std::string& name, const Distribution& distribution,
                  const at::Tensor& value) override {
    const Site& site = expect(Site::Kind::kObserve, name, value.sizes());
    if (handlers_.observe) handlers_.observe(site, distribution, value);
    finish(site);
  }

  at::Tensor on_impute(const std::string& name, const Distribution& distribution,
                       const at::Tensor& value) override {
    const Site& site = expect(Site::Kind::kImpute, name, value.sizes());
    at::Tensor filled = site.filled(value, handlers_.sample(site, distribution));
    if (handlers_.observe) {
      handlers_.observe(site, distribution, site.present.defined() ? value : filled);
    }
    finish(site);
    return filled;
  }

  at::Tensor on_constant(const std::string& name, const at::Tensor& value) override {
    const Site& site = expect(Site::Kind::kConstant, name, value.sizes());
    finish(site);
    return handlers_.keeps_constants ? site.value.clone() : value;
  }

  void on_deterministic(const std::string& name, const at::Tensor& value,
                        const Shape& /*shape*/) override {
    const Site& site = expect(Site::Kind::kDeterministic, name, value.sizes());
    if (handlers_.deterministic) handlers_.deterministic(site, value);
    finish(site);
  }

  void on_factor(const std::string& name, const at::Tensor& log_weight) override {
    const Site& site = expect(Site::Kind::kFactor, name, log_weight.sizes());
    if (handlers_.factor) handlers_.factor(site, log_weight);
    finish(site);
  }

  const std::vector<Site>& sites_;
  const SiteHandlers& handlers_;
  size_t next_ = 0;
};

// By addition, which leaves the backward pass as it was.
at::Tensor reject(const at::Tensor& terms, const at::Tensor& mask, int64_t event_axes) {
  if (!mask.defined()) return terms;
  return terms +
         at::where(any_in_event(mask, event_axes), -std::numeric_limits<double>::infinity(), 0.0);
}

// Computes each site's terms, without the tests that tracing has settled.
class Scorer {
 public:
  Scorer(const at::Tensor& position, const std::function<void(const SiteTerms&)>& visit,
         bool jacobian = true)
      : position_(position), visit_(visit), jacobian_(jacobian) {}

  at::Tensor sample(const Site& site, const Distribution& distribution) {
    const Support support = site.parameter_support(distribution.support());
    auto [variate, log_jacobian] = transform(support, site.position.in(position_));
    if (!jacobian_) log_jacobian.reset();
    if (site.kind == Site::Kind::kSample) {
      if (support.structure != Structure::kNone) {
        known_.add({support.structure, support.structure == Structure::kSimplex, variate});
      }
      add_prior(site, distribution, variate, log_jacobian, axes_of(support.structure), {});
    } else if (site.present.defined()) {
      add_prior(site, distribution.take(site.shape, site.imputed), variate, log_jacobian, 0,
                site.imputed);
    } else if (log_jacobian.defined() && site.imputed.numel() > 0) {
      visit_({site, log_jacobian.sum()});
    }
    return variate.value;
  }

  void observe(const Site& site, const Distribution& distribution, const at::Tensor& value) {
    if (!site.present.defined()) {
      add_likelihood(site, distribution, value);
    } else if (site.present.numel() > 0) {
      add_likelihood(site, distribution.take(site.batch(), site.present),
                     value.flatten(0, -1 - site.event_axes).index_select(0, site.present));
    }
  }

 private:
  void add_prior(const Site& site, const Distribution& distribution, const Variate& variate,
                 at::Tensor log_jacobian, int64_t structure_axes, const at::Tensor& events) {
    at::Tensor terms = log_prob(site, distribution, variate);
    if (log_jacobian.defined()) {
      for (int64_t axis = structure_axes; axis < site.event_axes; ++axis) {
        log_jacobian = log_jacobian.sum(-1);
      }
      terms = terms + log_jacobian;
    }
    add({site, terms, &distribution, variate.value, events});
  }

  void add_likelihood(const Site& site, const Distribution& distribution, const at::Tensor& value) {
    const at::Tensor missing = site.partly_missing ? value.isnan() : at::Tensor();
    at::Tensor terms = log_prob(site, distribution, {.value = value, .missing = missing});
    if (site.value_varies || !site.fixed_support) {
      terms = reject(terms, distribution.support().excludes(value), site.event_axes);
    }
    add({site, terms, &distribution, value, site.present});
  }

  void add(SiteTerms part) const {
    const at::IntArrayRef batch = batch_of(part.value.sizes(), part.site.event_axes);
    if (part.terms.sizes() != batch) part.terms = part.terms.expand(batch);
    visit_(part);
  }

  at::Tensor log_prob(const Site& site, const Distribution& distribution, const Variate& variate) {
    const std::vector<Distribution::Input> inputs = distribution.inputs();
    // A model that branches may choose another distribution than the traced one.
    const auto traced = [&](size_t i) {
      return i < site.inputs.size() ? site.inputs[i] : Site::Input();
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (traced(i).positive)
        known_.add({.positive = true, .variate = {inputs[i].operand.tensor()}});
    }
    at::Tensor terms = distribution.unchecked_log_prob(variate);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const at::Tensor& argument = inputs[i].operand.tensor();
      const Domain domain = inputs[i].argument.domain;
      const Structure structure = KnownTensors::about(argument).structure;
      const bool constructed = structure != Structure::kNone && structure == structure_of(domain);
      if (!traced(i).varies || inputs[i].guarded || constructed) continue;
      terms = reject(terms, excludes(domain, argument), inputs[i].event_axes);
    }
    return terms;
  }

  const at::Tensor& position_;
  const std::function<void(const SiteTerms&)>& visit_;
  bool jacobian_;
  KnownTensors known_;
};

}  // namespace

void replay(const Trace& trace, const SiteHandlers& handlers) {
  Replayer replayer(trace, handlers);
  try {
    trace.model(replayer, trace.data);
  } catch (const ReachedLastSite&) {
    return;
  }
  replayer.check_finished();
}

void for_each_term(const Trace& trace, const at::Tensor& position,
                   const std::function<void(const SiteTerms&)>& visit, bool jacobian) {
  Scorer scorer(position, visit, jacobian);
  replay(trace,
         {.sample = std::bind_front(&Scorer::sample, &scorer),
          .observe = std::bind_front(&Scorer::observe, &scorer),
          .factor = [&](const Site& site, const at::Tensor& terms) { visit({site, terms}); }});
}

at::Tensor observed_terms(const Site& site, const Distribution& distribution,
                          const at::Tensor& value) {
  at::Tensor terms = value.new_empty({0});
  Scorer({}, [&](const SiteTerms& part) { terms = part.terms; }).observe(site, distribution, value);
  return terms;
}

}  // namespace bayesgpu
