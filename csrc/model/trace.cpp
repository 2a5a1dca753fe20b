#include "csrc/model/trace.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include "csrc/model/probe.h"
#include "csrc/model/transform.h"
#include "csrc/scope/log_density.h"
#include "csrc/scope/model_scope.h"

namespace bayesgpu {
namespace {

template <class... Parts>
[[noreturn]] void fail(const Site& site, const Parts&... parts) {
  throw std::invalid_argument(c10::str(site.call(), ": ", parts...));
}

const char* describe(Domain domain) {
  constexpr std::array kTexts{"a number", "positive and finite", "0 or more and finite",
                              "from 0 to 1", "a whole number, 0 or more"};
  return kTexts.at(static_cast<size_t>(domain));
}

// The checks below ignore the entries that a site leaves out.
std::optional<int64_t> first_present(const Site& site, const at::Tensor& mask) {
  if (!mask.defined()) return std::nullopt;
  const at::Tensor flat = mask.expand(site.shape).flatten();
  if (!site.present.defined()) return first_set(flat);
  const auto found = first_set(flat.index_select(0, site.present));
  return found ? std::optional(site.present[*found].item<int64_t>()) : std::nullopt;
}

void check_bounds(const Site& site, const Distribution& distribution, const Support& support) {
  if (support.integer) return;
  const auto require = [&](const at::Tensor& holds, const char* rule) {
    if (const auto entry = first_present(site, holds.logical_not())) {
      fail(site, "got ", describe_distribution(distribution, site.shape, *entry),
           describe_place(distribution.shape().empty() ? at::IntArrayRef() : site.shape, *entry),
           ", but ", rule);
    }
  };
  for (const auto& bound : {support.lower, support.upper}) {
    if (bound)
      require(bound->tensor().isfinite(), "bounds must be finite. Use Flat for open ends.");
  }
  if (support.lower && support.upper) {
    require(support.lower->tensor() < support.upper->tensor(), "lower must be less than upper.");
  }
}

void check_observations(const Site& site, const Distribution& distribution,
                        const at::Tensor& value) {
  auto entry = first_present(site, value.isinf());
  if (!entry && site.fixed_support)
    entry = first_present(site, site.fixed_support->excludes(value));
  if (!entry) return;
  const auto [lower, upper, integer, structure, total] = distribution.support();
  std::string range = integer ? "whole numbers" : "finite numbers";
  if (lower) range += " from " + describe_entry(lower->tensor(), site.shape, *entry);
  if (upper) range += " up to " + describe_entry(upper->tensor(), site.shape, *entry);
  fail(site, "the value ", describe_entry(value, site.shape, *entry),
       describe_place(site.shape, *entry), " is impossible under ", distribution.family().name,
       ", which gives only ", range, ". Correct the data or choose another distribution.");
}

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

  void check_distribution(Site& site, const Distribution& distribution) {
    if (!at::is_expandable_to(distribution.shape(), site.shape)) {
      fail(site, site.kind == Site::Kind::kSample ? "the parameter has" : "the observations have",
           " shape ", at::IntArrayRef(site.shape), " but the arguments of ",
           distribution.family().name, " have shape ", distribution.shape(),
           ". Give the arguments one entry for each value; squeeze() drops an axis of length 1.");
    }
    for (size_t i = 0; i < distribution.arguments().size(); ++i) {
      const at::Tensor& argument = distribution.arguments()[i].tensor();
      site.argument_varies.push_back(probe_.varies(argument) || branches());
      if (!probe_.varies(argument)) check_argument(site, distribution.family(), i, argument);
    }
    const Support support = distribution.support();
    const auto varies = [&](const auto& bound) { return bound && probe_.varies(bound->tensor()); };
    if (varies(support.lower) || varies(support.upper)) return;
    check_bounds(site, distribution, support);
    site.fixed_support = support;
  }

  void check_argument(const Site& site, const Family& family, size_t i, const at::Tensor& value) {
    const auto& [name, domain, guarded, axes] = family.arguments[i];
    // A real argument may be infinite: a log rate, or the bound that Flat lacks.
    const at::Tensor invalid = domain == Domain::kReal
                                   ? value.isnan()
                                   : excludes(domain, value).logical_or(~value.isfinite());
    const auto entry = first_present(site, invalid);
    if (!entry) return;
    fail(site, "the ", name, " of ", family.name, " is ", describe_entry(value, site.shape, *entry),
         value.dim() == 0 ? "" : describe_place(site.shape, *entry), ", but must be ",
         describe(domain), ". ", probe_.missing_source(value).value_or("Correct it."));
  }

  at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                       at::IntArrayRef sizes, const Shape& shape) override {
    Site& site = declare(Site::Kind::kSample, name, sizes);
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
      fail(site, "the shape ", sizes, " has a negative size. Give the length of each axis.");
    }
    if (distribution.support().integer) {
      fail(site, distribution.family().name,
           " is discrete, and a gradient sampler moves only continuous parameters. For data use "
           "observe(); otherwise sum the unknown out with logsumexp and add that with factor().");
    }
    check_distribution(site, distribution);
    if (branches()) site.fixed_support.reset();
    for (const Shape::Axis& axis : shape.axes) {
      const auto* column = std::get_if<std::string>(&axis);
      site.labels.push_back(column ? trace_.data.labels(*column) : std::vector<std::string>());
    }
    site.offset = trace_.dim;
    trace_.dim += site.size();

    const at::Tensor position = points_.draw(trial_, sizes);
    probe_.mark_parameter(position);
    at::Tensor value = constrain(distribution.support(), position);
    probe_.mark_parameter(value);
    return value;
  }

  void on_observe(const std::string& name, const Distribution& distribution,
                  const at::Tensor& value) override {
    Site& site = declare(Site::Kind::kObserve, name, value.sizes());
    site.value_varies = probe_.varies(value);
    if (!site.value_varies) leave_out_missing(site, value);
    probe_.set_checking_site(true);
    check_distribution(site, distribution);
    if (!site.value_varies) check_observations(site, distribution, value);
    probe_.set_checking_site(false);
    if (branches()) site.fixed_support.reset();
  }

  void leave_out_missing(Site& site, const at::Tensor& value) {
    const at::Tensor missing = value.isnan().flatten();
    const auto count = missing.sum().item<int64_t>();
    if (count == 0) return;
    if (count == value.numel()) {
      fail(site,
           "every value is NaN, so nothing is observed. One NaN spreads through a mean() or "
           "std(): use nanmean(), or drop its row.");
    }
    site.present = missing.logical_not().nonzero().flatten();
    trace_.notices.push_back(c10::str(site.call(), ": left out ", count, " missing (NaN) value",
                                      count == 1 ? "" : "s", " of ", value.numel(), "."));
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
    declare(Site::Kind::kDeterministic, name, value.sizes());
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

// The scope moves to the device only what it needs there.
Data on_host(Data data) {
  for (const std::string& name : data.names()) {
    if (!data[name].is_cpu()) data.set(name, data[name].cpu(), data.labels(name));
  }
  return data;
}

std::string describe_failure(const Trace& trace, const std::exception& error) {
  std::string what = message_of(error);
  if (trace.sites.empty()) return what;
  const std::string last = trace.sites.back().call();
  return what.starts_with(last) ? what : "After " + last + ": " + what;
}

}  // namespace

at::Tensor TrialPoints::draw(int trial, at::IntArrayRef shape) {
  const double radius = 2 * std::pow(0.5, std::max(0, trial - kCount / 2) / 2.0);
  at::Tensor point = at::empty(shape, at::kDouble);
  std::generate_n(point.data_ptr<double>(), point.numel(),
                  [&] { return std::uniform_real_distribution(-radius, radius)(generator_); });
  return point;
}

Trace trace(Model model, const Data& data) {
  if (!model) throw std::invalid_argument("The model is an empty function.");
  const c10::InferenceMode ordinary_tensors(false);
  const Trace blank{std::move(model), on_host(data)};
  TrialPoints points;
  std::string failure;
  for (int trial = 0; trial < TrialPoints::kCount; ++trial) {
    Trace result = blank;
    Tracer tracer(result, points, trial);
    try {
      tracer.run();
    } catch (const std::exception& error) {
      const bool mistake = dynamic_cast<const c10::Error*>(&error) != nullptr ||
                           dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
      if (!mistake && !is_rejection(error)) throw;
      failure = describe_failure(result, error);
      // In a model that branches, what looks like a bad constant may come from this one point.
      if (is_rejection(error) || tracer.branches()) continue;
      break;
    }
    if (result.dim == 0) {
      throw std::invalid_argument("The model has no parameters. Declare one with sample().");
    }
    return result;
  }
  throw std::invalid_argument(failure);
}

}  // namespace bayesgpu
