#include <ATen/ExpandUtils.h>
#include <ATen/ScalarOps.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <bayesgpu/distribution.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constants.h"
#include "csrc/distributions/support.h"

namespace bayesgpu {
namespace {

Family::Arguments with_inner(Family::Arguments arguments, std::vector<Distribution> inner) {
  arguments.inner = std::move(inner);
  return arguments;
}

void require_events(const Distribution& distribution, at::IntArrayRef shape) {
  const int64_t axes = distribution.event_axes();
  const at::IntArrayRef batch = batch_of(shape, axes);
  if (std::ssize(shape) >= axes && at::are_expandable(batch, distribution.batch_shape()) &&
      distribution.fits(joined(distribution.batch_shape(), event_of(shape, axes)))) {
    return;
  }
  throw std::invalid_argument(c10::str(distribution.family().name, " has shape ",
                                       distribution.shape(), " but got a value of shape ", shape,
                                       ". Give the arguments one entry for each value."));
}

// Makes a formula's result NaN where an argument is outside its domain, and gives it a full batch.
at::Tensor finish(const Distribution& distribution, at::Tensor result, at::IntArrayRef batch,
                  bool trust_guards) {
  for (const Distribution::Input& input : distribution.inputs()) {
    if (input.guarded && trust_guards) continue;
    const at::Tensor invalid =
        any_in_event(excludes(input.argument.domain, input.operand.tensor()), input.event_axes);
    if (!invalid.defined()) continue;
    result = at::where(invalid, std::numeric_limits<double>::quiet_NaN(), result);
  }
  const at::DimVector full = at::infer_size_dimvector(distribution.batch_shape(), batch);
  return result.sizes().equals(full) ? result : result.expand(full);
}

at::Tensor log_tail(const Distribution& distribution, const at::Tensor& value, bool upper_tail) {
  const Family& family = distribution.family();
  if (!distribution.has_cdf()) {
    throw std::invalid_argument(family.name + " has no cumulative distribution function.");
  }
  require_events(distribution, value.sizes());
  const Support support = distribution.support();
  const at::Tensor x = support.integer ? value.floor() : value;
  const Operand lower = support.lower.value_or(-kInfinity);
  const bool has_mass = support.integer || support.mixed;
  const at::Tensor below = has_mass ? x < lower.tensor() : x <= lower.tensor();
  const at::Tensor above = x >= support.upper.value_or(kInfinity).tensor();
  const at::Tensor inside = at::where(below.logical_or(above), interior(support, x), x);
  at::Tensor result =
      (upper_tail ? family.log_sf : family.log_cdf)(inside, distribution.arguments());
  result = at::where(upper_tail ? below : above, 0.0, result);
  result = at::where(upper_tail ? above : below, -kInfinity, result);
  return finish(distribution, result, x.sizes(), /*trust_guards=*/false);
}

}  // namespace

Operand::Operand(double number) : tensor_(c10::scalar_to_tensor(number)), number_(number) {}

Operand::Operand(const at::Tensor& tensor) {
  if (!tensor.defined()) {
    throw std::invalid_argument(
        "A distribution or site was given an undefined tensor. Assign it a value first.");
  }
  tensor_ = tensor.scalar_type() == at::kDouble ? tensor : tensor.to(at::kDouble);
}

Distribution::Distribution(std::shared_ptr<const Family> family, Family::Arguments arguments)
    : family_(std::move(family)), arguments_(std::move(arguments)) {
  if (arguments_.size() != family_->arguments.size()) {
    throw std::invalid_argument(c10::str(family_->name, " takes ", family_->arguments.size(),
                                         " arguments but got ", arguments_.size(), "."));
  }
  if (family_->event_shape) {
    event_ = family_->event_shape(arguments_);
  } else if (!arguments_.inner.empty()) {
    event_ = arguments_.inner[0].event_;
  }
  const auto broadcast = [&](const std::string& name, at::IntArrayRef sizes, int64_t event_axes) {
    const at::IntArrayRef batch = batch_of(sizes, event_axes);
    if (!at::are_expandable(shape_, batch)) {
      throw std::invalid_argument(c10::str(
          family_->name, ": ", name, " has shape ", sizes,
          ", which does not broadcast with the shape ", shape(),
          " of the arguments before it. Give each one entry for every row, or a single number."));
    }
    shape_ = at::infer_size_dimvector(shape_, batch);
  };
  for (const Distribution& inner : arguments_.inner) {
    broadcast(inner.family().name, inner.batch_shape(), family_->inner_axes);
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Family::Argument& argument = family_->arguments[i];
    broadcast(argument.name, arguments_[i].tensor().sizes(), argument.event_axes);
  }
  for (const int64_t length : event_) shape_.push_back(length == Family::kAnyLength ? 1 : length);
}

Distribution::Distribution(std::shared_ptr<const Family> family, const Family::Arguments& arguments,
                           std::vector<Distribution> inner)
    : Distribution(std::move(family), with_inner(arguments, std::move(inner))) {}

std::vector<Distribution::Input> Distribution::inputs() const {
  std::vector<Input> all;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Family::Argument& argument = family_->arguments[i];
    all.push_back(
        {*family_, argument, arguments_[i], argument.event_axes, argument.guarded_by_formula});
  }
  for (const Distribution& inner : arguments_.inner) {
    // A combinator may use a CDF, which guards nothing.
    for (const Input& input : inner.inputs()) {
      all.push_back({input.family, input.argument, input.operand,
                     input.event_axes + family_->inner_axes,
                     input.guarded && !input.family.log_cdf});
    }
  }
  return all;
}

bool Distribution::fits(at::IntArrayRef shape) const {
  const auto matches = [](int64_t wanted, int64_t given) {
    return wanted == given || wanted == Family::kAnyLength;
  };
  return at::is_expandable_to(shape_, shape) &&
         std::ranges::equal(event_, event_of(shape, event_axes()), matches);
}

at::Tensor Distribution::log_prob(const Operand& value) const {
  const at::Tensor& x = value.tensor();
  require_events(*this, x.sizes());
  const Support range = support();
  const at::Tensor outside = any_in_event(range.excludes(x), event_axes());
  at::Tensor result;
  if (outside.defined()) {
    const at::Tensor events = per_event(outside, event_axes());
    result = unchecked_log_prob({at::where(events, interior(range, x), x)});
    result = at::where(outside, -kInfinity, result);
  } else {
    result = unchecked_log_prob({x});
  }
  return finish(*this, result, batch_of(x.sizes(), event_axes()), /*trust_guards=*/true);
}

bool Distribution::has_cdf() const {
  return family_->log_cdf && family_->log_sf &&
         std::ranges::all_of(arguments_.inner, &Distribution::has_cdf);
}

at::Tensor Distribution::log_cdf(const Operand& value) const {
  return log_tail(*this, value.tensor(), /*upper_tail=*/false);
}

at::Tensor Distribution::log_sf(const Operand& value) const {
  return log_tail(*this, value.tensor(), /*upper_tail=*/true);
}

bool Distribution::can_draw() const {
  return family_->draw && std::ranges::all_of(arguments_.inner, &Distribution::can_draw);
}

at::Tensor Distribution::draw(at::IntArrayRef shape, const at::Generator& generator) const {
  if (!can_draw()) {
    throw std::invalid_argument(family_->name +
                                " is improper or has no `draw`, so nothing can be drawn from it.");
  }
  if (!fits(shape)) {
    throw std::invalid_argument(c10::str(family_->name, " has shape ", this->shape(),
                                         ", which does not broadcast to draws of shape ", shape,
                                         ". Give the whole result's shape."));
  }
  for (const Input& input : inputs()) {
    const Domain domain = input.argument.domain;
    if (!is_invalid(domain, input.operand.tensor()).any().item<bool>()) continue;
    throw std::invalid_argument(c10::str("Nothing can be drawn from ", input.family.name,
                                         " unless its ", input.argument.name, " is ",
                                         describe(domain), ". Correct it."));
  }
  const Distribution moved = map([&](const at::Tensor& tensor, int64_t /*event_axes*/) {
    return tensor.detach().to(generator.device());
  });
  return Operand(family_->draw(moved.arguments_, shape, generator)).tensor();
}

Distribution Distribution::map(
    const std::function<at::Tensor(const at::Tensor&, int64_t)>& function) const {
  Family::Arguments mapped = arguments_;
  for (size_t i = 0; i < mapped.size(); ++i) {
    if (mapped[i].number()) continue;
    const int64_t axes = family_->arguments[i].event_axes;
    mapped[i] = function(with_axes(mapped[i].tensor(), axes), axes);
  }
  for (Distribution& inner : mapped.inner) {
    inner = inner.map([&](const at::Tensor& tensor, int64_t own_axes) {
      const int64_t axes = own_axes + family_->inner_axes;
      return function(with_axes(tensor, axes), axes);
    });
  }
  return {family_, std::move(mapped)};
}

Distribution Distribution::take(at::IntArrayRef batch, const at::Tensor& indices) const {
  return map([&](const at::Tensor& tensor, int64_t event_axes) {
    if (tensor.dim() == event_axes) return tensor;
    return tensor.expand(joined(batch, event_of(tensor.sizes(), event_axes)))
        .flatten(0, -1 - event_axes)
        .index_select(0, indices);
  });
}

}  // namespace bayesgpu
