#include "csrc/script/source/torch_call.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/jit_type.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

namespace bayesgpu::script {
namespace {

using Overloads = std::vector<c10::OperatorHandle>;

const std::unordered_map<std::string, Overloads>& operators() {
  static const auto all = [] {
    std::unordered_map<std::string, Overloads> found;
    auto& dispatcher = c10::Dispatcher::singleton();
    std::vector<c10::OperatorName> names = dispatcher.getAllOpNames();
    // The order decides between overloads that fit alike, so it must not be a hash table's.
    std::ranges::sort(names, {}, &c10::OperatorName::overload_name);
    for (const c10::OperatorName& name : names) {
      if (!name.name.starts_with("aten::")) continue;
      if (const auto op = dispatcher.findSchema(name)) found[name.name.substr(6)].push_back(*op);
    }
    return found;
  }();
  return all;
}

bool is_spelled(const std::string& parameter, const std::string& keyword) {
  return keyword == parameter || (keyword == "input" && parameter == "self") ||
         (keyword == "axis" && parameter == "dim") ||
         (keyword == "keepdims" && parameter == "keepdim");
}

std::optional<Value> to_dtype(const Value& value) {
  if (const auto* dtype = unbox<at::ScalarType>(value)) return *dtype;
  return std::nullopt;
}

// Fits arguments to one overload. Python first looks for a fit that reads no tensor as a number.
class Fitter {
 public:
  Fitter(const Arguments& arguments, const Value* self, bool read_tensors)
      : arguments_(arguments), self_(self), read_tensors_(read_tensors) {}

  std::optional<Values> fit(const c10::FunctionSchema& schema) const {
    const Values& positional = arguments_.positional;
    const std::vector<c10::Argument>& parameters = schema.arguments();
    // A method's object is not always first: x.where(c, y) is where(c, x, y).
    const size_t self_at = schema.argumentIndexWithName("self").value_or(0);
    size_t next = 0;
    size_t named_used = 0;
    Values stack;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const c10::Argument& parameter = parameters[i];
      const auto named = std::ranges::find_if(arguments_.named, [&](const auto& entry) {
        return is_spelled(parameter.name(), entry.first);
      });
      std::optional<Value> value;
      if (self_ != nullptr && i == self_at) {
        value = convert(*self_, parameter);
      } else if (!parameter.kwarg_only() && next < positional.size()) {
        value = convert(positional[next], parameter);
        const bool last = i + 1 == parameters.size() || parameters[i + 1].kwarg_only();
        if (last && parameter.type()->kind() == c10::ListType::Kind &&
            (!value || next + 1 < positional.size())) {  // As in zeros(2, 3).
          value = convert(make_tuple({positional.begin() + next, positional.end()}), parameter);
          next = positional.size() - 1;
        }
        ++next;
      } else if (named != arguments_.named.end()) {
        value = convert(named->second, parameter);
        ++named_used;
      } else {
        value = parameter.default_value();
      }
      if (!value) return std::nullopt;
      stack.push_back(std::move(*value));
    }
    if (next < positional.size() || named_used < arguments_.named.size()) return std::nullopt;
    return stack;
  }

 private:
  std::optional<Value> convert(const Value& value, const c10::Argument& parameter) const {
    return convert(value, *parameter.real_type(), parameter.N());
  }

  std::optional<Value> convert(const Value& value, const c10::Type& type,
                               std::optional<int32_t> length = {}) const {
    const auto if_so = [&](bool fits) { return fits ? std::optional(value) : std::nullopt; };
    const bool readable = read_tensors_ && value.isTensor() && value.toTensor().dim() == 0;
    const bool whole = value.isInt() || (readable && !value.toTensor().is_floating_point());
    switch (type.kind()) {
      case c10::TypeKind::OptionalType:
        if (value.isNone()) return value;
        return convert(value, *type.containedType(0), length);
      case c10::TypeKind::ListType:
        return convert_list(value, type.containedType(0), length);
      case c10::TypeKind::TensorType:
        return if_so(value.isTensor());
      case c10::TypeKind::BoolType:
        return if_so(value.isBool());
      case c10::TypeKind::StringType:
        return if_so(value.isString());
      case c10::TypeKind::ScalarTypeType:
        return to_dtype(value);
      case c10::TypeKind::DeviceObjType:  // The fit chooses the device.
        if (value.isString() || value.isDevice()) return at::Device(at::kCPU);
        return std::nullopt;
      case c10::TypeKind::IntType:
      case c10::TypeKind::SymIntType:
        if (whole) return to_integer(value, "An argument");
        return std::nullopt;
      case c10::TypeKind::NumberType:
        if (is_number(value)) return value;
        if (whole) return to_integer(value, "An argument");
        [[fallthrough]];
      case c10::TypeKind::FloatType:
        if (is_number(value) || readable) return to_real(value, "An argument");
        return std::nullopt;
      default:
        return std::nullopt;
    }
  }

  std::optional<Value> convert_list(const Value& value, const c10::TypePtr& element,
                                    std::optional<int32_t> length) const {
    if (!is_sequence(value) && !length) return std::nullopt;
    const bool sizes = element->kind() == c10::TypeKind::SymIntType;
    c10::impl::GenericList list(sizes ? c10::IntType::get() : element);
    for (const Value& item :
         is_sequence(value) ? elements(value) : Values(length.value_or(0), value)) {
      const std::optional<Value> converted = convert(item, *element);
      if (!converted) return std::nullopt;
      list.push_back(*converted);
    }
    return list;
  }

  const Arguments& arguments_;
  const Value* self_;
  bool read_tensors_;
};

Value to_result(const c10::FunctionSchema& schema, Values stack) {
  if (stack.empty()) return {};
  if (stack.size() == 1) {
    if (schema.returns()[0].real_type()->kind() == c10::TypeKind::ScalarTypeType) {
      return box(stack[0].toScalarType());
    }
    return stack[0].isList() ? make_tuple(elements(stack[0])) : stack[0];
  }
  if (schema.returns()[0].name().empty()) return make_tuple(std::move(stack));
  return make_named_tuple(c10::fmap(schema.returns(), [](const auto& x) { return x.name(); }),
                          std::move(stack));
}

[[noreturn]] void refuse(const std::string& name, const Arguments& arguments, const Value* self) {
  std::vector<std::string> given;
  if (self != nullptr) given.push_back(describe(*self));
  for (const Value& value : arguments.positional) given.push_back(describe(value));
  for (const auto& [key, value] : arguments.named) given.push_back(key + "=" + describe(value));
  std::vector<std::string> forms;
  for (const c10::OperatorHandle& op : operators().at(name)) {
    const std::vector<c10::Argument>& parameters = op.schema().arguments();
    if (std::ranges::any_of(parameters, &c10::Argument::is_out) || forms.size() == 4) continue;
    const auto spelled = [](const c10::Argument& p) { return p.type()->str() + " " + p.name(); };
    forms.push_back("(" + c10::Join(", ", c10::fmap(parameters, spelled)) + ")");
  }
  fail(name, "() cannot take (", c10::Join(", ", given), "). It takes ", c10::Join(" or ", forms),
       ". Make an int with int(...), and a tensor with torch.tensor(...).");
}

}  // namespace

bool is_torch_operator(const std::string& name) { return operators().contains(name); }

Value call_torch(const std::string& name, const Arguments& arguments, const Value* self) {
  for (const bool read_tensors : {false, true}) {
    const Fitter fitter(arguments, self, read_tensors);
    for (const c10::OperatorHandle& op : operators().at(name)) {
      if (std::optional<Values> stack = fitter.fit(op.schema())) {
        op.callBoxed(*stack);
        return to_result(op.schema(), std::move(*stack));
      }
    }
  }
  refuse(name, arguments, self);
}

}  // namespace bayesgpu::script
