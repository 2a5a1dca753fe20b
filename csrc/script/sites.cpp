#include "csrc/script/sites.h"

#include <ATen/ops/tensor.h>
#include <bayesgpu/loops.h>
#include <bayesgpu/multivariate.h>

#include <algorithm>
#include <utility>

#include "csrc/distributions/catalogue.h"
#include "csrc/distributions/random.h"

namespace bayesgpu::script {
namespace {

using Result = Member::Result;
using Role = Member::Role;
using Tensors = std::vector<at::Tensor>;

Operand to_operand(const Value& value, const std::string& subject) {
  if (is_number(value)) return value.toScalar().toDouble();
  return to_tensor(value, subject);
}

Distribution to_distribution(const Value& value, const std::string& subject = "dist") {
  if (const auto* distribution = unbox<Distribution>(value)) return *distribution;
  fail(subject, " must be a distribution, such as bg.Normal(0, 1), not ", describe(value), ".");
}

const std::string& to_name(const Value& value) { return to_string(value, "The name"); }

Values one_or_several(const Value& value) {
  return is_sequence(value) ? elements(value) : Values{value};
}

Shape to_shape(const Value& value) {
  Shape shape{at::IntArrayRef()};
  for (const Value& axis : one_or_several(value)) {
    if (axis.isString()) {
      shape.axes.emplace_back(axis.toStringRef());
    } else {
      shape.axes.emplace_back(to_integer(axis, "A size in a shape"));
    }
  }
  return shape;
}

Constructor::Argument to_argument(Constructor::Kind kind, const Value& value,
                                  const std::string& subject) {
  using Kind = Constructor::Kind;
  if (kind == Kind::kInteger) return to_integer(value, subject);
  if (kind == Kind::kOptionalOperand && value.isNone()) return {};
  if (kind == Kind::kOperand || kind == Kind::kOptionalOperand) return to_operand(value, subject);
  if (kind == Kind::kDistribution || !is_sequence(value)) return to_distribution(value, subject);
  return c10::fmap(elements(value), [&](const Value& x) { return to_distribution(x, subject); });
}

Member to_member(const Constructor& constructor) {
  Member member{.result = Result::kDistribution};
  std::vector<std::string> subjects;
  for (const auto& [name, kind] : constructor.parameters) {
    member.parameters.push_back(name);
    subjects.push_back("The " + name + " of " + constructor.name);
    if (kind != Constructor::Kind::kOptionalOperand) member.required = subjects.size();
  }
  member.call = [&constructor, subjects](Run&, const Values& x) {
    Constructor::Arguments arguments;
    for (size_t i = 0; i < x.size(); ++i) {
      arguments.push_back(to_argument(constructor.parameters[i].kind, x[i], subjects[i]));
    }
    return box(constructor.make(arguments));
  };
  return member;
}

Value sample(Run& run, const Values& x) {
  if (x[2].isNone()) return run.context().sample(to_name(x[0]), to_distribution(x[1]));
  return run.context().sample(to_name(x[0]), to_distribution(x[1]), to_shape(x[2]));
}

// Empty if the site is to read its column.
std::optional<Operand> value_of(const Run& run, const Values& x) {
  if (x[2].isNone()) return run.changed_column(to_name(x[0]));
  return to_operand(x[2], "The value");
}

Value observe(Run& run, const Values& x) {
  if (const std::optional<Operand> value = value_of(run, x)) {
    run.context().observe(to_name(x[0]), to_distribution(x[1]), *value);
  } else {
    run.context().observe(to_name(x[0]), to_distribution(x[1]));
  }
  return {};
}

Value impute(Run& run, const Values& x) {
  const std::optional<Operand> value = value_of(run, x);
  if (!value) return run.context().impute(to_name(x[0]), to_distribution(x[1]));
  return run.context().impute(to_name(x[0]), to_distribution(x[1]), *value);
}

Value constant(Run& run, const Values& x) {
  return run.context().constant(to_name(x[0]), to_tensor(x[1], "The value"));
}

Value deterministic(Run& run, const Values& x) {
  const at::Tensor value = to_tensor(x[1], "The value");
  if (x[2].isNone()) return run.context().deterministic(to_name(x[0]), value);
  return run.context().deterministic(to_name(x[0]), value, to_shape(x[2]));
}

Value factor(Run& run, const Values& x) {
  run.context().factor(to_name(x[0]), to_operand(x[1], "The log_weight"));
  return {};
}

Value dimension(Run& run, const Values& x) {
  if (is_sequence(x[1])) {
    run.context().dimension(to_name(x[0]), c10::fmap(elements(x[1]), to_text));
  } else {
    run.context().dimension(to_name(x[0]), to_integer(x[1], "The length"));
  }
  return {};
}

Value recode(Run& run, const Values& x) {
  const std::string& column = to_name(x[0]);
  const std::vector<std::string> order = c10::fmap(elements(x[1]), to_text);
  std::vector<int64_t> codes(run.data().levels(column));
  for (size_t i = 0; i < codes.size(); ++i) {
    const std::string& label = run.data().labels(column)[i];
    codes[i] = std::ranges::find(order, label) - order.begin();
    if (codes[i] == std::ssize(order)) {
      fail("recode: column ", in_quotes(column), " has the level ", in_quotes(label),
           ", which is not among ", io::listed(order), ". List every level.");
    }
  }
  return at::tensor(codes).index({run.column(column)});
}

// A loop's function of two values, which also gets the loop's `args`.
auto loop_function(const Run& run, const Value& function, const Value& args) {
  return
      [callback = run.callback(function), extra = args.isNone() ? Values() : one_or_several(args)](
          const Value& first, const Value& second) {
        Values all{first, second};
        all.insert(all.end(), extra.begin(), extra.end());
        return callback(std::move(all));
      };
}

Value scan_loop(Run& run, const Values& x) {
  // As with tensors in C++, a list of numbers is one vector.
  const auto is_several = [](const Value& value) {
    return value.isTuple() ||
           (value.isList() && !std::ranges::all_of(value.toListRef(), is_number));
  };
  const auto parts = [](const Value& value, bool several) {
    return c10::fmap(several ? elements(value) : Values{value},
                     [](const Value& part) { return to_tensor(part, "A state or input of scan"); });
  };
  const auto whole = [](const Tensors& tensors, bool several) {
    return several ? make_tuple({tensors.begin(), tensors.end()}) : Value(tensors[0]);
  };
  const bool states = is_several(x[1]);
  const bool inputs = is_several(x[2]);
  const auto function = loop_function(run, x[0], x[3]);
  const auto step = [&](const Tensors& state, const Tensors& input) {
    return parts(function(whole(state, states), whole(input, inputs)), states);
  };
  return whole(scan(step, parts(x[1], states), parts(x[2], inputs)), states);
}

Value ode_loop(Run& run, const Values& x) {
  OdeOptions options;
  if (!x[4].isNone()) options.start = to_real(x[4], "The start of ode");
  if (!x[5].isNone()) options.steps = to_integer(x[5], "The steps of ode");
  const auto function = loop_function(run, x[0], x[3]);
  const auto slope = [&](const at::Tensor& time, const at::Tensor& state) {
    return to_tensor(function(time, state), "The slope of ode");
  };
  return ode(slope, to_operand(x[1], "The initial state").tensor(), to_tensor(x[2], "The times"),
             options);
}

Value own_distribution(Run& run, const Values& x) {
  Family family{.name = to_name(x[0])};
  Family::Arguments arguments;
  const auto add = [&](const std::string& name, const Value& value) {
    family.arguments.push_back({name});
    arguments.push_back(to_operand(value, "The " + name + " of " + family.name));
    return arguments.size() - 1;
  };
  for (const Value& value : x[2].isNone() ? Values() : one_or_several(x[2])) {
    add(c10::str("argument ", arguments.size() + 1), value);
  }
  const size_t count = arguments.size();
  // Bounds are arguments too, so that they follow the rows when some are left out.
  const auto lower = x[3].isNone() ? std::nullopt : std::optional(add("lower", x[3]));
  const auto upper = x[4].isNone() ? std::nullopt : std::optional(add("upper", x[4]));
  family.support = [lower, upper, integer = to_truth(x[5])](const Family::Arguments& a) {
    Support support{.integer = integer};
    if (lower) support.lower = a[*lower];
    if (upper) support.upper = a[*upper];
    return support;
  };
  const auto formula = [&](const Value& function) {
    return [callback = run.callback(function), count](const at::Tensor& first,
                                                      const Family::Arguments& a) {
      Values all{first};
      for (size_t i = 0; i < count; ++i) all.emplace_back(a[i].tensor());
      return to_tensor(callback(std::move(all)), "The result of a distribution's function");
    };
  };
  family.log_prob = [log_prob = formula(x[1]), name = family.name](const Variate& variate,
                                                                   const Family::Arguments& a) {
    at::Tensor terms = log_prob(variate.value, a);
    // A sum would be counted once for each entry.
    if (terms.numel() < variate.value.numel()) {
      fail("The log_prob of ", name, " returned shape ", terms.sizes(), " for values of shape ",
           variate.value.sizes(), ". Return one term for each value, without summing.");
    }
    return terms;
  };
  if (!x[6].isNone()) {
    family.draw = [quantile = formula(x[6])](const Family::Arguments& a, at::IntArrayRef shape,
                                             const at::Generator& generator) {
      return quantile(random::uniform(shape, generator), a);
    };
  }
  if (!x[7].isNone()) family.log_cdf = formula(x[7]);
  if (!x[8].isNone()) family.log_sf = formula(x[8]);
  return box(Distribution(std::make_shared<const Family>(std::move(family)), std::move(arguments)));
}

}  // namespace

const std::map<std::string, Member>& members() {
  static const auto all = [] {
    std::map<std::string, Member> found = {
        {"sample", {{"name", "dist", "shape"}, 2, Result::kTensor, sample, Role::kParameter}},
        {"observe", {{"name", "dist", "value"}, 2, Result::kNone, observe, Role::kLikelihood}},
        {"impute", {{"name", "dist", "value"}, 2, Result::kTensor, impute, Role::kParameter}},
        {"constant", {{"name", "value"}, 2, Result::kTensor, constant}},
        {"deterministic", {{"name", "value", "shape"}, 2, Result::kTensor, deterministic}},
        {"factor", {{"name", "log_weight"}, 2, Result::kNone, factor, Role::kLikelihood}},
        {"dimension", {{"name", "labels"}, 2, Result::kNone, dimension}},
        {"state_probs",
         {{"dist", "value"},
          2,
          Result::kTensor,
          [](Run&, const Values& x) {
            return state_probs(to_distribution(x[0]), to_operand(x[1], "The value"));
          }}},
        {"recode", {{"column", "labels"}, 2, Result::kTensor, recode}},
        {"levels",
         {{"column"},
          1,
          Result::kInteger,
          [](Run& run, const Values& x) { return run.data().levels(to_name(x[0])); }}},
        {"scan", {{"step", "initial", "inputs", "args"}, 3, Result::kTensor, scan_loop}},
        {"ode",
         {{"slope", "initial", "times", "args", "start", "steps"}, 3, Result::kTensor, ode_loop}},
        {"Distribution",
         {{"name", "log_prob", "args", "lower", "upper", "integer", "quantile", "log_cdf",
           "log_sf"},
          2,
          Result::kDistribution,
          own_distribution}}};
    for (const auto& [name, constructor] : catalogue()) found.emplace(name, to_member(constructor));
    return found;
  }();
  return all;
}

const std::map<std::string, DistributionMethod>& distribution_methods() {
  static const std::map<std::string, DistributionMethod> all = {
      {"log_prob", &Distribution::log_prob},
      {"log_cdf", &Distribution::log_cdf},
      {"log_sf", &Distribution::log_sf}};
  return all;
}

std::optional<Value> distribution_method(const Distribution& distribution,
                                         const std::string& name) {
  const auto found = distribution_methods().find(name);
  if (found == distribution_methods().end()) return std::nullopt;
  return make_function(name, {"value"}, 1, [distribution, method = found->second](const Values& x) {
    return (distribution.*method)(to_operand(x[0], "The value"));
  });
}

std::optional<Value> Run::member(const std::string& name) {
  const auto found = members().find(name);
  if (found == members().end()) return std::nullopt;
  const Member& member = found->second;
  return make_function(name, member.parameters, member.required,
                       [this, &member](const Values& x) { return call_member(member, x); });
}

Value Run::call_member(const Member& member, const Values& arguments) {
  Value result = member.call(*this, arguments);
  for (const Value& argument : arguments) {
    if (argument.isTensor()) declared_.push_back(argument.toTensor());
  }
  if (member.role == Role::kParameter) parameters_.push_back(result.toTensor());
  has_likelihood_ |= member.role == Role::kLikelihood;
  return result;
}

void Run::check_result(const Value& result) const {
  if (is_sequence(result)) {
    for (const Value& item : elements(result)) check_result(item);
  } else if (result.isGenericDict()) {
    for (const auto& entry : result.toGenericDict()) check_result(entry.value());
  } else if (unbox<Distribution>(result) != nullptr) {
    fail(
        "The model returns a distribution, which a fit would ignore. Pass it to bg.observe(name, "
        "dist) in place of the return.");
  } else if (result.isTensor() || (result.isDouble() && result.toDouble() != 0)) {
    const auto is_result = [&](const at::Tensor& tensor) {
      return result.isTensor() && result.toTensor().is_same(tensor);
    };
    if (std::ranges::any_of(parameters_, is_result)) return;
    if (has_likelihood_ && std::ranges::any_of(declared_, is_result)) return;
    fail("The model returns ", describe(result),
         ", which a fit would ignore. In place of the return, add a log density with "
         "bg.factor(name, value), or keep a quantity with bg.deterministic(name, value).");
  }
}

Context& Run::context() const {
  if (context_ == nullptr) fail("Sites belong inside model(data), not at the top level.");
  return *context_;
}

at::Tensor Run::column(const std::string& name) {
  if (!columns_.contains(name)) columns_.emplace(name, data_[name]);
  return columns_.at(name);
}

std::optional<at::Tensor> Run::changed_column(const std::string& name) const {
  const auto found = columns_.find(name);
  if (found == columns_.end() || found->second._version() == 0) return std::nullopt;
  return found->second;
}

Value Run::column_names() const {
  const std::vector<std::string> names = data_.names();
  return make_list({names.begin(), names.end()});
}

std::function<Value(Values)> Run::callback(const Value& function) const {
  return [function = function.isString() ? find_function_(function.toStringRef()) : function,
          alive = std::weak_ptr(alive_)](Values arguments) {
    if (alive.expired()) fail("A function of a model file was called after its model returned.");
    return call(function, {std::move(arguments)});
  };
}

}  // namespace bayesgpu::script
