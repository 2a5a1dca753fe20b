#include "csrc/distributions/components.h"

#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <algorithm>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constants.h"
#include "csrc/distributions/support.h"

namespace bayesgpu {
namespace {

using Bound = std::optional<Operand>;

bool same_number(const Bound& a, const Bound& b) {
  return a && b ? a->number() && a->number() == b->number() : !a && !b;
}

Bound outermost(const Bound& a, const Bound& b, bool is_upper) {
  if (!a || !b) return std::nullopt;
  const auto first = a->number();
  const auto second = b->number();
  if (first && second) return is_upper ? std::max(*first, *second) : std::min(*first, *second);
  return is_upper ? a->tensor().maximum(b->tensor()) : a->tensor().minimum(b->tensor());
}

// The formula where the value is possible, and -inf elsewhere.
at::Tensor log_prob_anywhere(const Distribution& part, Variate x) {
  const Support support = part.support();
  const at::Tensor outside = any_in_event(support.excludes(x.value), part.event_axes());
  if (!outside.defined()) return part.unchecked_log_prob({.value = x.value, .missing = x.missing});
  x.value = at::where(per_event(outside, part.event_axes()), interior(support, x.value), x.value);
  return at::where(outside, -kInfinity,
                   part.unchecked_log_prob({.value = x.value, .missing = x.missing}));
}

}  // namespace

Components::Components(const Family::Arguments& arguments)
    : parts_(arguments.inner), count_(with_axes(arguments[0].tensor(), 1).size(-1)) {}

at::DimVector Components::rows() const {
  at::DimVector shape;
  for (const Distribution& part : parts_) {
    shape = at::infer_size_dimvector(shape, batch_of(part.batch_shape(), on_axis() ? 1 : 0));
  }
  return shape;
}

void Components::check(const char* family, const char* states) const {
  const at::IntArrayRef batch = parts_[0].batch_shape();
  const int64_t given = on_axis() ? (batch.empty() ? 1 : batch.back()) : std::ssize(parts_);
  if (given != count_) {
    throw std::invalid_argument(
        c10::str(family, ": ", states, " has ", count_, " entries on its last axis, but there ",
                 given == 1 ? "is " : "are ", given, given == 1 ? " component" : " components",
                 ". Give a list with one distribution for each, or one whose arguments have that "
                 "last axis."));
  }
  const Support first = parts_[0].support();
  at::DimVector shape;
  for (const Distribution& part : parts_) {
    const Support support = part.support();
    if (support.integer != first.integer || support.structure != first.structure ||
        part.event_shape() != event_shape()) {
      throw std::invalid_argument(
          c10::str(family, ": ", parts_[0].family().name, " and ", part.family().name,
                   " do not give the same kind of value. All components must be discrete, or all "
                   "continuous, and of one size."));
    }
    if (!at::are_expandable(shape, part.batch_shape())) {
      throw std::invalid_argument(c10::str(family, ": a component has shape ", part.batch_shape(),
                                           " but those before it have shape ",
                                           at::IntArrayRef(shape), ". Give each one entry a row."));
    }
    shape = at::infer_size_dimvector(shape, part.batch_shape());
  }
}

Support Components::support() const {
  Support all = parts_[0].support();
  all.total.reset();
  for (size_t i = 1; i < parts_.size(); ++i) {
    const Support next = parts_[i].support();
    all.lower = outermost(all.lower, next.lower, /*is_upper=*/false);
    all.upper = outermost(all.upper, next.upper, /*is_upper=*/true);
    all.mixed |= next.mixed;
    all.periodic |= next.periodic;
  }
  const auto has_state = [&](const Bound& bound) {
    return on_axis() && bound && bound->tensor().dim() > event_axes();
  };
  if (all.lower && has_state(all.lower)) all.lower = all.lower->tensor().amin(-1 - event_axes());
  if (all.upper && has_state(all.upper)) all.upper = all.upper->tensor().amax(-1 - event_axes());
  return all;
}

bool Components::share_support() const {
  const Support first = parts_[0].support();
  return std::ranges::all_of(parts_, [&](const Distribution& part) {
    const Support support = part.support();
    return same_number(support.lower, first.lower) && same_number(support.upper, first.upper) &&
           support.periodic == first.periodic && !support.total;
  });
}

at::Tensor Components::spread(const at::Tensor& tensor, int64_t event_axes) const {
  return on_axis() && tensor.defined() ? tensor.unsqueeze(-1 - event_axes) : tensor;
}

std::vector<at::Tensor> Components::log_probs(const Variate& x) const {
  const int64_t axes = event_axes();
  at::Tensor value = x.value;
  at::Tensor absent;
  at::Tensor partial;
  if (x.missing.defined()) {
    absent = all_in_event(x.missing, axes);
    value = at::where(per_event(absent, axes), interior(support(), value), value);
    if (axes > 0) partial = x.missing.logical_and(~per_event(absent, axes));
    // Only data are ever missing, so this reads nothing that varies.
    if (axes > 0 && !partial.any().item<bool>()) partial = at::Tensor();
  }
  const Variate row{
      spread(value, axes),    spread(x.log_above_lower, axes),  spread(x.log_below_upper, axes),
      spread(x.factor, axes), spread(x.log_diagonal, axes - 1), spread(partial, axes)};
  const bool inside_all = share_support();
  std::vector<at::Tensor> terms;
  terms.reserve(parts_.size());
  for (const Distribution& part : parts_) {
    const at::Tensor term =
        inside_all ? part.unchecked_log_prob(row) : log_prob_anywhere(part, row);
    terms.push_back(absent.defined() ? at::where(spread(absent, 0), 0.0, term) : term);
  }
  return terms;
}

std::vector<at::Tensor> Components::each(
    const at::Tensor& value,
    const std::function<at::Tensor(const Distribution&, const at::Tensor&)>& function) const {
  std::vector<at::Tensor> terms;
  terms.reserve(parts_.size());
  for (const Distribution& part : parts_)
    terms.push_back(function(part, spread(value, event_axes())));
  return terms;
}

at::Tensor Components::stacked(const std::vector<at::Tensor>& terms, at::IntArrayRef rows) const {
  const at::DimVector shape = at::infer_size_dimvector(this->rows(), rows);
  if (on_axis()) return terms[0].expand(joined(shape, count_));
  std::vector<at::Tensor> full;
  full.reserve(terms.size());
  for (const at::Tensor& term : terms) full.push_back(term.expand(shape));
  return at::stack(full, -1);
}

at::Tensor Components::draw(const at::Tensor& states, at::IntArrayRef shape,
                            const at::Generator& generator) const {
  if (on_axis()) {
    const auto of_state = [&](const at::Tensor& tensor, int64_t own_axes) {
      if (tensor.dim() == own_axes) return tensor;
      const int64_t axis = -1 - own_axes;
      if (tensor.size(axis) == 1) return tensor.squeeze(axis);
      const at::IntArrayRef own = event_of(tensor.sizes(), own_axes);
      const at::Tensor index =
          per_event(states, own_axes + 1).expand(joined(joined(states.sizes(), 1), own));
      return tensor.expand(joined(joined(states.sizes(), count_), own))
          .gather(axis, index)
          .squeeze(axis);
    };
    return parts_[0].map(of_state).draw(shape, generator);
  }
  at::Tensor result = parts_[0].draw(shape, generator);
  for (int64_t state = 1; state < count_; ++state) {
    result = at::where(per_event(states == state, event_axes()),
                       parts_[state].draw(shape, generator), result);
  }
  return result;
}

ComponentFamilies::ComponentFamilies(Family family, const char* parameter) {
  family.support = [](const Family::Arguments& a) { return Components(a).support(); };
  family.marginalises = true;
  of_list_ = std::make_shared<const Family>(family);
  ++family.inner_axes;
  on_axis_ = std::make_shared<const Family>(family);

  Constructor constructor{family.name};
  for (const Family::Argument& argument : family.arguments) {
    constructor.parameters.push_back({argument.name});
  }
  constructor.parameters.push_back({parameter, Constructor::Kind::kComponents});
  constructor.make = [this](const Constructor::Arguments& given) {
    Family::Arguments operands;
    for (size_t i = 0; i + 1 < given.size(); ++i) operands.push_back(std::get<Operand>(given[i]));
    const auto* single = std::get_if<Distribution>(&given.back());
    return single != nullptr ? make(operands, *single)
                             : make(operands, std::get<std::vector<Distribution>>(given.back()));
  };
  offer(std::move(constructor));
}

Distribution ComponentFamilies::make(const Family::Arguments& arguments,
                                     const Distribution& components) const {
  return {on_axis_, arguments, {components}};
}

Distribution ComponentFamilies::make(const Family::Arguments& arguments,
                                     const std::vector<Distribution>& components) const {
  if (components.empty()) {
    throw std::invalid_argument(of_list_->name +
                                ": the list is empty. Give one distribution for each state.");
  }
  if (components.size() > 1) return {of_list_, arguments, components};
  // A list of one is given the state's axis, so that a single component always has it.
  return make(arguments, components[0].map([](const at::Tensor& tensor, int64_t event_axes) {
    return tensor.unsqueeze(-1 - event_axes);
  }));
}

bool ComponentFamilies::made(const Distribution& distribution) const {
  return &distribution.family() == of_list_.get() || &distribution.family() == on_axis_.get();
}

}  // namespace bayesgpu
