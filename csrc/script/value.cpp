#include "csrc/script/value.h"

#include <ATen/core/jit_type.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/distribution.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace bayesgpu::script {
namespace {

std::string real_text(double number) {
  const double size = std::abs(number);
  const bool fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 64> digits{};
  std::string text(digits.data(),
                   std::to_chars(digits.begin(), digits.end(), number,
                                 fixed ? std::chars_format::fixed : std::chars_format::scientific)
                       .ptr);
  return fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

// A list can hold itself.
void check_nesting(int depth) {
  if (depth > 64) fail("Lists are nested more than 64 deep.");
}

std::string nested_text(const Value& value, int depth) {
  check_nesting(depth);
  if (value.isString()) return depth > 0 ? "'" + value.toStringRef() + "'" : value.toStringRef();
  if (value.isDouble()) return real_text(value.toDouble());
  if (value.isInt()) return std::to_string(value.toInt());
  if (value.isCapsule()) return describe(value);
  if (!is_sequence(value)) return c10::str(value);
  const Values items = elements(value);
  std::string text;
  for (const Value& item : items) text += (text.empty() ? "" : ", ") + nested_text(item, depth + 1);
  return value.isList() ? "[" + text + "]" : "(" + text + (items.size() == 1 ? ",)" : ")");
}

at::Tensor nested_tensor(const Value& value, const std::string& subject, int depth) {
  check_nesting(depth);
  if (value.isTensor()) return value.toTensor();
  if (is_number(value)) return at::scalar_tensor(value.toScalar(), value.toScalar().type());
  if (!is_sequence(value))
    fail(subject, " must be a tensor or a number, not ", describe(value), ".");
  const Values items = elements(value);
  if (std::ranges::all_of(items, &Value::isDouble)) {
    return at::tensor(c10::fmap(items, [](const Value& item) { return item.toDouble(); }),
                      at::kDouble);
  }
  return at::stack(
      c10::fmap(items, [&](const Value& item) { return nested_tensor(item, subject, depth + 1); }));
}

}  // namespace

std::vector<std::optional<Value>> Arguments::match(const std::string& function,
                                                   const std::vector<std::string>& names,
                                                   size_t required) const {
  const auto refuse = [&](const auto&... parts) {
    fail(function, "(", c10::Join(", ", names), ") ", parts...);
  };
  if (positional.size() > names.size()) refuse("was given ", positional.size(), " arguments.");
  std::vector<std::optional<Value>> matched(positional.begin(), positional.end());
  matched.resize(names.size());
  for (const auto& [name, value] : named) {
    const auto place = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
    if (place == names.size()) refuse("has no argument ", in_quotes(name), ".");
    if (matched[place]) refuse("was given ", in_quotes(name), " twice.");
    matched[place] = value;
  }
  for (size_t i = 0; i < required; ++i) {
    if (!matched[i]) refuse("is missing the argument ", in_quotes(names[i]), ".");
  }
  return matched;
}

Values Arguments::bind(const std::string& function, const std::vector<std::string>& names,
                       size_t required) const {
  return c10::fmap(match(function, names, required),
                   [](const std::optional<Value>& value) { return value.value_or(Value()); });
}

std::optional<Value> Arguments::take(const std::string& name) {
  const auto found = std::ranges::find(named, name, &std::pair<std::string, Value>::first);
  if (found == named.end()) return std::nullopt;
  Value value = found->second;
  named.erase(found);
  return value;
}

Value make_function(std::function<Value(Arguments)> call) { return box(Function{std::move(call)}); }

Value make_function(std::string name, std::vector<std::string> names, size_t required,
                    std::function<Value(const Values&)> call) {
  return make_function([name = std::move(name), names = std::move(names), required,
                        call = std::move(call)](const Arguments& arguments) {
    return call(arguments.bind(name, names, required));
  });
}

Value make_list(const Values& items) {
  c10::impl::GenericList list(c10::AnyType::get());
  list.reserve(items.size());
  for (const Value& item : items) list.push_back(item);
  return list;
}

Value make_tuple(Values items) { return c10::ivalue::Tuple::create(std::move(items)); }

Value make_named_tuple(const std::vector<std::string>& names, Values items) {
  const auto types = c10::fmap(items, [](const Value& item) -> c10::TypePtr {
    return item.isTensor() ? c10::TensorType::get() : item.type();
  });
  const auto type = c10::TupleType::createNamed(c10::QualifiedName("result"), names, types);
  return c10::ivalue::Tuple::createNamed(std::move(items), type);
}

Value call(const Value& function, Arguments arguments) {
  if (const auto* found = unbox<Function>(function)) return found->call(std::move(arguments));
  fail("Cannot call ", describe(function), ".");
}

std::string describe(const Value& value) {
  if (const auto* dotted = unbox<Dotted>(value)) {
    if (dotted->path.starts_with("torch.") && dotted->path.ends_with("Tensor")) {
      return dotted->path + ", which is only a type here. Use torch.tensor";
    }
    const bool density = dotted->path.starts_with("torch.distributions");
    return dotted->path + ", which a source file does not have. " +
           (density ? "Use bg.Normal and its kind, or save a traced module"
                    : "It has the functions of torch, math and bg; check the spelling");
  }
  if (unbox<Function>(value) != nullptr) return "a function";
  if (unbox<Distribution>(value) != nullptr) return "a distribution";
  if (unbox<at::ScalarType>(value) != nullptr) return "a dtype";
  if (value.isNone()) return "None";
  if (value.isTensor()) return "a tensor";
  if (value.isDouble()) return "a float";
  if (value.isInt()) return "an int";
  if (value.isBool()) return "a bool";
  if (value.isString()) return "a str";
  if (value.isList()) return "a list";
  if (value.isTuple()) return "a tuple";
  return value.isGenericDict() ? "a dict" : "an object";
}

std::string to_text(const Value& value) { return nested_text(value, 0); }

const std::string& to_string(const Value& value, const std::string& subject) {
  if (!value.isString()) fail(subject, " must be a str, not ", describe(value), ".");
  return value.toStringRef();
}

int64_t to_integer(const Value& value, const std::string& subject) {
  if (is_integer(value)) return value.toScalar().toLong();
  if (value.isTensor() && !value.toTensor().is_floating_point()) {
    return value.toTensor().item<int64_t>();
  }
  const bool convertible = value.isTensor() || value.isDouble();
  fail(subject, " must be an int, not ", describe(value),
       convertible ? ". Convert it with int(...)." : ".");
}

double to_real(const Value& value, const std::string& subject) {
  if (is_number(value)) return value.toScalar().toDouble();
  if (!value.isTensor()) fail(subject, " must be a number, not ", describe(value), ".");
  if (value.toTensor().requires_grad()) {
    fail(subject,
         " depends on a parameter, and as a plain number it would lose its gradient. Keep it a "
         "tensor: use torch.exp for math.exp, and leave out float() and item().");
  }
  return value.toTensor().item<double>();
}

at::Tensor to_tensor(const Value& value, const std::string& subject) {
  return nested_tensor(value, subject, 0);
}

bool to_truth(const Value& value) {
  if (is_number(value)) return value.toScalar().toDouble() != 0;
  if (value.isTensor()) {
    if (value.toTensor().numel() != 1) {
      fail("A tensor of shape ", value.toTensor().sizes(),
           " is neither true nor false. Write (0 < x) & (x < 2) for 0 < x < 2, and torch.where "
           "for if, or reduce it with all() or any().");
    }
    return value.toTensor().is_nonzero();
  }
  if (value.isString()) return !value.toStringRef().empty();
  if (value.isList()) return !value.toListRef().empty();
  if (value.isTuple()) return !value.toTupleRef().elements().empty();
  if (value.isGenericDict()) return !value.toGenericDict().empty();
  if (unbox<Dotted>(value) != nullptr) fail("Cannot test ", describe(value), ".");
  return !value.isNone();
}

void check_list_length(double length) {
  if (length > 1e7) fail("A list or range may have up to 10 million entries. Use a tensor.");
}

Values elements(const Value& value) {
  if (value.isList()) return value.toListRef().vec();
  if (value.isTuple()) return value.toTupleRef().elements().vec();
  if (auto* iterator = unbox<Iterator>(value)) return std::exchange(iterator->remaining, {});
  Values items;
  if (value.isTensor() && value.toTensor().dim() > 0) {
    for (const at::Tensor& row : value.toTensor().unbind()) items.emplace_back(row);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) items.push_back(entry.key());
  } else {
    fail("Cannot loop over ", describe(value), value.isTensor() ? " with no axes." : ".");
  }
  return items;
}

}  // namespace bayesgpu::script
