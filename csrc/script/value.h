#pragma once
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "csrc/io/text.h"

// The values of a model file are TorchScript's. What it has no type for travels in a box.

namespace bayesgpu::script {

using io::fail;
using io::in_quotes;
using Value = c10::IValue;
using Values = std::vector<Value>;

struct AnyBox : torch::CustomClassHolder {};

template <class T>
struct Box : AnyBox {
  explicit Box(T boxed) : content(std::move(boxed)) {}
  T content;
};

template <class T>
Value box(T content) {
  return Value::make_capsule(c10::make_intrusive<Box<T>>(std::move(content)));
}

/// Null unless `value` holds a T.
template <class T>
T* unbox(const Value& value) {
  auto* found = value.isCapsule() ? dynamic_cast<Box<T>*>(value.toCapsule().get()) : nullptr;
  return found != nullptr ? &found->content : nullptr;
}

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string, Value>> named;

  /// One value for each parameter in `names`. Those after the first `required` may be absent.
  std::vector<std::optional<Value>> match(const std::string& function,
                                          const std::vector<std::string>& names,
                                          size_t required) const;
  /// The same with None for what is absent.
  Values bind(const std::string& function, const std::vector<std::string>& names,
              size_t required) const;
  /// Removes the argument of that name, and returns it.
  std::optional<Value> take(const std::string& name);
};

struct Function {
  std::function<Value(Arguments)> call;
};

/// A module, or a member of one that model files lack, by its full name.
struct Dotted {
  std::string path;
};

struct Slice {
  Value start, stop, step;
};

struct Ellipsis {};

/// What `zip` and its kind return, which can be read only once.
struct Iterator {
  Values remaining;
};

Value make_function(std::function<Value(Arguments)> call);
/// A function of the parameters `names`, of which the first `required` must be given.
Value make_function(std::string name, std::vector<std::string> names, size_t required,
                    std::function<Value(const Values&)> call);
Value make_list(const Values& items);
Value make_tuple(Values items);
Value make_named_tuple(const std::vector<std::string>& names, Values items);
Value call(const Value& function, Arguments arguments);

inline bool is_integer(const Value& value) { return value.isInt() || value.isBool(); }
inline bool is_number(const Value& value) { return is_integer(value) || value.isDouble(); }
inline bool is_sequence(const Value& value) { return value.isList() || value.isTuple(); }

/// Such as "a float", for messages.
std::string describe(const Value& value);
/// What Python's `str` gives.
std::string to_text(const Value& value);

// In these conversions `subject` names the value in a message.

const std::string& to_string(const Value& value, const std::string& subject);
int64_t to_integer(const Value& value, const std::string& subject);
/// Refuses a tensor whose gradient would be lost.
double to_real(const Value& value, const std::string& subject);
/// Takes a tensor, a number, or nested lists of those, and keeps their gradients.
at::Tensor to_tensor(const Value& value, const std::string& subject);
bool to_truth(const Value& value);
/// Refuses a list so long that it must be a mistake, before it exhausts the memory.
void check_list_length(double length);
/// What a `for` loop over `value` visits.
Values elements(const Value& value);

}  // namespace bayesgpu::script
