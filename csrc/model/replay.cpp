#include "csrc/model/replay.h"

#include <ATen/ops/where.h>

#include <limits>
#include <stdexcept>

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

  at::Tensor on_impute(const std::string& name, const Distribution& /*distribution*/,
                       const at::Tensor& /*value*/) override {
    throw std::logic_error("impute(\"" + name + "\") is not available yet.");
  }

  at::Tensor on_constant(const std::string& /*name*/, const at::Tensor& value) override {
    return value;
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
at::Tensor reject(const at::Tensor& terms, const at::Tensor& mask) {
  if (!mask.defined()) return terms;
  return terms + at::where(mask, -std::numeric_limits<double>::infinity(), 0.0);
}

// Distribution::log_prob without the tests that tracing has settled.
at::Tensor log_prob(const Site& site, const Distribution& distribution, const Variate& variate) {
  const Family& family = distribution.family();
  at::Tensor terms = family.log_prob(variate, distribution.arguments());
  for (size_t i = 0; i < family.arguments.size(); ++i) {
    const bool checked = i < site.argument_varies.size() && !site.argument_varies[i];
    if (checked || family.arguments[i].guarded_by_formula) continue;
    terms =
        reject(terms, excludes(family.arguments[i].domain, distribution.arguments()[i].tensor()));
  }
  return terms;
}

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
                   const std::function<void(const SiteTerms&)>& visit) {
  const auto sample = [&](const Site& site, const Distribution& distribution) {
    const auto [variate, log_jacobian] =
        transform(distribution.support(), site.entries_in(position));
    at::Tensor terms = log_prob(site, distribution, variate);
    if (log_jacobian.defined()) terms = terms + log_jacobian;
    if (!terms.sizes().equals(site.shape)) terms = terms.expand(site.shape);
    visit({site, terms, &distribution, variate.value});
    return variate.value;
  };
  const auto observe_all = [&](const Site& site, const Distribution& distribution,
                               const at::Tensor& value) {
    at::Tensor terms = log_prob(site, distribution, {value});
    if (site.value_varies || !site.fixed_support) {
      terms = reject(terms, distribution.support().excludes(value));
    }
    if (terms.sizes() != value.sizes()) terms = terms.expand(value.sizes());
    visit({site, terms, &distribution, value});
  };
  const auto observe = [&](const Site& site, const Distribution& distribution,
                           const at::Tensor& value) {
    if (site.present.defined()) {
      observe_all(site, distribution.take(site.shape, site.present),
                  value.flatten().index_select(0, site.present));
    } else {
      observe_all(site, distribution, value);
    }
  };
  replay(trace,
         {.sample = sample,
          .observe = observe,
          .factor = [&](const Site& site, const at::Tensor& terms) { visit({site, terms}); }});
}

}  // namespace bayesgpu
