#include "csrc/script/source/operators.h"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <tuple>

#include "csrc/script/errors.h"
#include "csrc/script/sites.h"
#include "csrc/script/source/torch_call.h"

namespace bayesgpu::script {
namespace {

[[noreturn]] void refuse(std::string_view symbol, const Value& left, const Value& right) {
  const bool swap = unbox<Dotted>(left) != nullptr;
  fail("Cannot apply ", symbol, " to ", describe(swap ? right : left), " and ",
       describe(swap ? left : right), left.isString() ? ". Build text with an f-string." : ".");
}

void check_divisor(double divisor) {
  if (divisor == 0) raise("ZeroDivisionError", "division by zero");
}

std::optional<Value> on_reals(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "**") {
    if (b < 0) check_divisor(a);
    if (a < 0 && b != std::floor(b)) raise("ValueError", "a negative number has no real root");
    return std::pow(a, b);
  }
  if (symbol != "/" && symbol != "//" && symbol != "%") return std::nullopt;
  check_divisor(b);
  if (symbol == "/") return a / b;
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return symbol == "%" ? remainder : std::round((a - remainder) / b);
}

int64_t fitted(bool overflowed, const int64_t& result) {
  if (overflowed) fail("An int is too large for 64 bits. Use floats, such as 10.0 ** 20.");
  return result;
}

int64_t product(int64_t a, int64_t b) {
  int64_t result = 0;
  return fitted(__builtin_mul_overflow(a, b, &result), result);
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent <= 1) return exponent == 1 ? base : 1;
  return product(power(product(base, base), exponent / 2), power(base, exponent % 2));
}

std::optional<Value> on_integers(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 0;
  if (symbol == "+") return fitted(__builtin_add_overflow(a, b, &result), result);
  if (symbol == "-") return fitted(__builtin_sub_overflow(a, b, &result), result);
  if (symbol == "*") return product(a, b);
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  if (symbol == "^") return a ^ b;
  if (symbol == "**" && b >= 0) return power(a, b);
  if (symbol == "<<" && b >= 0) return product(a, power(2, b));
  if (symbol == ">>" && b >= 0) return a >> std::min<int64_t>(b, 63);
  if (symbol != "//" && symbol != "%") {
    return on_reals(symbol, static_cast<double>(a), static_cast<double>(b));
  }
  check_divisor(static_cast<double>(b));
  if (b == -1) return symbol == "%" ? 0 : product(a, b);
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return symbol == "%" ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
}

std::optional<Value> on_sequences(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "*" && is_integer(left)) return on_sequences(symbol, right, left);
  if (symbol == "+" && left.isString() && right.isString()) {
    return left.toStringRef() + right.toStringRef();
  }
  if (!is_sequence(left)) return std::nullopt;
  Values items;
  const auto append = [&](const Value& more) {
    for (const Value& item : elements(more)) items.push_back(item);
  };
  if (symbol == "+" && is_sequence(right)) {
    append(left);
    append(right);
  } else if (symbol == "*" && is_integer(right)) {
    const int64_t times = right.toScalar().toLong();
    check_list_length(static_cast<double>(times) * std::max<size_t>(1, elements(left).size()));
    for (int64_t i = 0; i < times; ++i) append(left);
  } else {
    return std::nullopt;
  }
  return left.isList() ? make_list(items) : make_tuple(items);
}

bool is_operand(const Value& value) { return value.isTensor() || is_number(value); }

at::Tensor as_operand(const Value& value) {
  return value.isTensor() ? value.toTensor() : at::native::wrapped_scalar_tensor(value.toScalar());
}

const std::string& operator_name(std::string_view symbol) {
  static const std::map<std::string_view, std::string> names = {{"+", "add"},
                                                                {"-", "sub"},
                                                                {"*", "mul"},
                                                                {"/", "div"},
                                                                {"//", "floor_divide"},
                                                                {"%", "remainder"},
                                                                {"**", "pow"},
                                                                {"@", "matmul"},
                                                                {"&", "bitwise_and"},
                                                                {"|", "bitwise_or"},
                                                                {"^", "bitwise_xor"},
                                                                {"<<", "bitwise_left_shift"},
                                                                {">>", "bitwise_right_shift"},
                                                                {"<", "lt"},
                                                                {"<=", "le"},
                                                                {">", "gt"},
                                                                {">=", "ge"},
                                                                {"==", "eq"},
                                                                {"!=", "ne"}};
  return names.at(symbol);
}

Value on_tensors(std::string_view symbol, const Value& left, const Value& right) {
  // The common cases do without a search for the overload.
  if (symbol == "+") return as_operand(left).add(as_operand(right));
  if (symbol == "-") return as_operand(left).sub(as_operand(right));
  if (symbol == "*") return as_operand(left).mul(as_operand(right));
  if (symbol == "/") return as_operand(left).div(as_operand(right));
  const Value first = symbol == "//" ? as_operand(left) : left;
  return call_torch(operator_name(symbol), {{first, right}});
}

bool are_equal(const Value& left, const Value& right) {
  return left.isSameIdentity(right) || to_truth(compare("==", left, right));
}

bool contains(const Value& container, const Value& item) {
  if (container.isTensor()) return to_truth(compare("==", container, item).toTensor().any());
  if (container.isString()) {
    return container.toStringRef().find(to_string(item, "The left of `in`")) != std::string::npos;
  }
  const auto* run = unbox<Run*>(container);
  return std::ranges::any_of(elements(run != nullptr ? (*run)->column_names() : container),
                             [&](const Value& entry) { return are_equal(entry, item); });
}

template <class T>
bool in_order(std::string_view symbol, const T& a, const T& b) {
  if (symbol == "!=") return a != b;
  return (a == b && symbol.ends_with('=')) || (symbol[0] == '<' && a < b) ||
         (symbol[0] == '>' && a > b);
}

bool are_identical(const Value& left, const Value& right) {
  const auto* first = unbox<at::ScalarType>(left);
  const auto* second = unbox<at::ScalarType>(right);
  return first != nullptr && second != nullptr ? *first == *second : left.is(right);
}

}  // namespace

Value apply_unary(std::string_view symbol, const Value& operand) {
  if (symbol == "not") return !to_truth(operand);
  if (!is_operand(operand) || (symbol == "~" && operand.isDouble())) {
    fail("Cannot apply ", symbol, " to ", describe(operand), ".");
  }
  if (!operand.isTensor()) {
    return symbol == "~" ? apply_binary("-", -1, operand)
                         : apply_binary("*", symbol == "-" ? -1 : 1, operand);
  }
  if (symbol == "+") return operand;
  return symbol == "-" ? operand.toTensor().neg() : operand.toTensor().bitwise_not();
}

Value apply_binary(std::string_view symbol, const Value& left, const Value& right) {
  std::optional<Value> result;
  if (!is_operand(left) || !is_operand(right)) {
    if (!is_number(left) || is_sequence(right)) result = on_sequences(symbol, left, right);
  } else if (left.isTensor() || right.isTensor()) {
    result = on_tensors(symbol, left, right);
  } else if (left.isDouble() || right.isDouble()) {
    result = on_reals(symbol, left.toScalar().toDouble(), right.toScalar().toDouble());
  } else {
    result = on_integers(symbol, left.toScalar().toLong(), right.toScalar().toLong());
    const bool logical = symbol == "&" || symbol == "|" || symbol == "^";
    if (logical && result && left.isBool() && right.isBool()) result = to_truth(*result);
  }
  if (!result) refuse(symbol, left, right);
  return *result;
}

Value apply_in_place(std::string_view symbol, const Value& left, const Value& right) {
  if (left.isTensor() && is_operand(right) && symbol != "@") {
    return call_torch(operator_name(symbol) + "_", {{left, right}});
  }
  if (!left.isList()) return apply_binary(symbol, left, right);
  const bool extends = symbol == "+";
  const Values items = elements(extends ? right : apply_binary(symbol, left, right));
  if (!extends) left.toList().clear();
  for (const Value& item : items) left.toList().push_back(item);
  return left;
}

Value compare(std::string_view symbol, const Value& left, const Value& right) {
  if (unbox<Dotted>(left) != nullptr || unbox<Dotted>(right) != nullptr)
    refuse(symbol, left, right);
  if (symbol.ends_with("in")) return contains(right, left) == (symbol == "in");
  if (symbol.starts_with("is")) return are_identical(left, right) == (symbol == "is");
  if (is_operand(left) && is_operand(right)) {
    if (left.isTensor()) return call_torch(operator_name(symbol), {{left, right}});
    if (right.isTensor()) {
      std::string mirrored(symbol);
      if (symbol[0] == '<' || symbol[0] == '>') mirrored[0] = symbol[0] == '<' ? '>' : '<';
      return compare(mirrored, right, left);
    }
    if (is_integer(left) && is_integer(right)) {
      return in_order(symbol, left.toScalar().toLong(), right.toScalar().toLong());
    }
    return in_order(symbol, left.toScalar().toDouble(), right.toScalar().toDouble());
  }
  // Python says that they differ, which would quietly turn an indicator into a constant.
  for (const auto& [tensor, other] : {std::tie(left, right), std::tie(right, left)}) {
    if (tensor.isTensor() && is_sequence(other)) refuse(symbol, left, right);
    if (tensor.isTensor() && other.isString()) {
      fail("Cannot compare a tensor with ", in_quotes(other.toStringRef()),
           ": a text column holds the codes of its levels. Fix their order and compare a code, as "
           "in bg.recode(\"sex\", [\"f\", \"m\"]) == 1.");
    }
  }
  if (left.isString() && right.isString()) {
    return in_order(symbol, left.toStringRef(), right.toStringRef());
  }
  if ((symbol != "==" && symbol != "!=") || (left.isGenericDict() && right.isGenericDict())) {
    refuse(symbol, left, right);
  }
  const bool alike = is_sequence(left) && is_sequence(right) && left.isList() == right.isList();
  const bool equal = alike ? std::ranges::equal(elements(left), elements(right), are_equal)
                           : are_identical(left, right);
  return equal == (symbol == "==");
}

}  // namespace bayesgpu::script
