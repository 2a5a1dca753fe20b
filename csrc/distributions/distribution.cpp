#include <ATen/ExpandUtils.h>
#include <ATen/ScalarOps.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <bayesgpu/distribution.h>

#include <limits>
#include <stdexcept>
#include <utility>

namespace bayesgpu {
namespace {

void add_to_mask(at::Tensor& mask, const at::Tensor& more) {
  mask = mask.defined() ? mask.logical_or(more) : more;
}

// A point at which the formulas and their gradients are finite.
at::Tensor interior(const Support& support) {
  if (!support.lower) return support.upper ? support.upper->tensor() - 1 : Operand(0).tensor();
  const at::Tensor& lower = support.lower->tensor();
  if (support.integer) return lower;
  return support.upper ? (lower + support.upper->tensor()) / 2 : lower + 1;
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

at::Tensor Support::excludes(const at::Tensor& value) const {
  at::Tensor mask;
  if (lower) add_to_mask(mask, value < lower->tensor());
  if (upper) add_to_mask(mask, value > upper->tensor());
  if (integer) add_to_mask(mask, value > value.floor());
  return mask;
}

at::Tensor excludes(Domain domain, const at::Tensor& value) {
  switch (domain) {
    case Domain::kReal:
      break;
    case Domain::kPositive:
      return value <= 0;
    case Domain::kNonNegative:
      return value < 0;
    case Domain::kProbability:
      return Support{.lower = 0, .upper = 1}.excludes(value);
    case Domain::kCount:
      return Support{.lower = 0, .integer = true}.excludes(value);
  }
  return {};
}

Distribution::Distribution(std::shared_ptr<const Family> family, Family::Arguments arguments)
    : family_(std::move(family)), arguments_(std::move(arguments)) {
  if (arguments_.size() != family_->arguments.size()) {
    throw std::invalid_argument(c10::str(family_->name, " takes ", family_->arguments.size(),
                                         " arguments but got ", arguments_.size(), "."));
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const at::IntArrayRef sizes = arguments_[i].tensor().sizes();
    if (!at::are_expandable(shape_, sizes)) {
      throw std::invalid_argument(c10::str(
          family_->name, ": ", family_->arguments[i].name, " has shape ", sizes,
          ", which does not broadcast with the shape ", shape(),
          " of the arguments before it. Give each one entry for every row, or a single number."));
    }
    shape_ = at::infer_size_dimvector(shape_, sizes);
  }
}

at::Tensor Distribution::log_prob(const Operand& value) const {
  const at::Tensor& x = value.tensor();
  const Support range = support();
  const at::Tensor outside = range.excludes(x);
  at::Tensor result;
  if (outside.defined()) {
    result = family_->log_prob({at::where(outside, interior(range), x)}, arguments_);
    result = at::where(outside, -std::numeric_limits<double>::infinity(), result);
  } else {
    result = family_->log_prob({x}, arguments_);
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Family::Argument& argument = family_->arguments[i];
    if (argument.guarded_by_formula || argument.domain == Domain::kReal) continue;
    result = at::where(excludes(argument.domain, arguments_[i].tensor()),
                       std::numeric_limits<double>::quiet_NaN(), result);
  }
  const at::DimVector full = at::infer_size_dimvector(shape_, x.sizes());
  return result.sizes().equals(full) ? result : result.expand(full);
}

Distribution Distribution::take(at::IntArrayRef shape, const at::Tensor& indices) const {
  Family::Arguments taken = arguments_;
  for (Operand& argument : taken) {
    if (argument.tensor().dim() == 0) continue;
    argument = argument.tensor().expand(shape).flatten().index_select(0, indices);
  }
  return {family_, std::move(taken)};
}

}  // namespace bayesgpu
