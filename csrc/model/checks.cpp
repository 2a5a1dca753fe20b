#include "csrc/model/checks.h"

#include <ATen/TensorOperators.h>
#include <c10/util/accumulate.h>

#include <algorithm>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/support.h"
#include "csrc/model/describe.h"

namespace bayesgpu {
namespace {

// Products of two such probabilities, and their reciprocals, are still far from underflow.
constexpr double kSmallestPositive = 1e-100;

// The first event, of those that the site keeps, in which the mask has an entry set.
std::optional<int64_t> first_present(const Site& site, const at::Tensor& mask, int64_t event_axes) {
  if (!mask.defined()) return std::nullopt;
  const at::Tensor flat = any_in_event(mask, event_axes).expand(site.batch()).flatten();
  if (!site.present.defined()) return first_set(flat);
  const auto found = first_set(flat.index_select(0, site.present));
  return found ? std::optional(site.present[*found].item<int64_t>()) : std::nullopt;
}

// The first entry, vector or matrix (of `axes` axes) that the mask marks in an event.
struct Culprit {
  Culprit(const Site& site, const at::Tensor& tensor, const at::Tensor& mask, int64_t event_axes,
          int64_t event, int64_t axes) {
    const at::Tensor whole = event_at(tensor, event_axes, site.batch(), event);
    const at::IntArrayRef parts = batch_of(whole.sizes(), axes);
    const at::Tensor marked = any_in_event(event_at(mask, event_axes, site.batch(), event), axes);
    index = first_set(marked.expand(parts)).value_or(0);
    value = describe_values(event_at(whole, axes, parts, index));
    const at::IntArrayRef batch = tensor.dim() > event_axes ? site.batch() : at::IntArrayRef();
    if (!batch.empty()) index += event * c10::multiply_integers(parts);
    place = describe_place(joined(batch, parts), index);
  }

  int64_t index;
  std::string value;
  std::string place;
};

void check_argument(const Site& site, const Distribution::Input& input, Probe& probe) {
  const at::Tensor& value = input.operand.tensor();
  const Domain domain = input.argument.domain;
  const Structure structure = structure_of(domain);
  // An inequality may hold for other parameters, but a sum of 1 never does by chance.
  const at::Tensor invalid =
      probe.varies(value) ? breaks_equations(structure, value) : is_invalid(domain, value);
  const auto event = first_present(site, invalid, input.event_axes);
  if (!event) return;
  const Culprit culprit(site, value, invalid, input.event_axes, *event, axes_of(structure));
  fail(site, "the ", input.argument.name, " of ", input.family.name, " is ", culprit.value,
       culprit.place, ", but must be ", describe(domain), ". ",
       probe.missing_source(value).value_or("Correct it."));
}

void require(const Site& site, const Distribution& distribution, const at::Tensor& holds,
             const char* rule) {
  const auto event = first_present(site, holds.logical_not(), site.event_axes);
  if (!event) return;
  const bool per_row = !distribution.batch_shape().empty();
  fail(site, "got ", describe_distribution(distribution, site.batch(), *event),
       per_row ? describe_place(site.batch(), *event) : "", ", but ", rule);
}

void check_bounds(const Site& site, const Distribution& distribution, const Support& support) {
  if (support.integer) return;
  // Data may be cut off in some rows and not in others.
  const bool may_be_open =
      site.kind == Site::Kind::kObserve && !distribution.arguments().inner.empty();
  for (const auto& bound : {support.lower, support.upper}) {
    if (!bound || may_be_open) continue;
    require(site, distribution, bound->tensor().isfinite(),
            "bounds must be finite. Use Flat for open ends.");
  }
  if (support.lower && support.upper) {
    require(site, distribution, support.lower->tensor() < support.upper->tensor(),
            "lower must be less than upper.");
  }
}

void check_ordered_bounds(const Site& site, const Distribution& distribution,
                          const Support& support) {
  if (support.structure != Structure::kOrdered || site.kind != Site::Kind::kSample) return;
  for (const auto& bound : {support.lower, support.upper}) {
    if (!bound || bound->tensor().dim() == 0) continue;
    const at::Tensor& values = bound->tensor();
    require(site, distribution, (values - values.slice(-1, 0, 1)).abs().gt(0).logical_not(),
            "the entries of an ordered parameter must share their bounds. For others, sample each "
            "entry by itself, with the one before it as its lower bound.");
  }
}

}  // namespace

void check_shape(Site& site, const Distribution& distribution) {
  const at::IntArrayRef shape = site.shape;
  const std::string& family = distribution.family().name;
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail(site, "the shape ", shape, " has a negative size. Give the length of each axis.");
  }
  site.event_axes = distribution.event_axes();
  if (!distribution.fits(shape)) {
    fail(site, site.kind == Site::Kind::kSample ? "the parameter has" : "the observations have",
         " shape ", shape, " but the arguments of ", family, " have shape ", distribution.shape(),
         site.event_axes == 0
             ? ". Give the arguments one entry for each value; squeeze() drops an axis of length 1."
             : ". Its vectors or matrices lie on the last axes, and rows on those before them.");
  }
  if (std::ranges::count(event_of(shape, site.event_axes), 0) > 0) {
    fail(site, "the shape is ", shape, ", but ", family, " needs at least one entry in an event.");
  }
  if (axes_of(distribution.support().structure) == 2 && shape.back() != shape[shape.size() - 2]) {
    fail(site, "the shape is ", shape, ", but ", family, " needs square matrices.");
  }
}

void check_arguments(Site& site, const Distribution& distribution, Probe& probe) {
  // What a check reads on the host gives the model nothing to branch on.
  const auto checking = probe.checking_site();
  for (const Distribution::Input& input : distribution.inputs()) {
    const at::Tensor& value = input.operand.tensor();
    check_argument(site, input, probe);
    site.inputs.push_back({.varies = probe.varies(value) || probe.branches(),
                           .positive = input.argument.domain == Domain::kSimplex &&
                                       !probe.branches() &&
                                       (value > kSmallestPositive).all().item<bool>()});
  }
  const Support support = distribution.support();
  check_ordered_bounds(site, distribution, support);
  const auto varies = [&](const auto& bound) { return bound && probe.varies(bound->tensor()); };
  if (varies(support.lower) || varies(support.upper) || varies(support.total)) return;
  check_bounds(site, distribution, support);
  if (!probe.branches()) site.fixed_support = support;
}

void check_missing(Site& site, const Distribution& distribution, const at::Tensor& missing) {
  const int64_t axes = distribution.event_axes();
  const at::Tensor partial = any_in_event(missing, axes).logical_and(~all_in_event(missing, axes));
  const auto event = first_set(partial);
  if (!event) return;
  site.partly_missing = true;
  if (!distribution.family().marginalises) {
    fail(site, "the value", describe_place(partial.sizes(), *event), " is partly missing (NaN), ",
         "but ", distribution.family().name,
         " cannot leave out a part of one. Fill it in, or make all of it NaN.");
  }
  for (const Distribution& inner : distribution.arguments().inner) {
    check_missing(site, inner, missing);
  }
}

void check_observations(const Site& site, const Distribution& distribution,
                        const at::Tensor& value) {
  const Support support = distribution.support();
  const int64_t axes = axes_of(support.structure) + (support.total ? 1 : 0);
  at::Tensor impossible = value.isinf();
  if (site.fixed_support) add_to_mask(impossible, support.excludes(value));
  impossible = impossible.logical_and(~per_event(any_in_event(value.isnan(), axes), axes));
  const auto event = first_present(site, impossible, site.event_axes);
  if (!event) return;

  const Culprit culprit(site, value, impossible, site.event_axes, *event, axes);
  const auto describe_bound = [&](const Operand& bound) {
    const at::Tensor part =
        event_at(bound.tensor(), axes, batch_of(site.shape, axes), culprit.index);
    return describe_values(part.squeeze());
  };
  std::string range = support.integer ? "whole numbers" : "finite numbers";
  if (support.lower) range += " from " + describe_bound(*support.lower);
  if (support.upper) range += " up to " + describe_bound(*support.upper);
  if (support.total) range += " that sum to " + describe_bound(*support.total);
  if (support.structure == Structure::kOrdered) {
    range += c10::str(" ", describe(support.structure));
  } else if (support.structure != Structure::kNone) {
    range = c10::str(axes == 2 ? "matrices that are " : "", describe(support.structure));
  }
  const bool has_categories =
      support.integer && support.upper &&
      std::ranges::any_of(distribution.inputs(), [](const Distribution::Input& input) {
        return input.argument.event_axes > 0;
      });
  fail(site, "the value ", culprit.value, culprit.place, " is impossible under ",
       distribution.family().name, ", which gives only ", range, ". ",
       has_categories ? "Categories are 0-based: subtract 1 from 1-based data."
                      : "Correct the data or choose another distribution.");
}

}  // namespace bayesgpu
