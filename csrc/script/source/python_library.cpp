#include <ATen/core/function_schema.h>
#include <ATen/core/jit_type.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <limits>
#include <map>
#include <numbers>

#include "csrc/script/errors.h"
#include "csrc/script/sites.h"
#include "csrc/script/source/library.h"
#include "csrc/script/source/operators.h"

namespace bayesgpu::script {
namespace {

using Members = std::map<std::string, Value>;

int64_t truncated(double number) {
  if (!(std::abs(number) < 0x1p63)) fail("Cannot make an int of ", to_text(number), ".");
  return static_cast<int64_t>(number);
}

// For results that are constant almost everywhere, and so have no gradient to lose.
double detached_real(const Value& value, const std::string& subject) {
  return to_real(value.isTensor() ? Value(value.toTensor().detach()) : value, subject);
}

Value to_int(const Values& x) {
  const bool real = x[0].isDouble() || (x[0].isTensor() && x[0].toTensor().is_floating_point());
  return real ? truncated(detached_real(x[0], "int")) : to_integer(x[0], "The argument of int");
}

Value to_float(const Values& x) {
  if (!x[0].isString()) return to_real(x[0], "The argument of float");
  const std::string& text = x[0].toStringRef();
  const char* end = text.data() + text.size();
  double number = 0;
  const auto result = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  if (result.ec != std::errc() || result.ptr != end) fail(in_quotes(text), " is not a number.");
  return number;
}

Value length(const Values& x) {
  if (x[0].isTensor() && x[0].toTensor().dim() > 0) return x[0].toTensor().size(0);
  if (x[0].isList()) return static_cast<int64_t>(x[0].toListRef().size());
  if (!x[0].isTuple() && !x[0].isGenericDict()) {
    fail("Cannot take len() of ", describe(x[0]), x[0].isTensor() ? " with no axes." : ".");
  }
  return static_cast<int64_t>(elements(x[0]).size());
}

Value range(const Values& x) {
  const auto integer = [](const Value& value) { return to_integer(value, "An argument of range"); };
  const int64_t start = x[1].isNone() ? 0 : integer(x[0]);
  const int64_t stop = integer(x[x[1].isNone() ? 0 : 1]);
  const int64_t step = x[2].isNone() ? 1 : integer(x[2]);
  if (step == 0) fail("The step of range must not be 0.");
  const double count = std::ceil((static_cast<double>(stop) - start) / step);
  check_list_length(count);
  Values items;
  for (int64_t i = 0; i < count; ++i) items.emplace_back(start + i * step);
  return make_list(items);  // As an index or an input of scan, a tuple would mean several.
}

Value zip(Arguments arguments) {
  const bool strict = to_truth(arguments.take("strict").value_or(false));
  const std::vector<Values> columns = c10::fmap(arguments.positional, elements);
  Iterator rows;
  if (columns.empty()) return box(rows);
  const auto [shortest, longest] = std::ranges::minmax(c10::fmap(columns, std::ranges::size));
  if (strict && shortest != longest) fail("The arguments of zip differ in length.");
  for (size_t i = 0; i < shortest; ++i) {
    rows.remaining.push_back(make_tuple(c10::fmap(columns, [&](const Values& c) { return c[i]; })));
  }
  return box(std::move(rows));
}

Value enumerate(const Values& x) {
  Iterator rows{elements(x[0])};
  int64_t count = x[1].isNone() ? 0 : to_integer(x[1], "start");
  for (Value& row : rows.remaining) row = make_tuple({count++, row});
  return box(std::move(rows));
}

bool is_less(const Value& a, const Value& b) { return to_truth(compare("<", a, b)); }

Value extreme(const char* name, bool largest) {
  return make_function([name, largest](const Arguments& arguments) {
    const Values& given = arguments.positional;
    const Values items = given.size() == 1 ? elements(given[0]) : given;
    if (items.empty() || !arguments.named.empty()) fail(name, " takes values, and no keywords.");
    return largest ? std::ranges::max(items, is_less) : std::ranges::min(items, is_less);
  });
}

Value fold(const char* symbol, const Value& items, Value total) {
  for (const Value& item : elements(items)) total = apply_binary(symbol, total, item);
  return total;
}

bool is_instance(const Value& value, const Value& type) {
  if (type.isTuple()) {
    return std::ranges::any_of(elements(type),
                               [&](const Value& t) { return is_instance(value, t); });
  }
  const auto* dotted = unbox<Dotted>(type);
  if (dotted != nullptr && dotted->path == "torch.Tensor") return value.isTensor();
  const std::map<std::string, bool> answers = {
      {"int", is_integer(value)}, {"float", value.isDouble()}, {"bool", value.isBool()},
      {"str", value.isString()},  {"list", value.isList()},    {"tuple", value.isTuple()}};
  for (const auto& [name, answer] : answers) {
    if (type.isSameIdentity(python_member(name).value_or(Value()))) return answer;
  }
  fail("isinstance knows torch.Tensor, int, float, bool, str, list and tuple.");
}

Value dict(const Arguments& arguments) {
  Values pairs;
  if (const Value from = Arguments{arguments.positional}.bind("dict", {"pairs"}, 0)[0];
      !from.isNone()) {
    pairs = elements(from);
    if (from.isGenericDict()) {
      for (Value& key : pairs) key = make_tuple({key, get_item(from, key)});
    }
  }
  for (const auto& [key, value] : arguments.named) pairs.push_back(make_tuple({key, value}));
  return make_dict(pairs);
}

// Standard output is for results.
Value print(const Arguments& arguments) {
  std::cerr << c10::Join(" ", c10::fmap(arguments.positional, to_text)) + "\n";
  return {};
}

void add_builtins(Members& all) {
  const auto add = [&](const char* name, std::vector<std::string> names, size_t required,
                       std::function<Value(const Values&)> body) {
    all[name] = make_function(name, std::move(names), required, std::move(body));
  };
  const auto items = [](const Values& x) { return x[0].isNone() ? Values() : elements(x[0]); };
  all["__name__"] = "model";
  all["zip"] = make_function(zip);
  all["print"] = make_function(print);
  all["dict"] = make_function(dict);
  all["min"] = extreme("min", false);
  all["max"] = extreme("max", true);
  add("int", {"x"}, 1, to_int);
  add("float", {"x"}, 1, to_float);
  add("len", {"x"}, 1, length);
  add("range", {"start", "stop", "step"}, 1, range);
  add("enumerate", {"iterable", "start"}, 1, enumerate);
  add("bool", {"x"}, 1, [](const Values& x) { return to_truth(x[0]); });
  add("str", {"x"}, 1, [](const Values& x) { return to_text(x[0]); });
  add("list", {"iterable"}, 0, [=](const Values& x) { return make_list(items(x)); });
  add("tuple", {"iterable"}, 0, [=](const Values& x) { return make_tuple(items(x)); });
  add("any", {"iterable"}, 1,
      [=](const Values& x) { return std::ranges::any_of(items(x), to_truth); });
  add("all", {"iterable"}, 1,
      [=](const Values& x) { return std::ranges::all_of(items(x), to_truth); });
  add("pow", {"base", "exp"}, 2, [](const Values& x) { return apply_binary("**", x[0], x[1]); });
  add("isinstance", {"x", "type"}, 2, [](const Values& x) { return is_instance(x[0], x[1]); });
  add("sum", {"iterable", "start"}, 1,
      [](const Values& x) { return fold("+", x[0], x[1].isNone() ? 0 : x[1]); });
  add("divmod", {"a", "b"}, 2, [](const Values& x) {
    return make_tuple({apply_binary("//", x[0], x[1]), apply_binary("%", x[0], x[1])});
  });
  add("map", {"function", "iterable"}, 2, [](const Values& x) {
    return box(Iterator{
        c10::fmap(elements(x[1]), [&](const Value& item) { return call(x[0], {{item}}); })});
  });
  add("math.prod", {"iterable"}, 1, [](const Values& x) { return fold("*", x[0], 1); });
  add("round", {"x"}, 1, [](const Values& x) {
    return x[0].isInt() ? x[0].toInt() : truncated(std::nearbyint(detached_real(x[0], "x")));
  });
  add("abs", {"x"}, 1, [](const Values& x) -> Value {
    if (x[0].isTensor()) return x[0].toTensor().abs();
    return apply_unary(std::signbit(to_real(x[0], "The argument of abs")) ? "-" : "+", x[0]);
  });
  add("reversed", {"sequence"}, 1, [](const Values& x) -> Value {
    if (x[0].isTensor()) return x[0].toTensor().flip(0);
    const Values forward = elements(x[0]);
    return box(Iterator{{forward.rbegin(), forward.rend()}});
  });
  add("sorted", {"iterable"}, 1, [](const Values& x) {
    Values sorted = elements(x[0]);
    std::ranges::stable_sort(sorted, is_less);
    return make_list(sorted);
  });
}

void add_math(Members& all) {
  all["math.pi"] = std::numbers::pi;
  all["math.tau"] = 2 * std::numbers::pi;
  all["math.e"] = std::numbers::e;
  all["math.inf"] = std::numeric_limits<double>::infinity();
  all["math.nan"] = std::numeric_limits<double>::quiet_NaN();

  const auto add = [&](const std::string& name, std::vector<std::string> names, size_t required,
                       auto body) {
    const std::string path = "math." + name;
    all[path] = make_function(path, std::move(names), required, [path, body](const Values& x) {
      std::vector<double> numbers;
      for (const Value& value : x) {
        if (numbers.empty() || !value.isNone())
          numbers.push_back(to_real(value, "The argument of " + path));
      }
      Value result = body(numbers);
      const auto is_finite = [](double number) { return std::isfinite(number); };
      if (result.isDouble() && !is_finite(result.toDouble()) &&
          std::ranges::all_of(numbers, is_finite)) {
        raise("ValueError", path + " has no finite value at " + to_text(numbers[0]));
      }
      return result;
    });
  };
  using Numbers = const std::vector<double>&;
  const std::map<std::string, double (*)(double)> of_one = {
      {"exp", std::exp},      {"expm1", std::expm1},   {"log1p", std::log1p}, {"log2", std::log2},
      {"log10", std::log10},  {"sqrt", std::sqrt},     {"sin", std::sin},     {"cos", std::cos},
      {"tan", std::tan},      {"asin", std::asin},     {"acos", std::acos},   {"atan", std::atan},
      {"sinh", std::sinh},    {"cosh", std::cosh},     {"tanh", std::tanh},   {"asinh", std::asinh},
      {"acosh", std::acosh},  {"atanh", std::atanh},   {"erf", std::erf},     {"erfc", std::erfc},
      {"gamma", std::tgamma}, {"lgamma", std::lgamma}, {"fabs", std::fabs}};
  for (const auto& [name, f] : of_one) add(name, {"x"}, 1, [f](Numbers x) { return f(x[0]); });
  const std::map<std::string, double (*)(double, double)> of_two = {{"pow", std::pow},
                                                                    {"atan2", std::atan2},
                                                                    {"hypot", std::hypot},
                                                                    {"fmod", std::fmod},
                                                                    {"copysign", std::copysign}};
  for (const auto& [name, f] : of_two)
    add(name, {"x", "y"}, 2, [f](Numbers x) { return f(x[0], x.at(1)); });
  add("log", {"x", "base"}, 1,
      [](Numbers x) { return std::log(x[0]) / (x.size() > 1 ? std::log(x[1]) : 1); });
  add("floor", {"x"}, 1, [](Numbers x) { return truncated(std::floor(x[0])); });
  add("ceil", {"x"}, 1, [](Numbers x) { return truncated(std::ceil(x[0])); });
  add("isnan", {"x"}, 1, [](Numbers x) { return std::isnan(x[0]); });
  add("isinf", {"x"}, 1, [](Numbers x) { return std::isinf(x[0]); });
  add("isfinite", {"x"}, 1, [](Numbers x) { return std::isfinite(x[0]); });
}

std::optional<Value> list_method(const Value& list, const std::string& name) {
  if (name == "append" || name == "extend") {
    return make_function(name, {"x"}, 1, [list, name](const Values& x) {
      apply_in_place("+", list, name == "append" ? make_tuple(x) : x[0]);
      return Value();
    });
  }
  if (name == "index") {
    return make_function(name, {"x"}, 1, [list](const Values& x) {
      const Values items = elements(list);
      const auto found = std::ranges::find_if(
          items, [&](const Value& item) { return to_truth(compare("==", item, x[0])); });
      if (found == items.end()) fail(in_quotes(to_text(x[0])), " is not in the list.");
      return static_cast<int64_t>(found - items.begin());
    });
  }
  if (name != "pop") return std::nullopt;
  return make_function(name, {}, 0, [list](const Values&) {
    Value last = get_item(list, -1);
    list.toList().pop_back();
    return last;
  });
}

// For a dict, and for the data.
std::optional<Value> mapping_method(const Value& mapping, const std::string& name) {
  if (name == "get") {
    return make_function(name, {"key", "default"}, 1, [mapping](const Values& x) {
      return to_truth(compare("in", x[0], mapping)) ? get_item(mapping, x[0]) : x[1];
    });
  }
  if (name != "keys" && name != "values" && name != "items") return std::nullopt;
  return make_function(name, {}, 0, [mapping, name](const Values&) {
    const auto* run = unbox<Run*>(mapping);
    return make_list(c10::fmap(
        elements(run != nullptr ? (*run)->column_names() : mapping), [&](const Value& key) {
          if (name == "keys") return key;
          return name == "values" ? get_item(mapping, key)
                                  : make_tuple({key, get_item(mapping, key)});
        }));
  });
}

Value format(std::string_view pattern, const Values& fields) {
  std::string text;
  for (size_t used = 0, brace = 0; (brace = pattern.find_first_of("{}")) != std::string::npos;) {
    if (!pattern.substr(brace).starts_with("{}") || used == fields.size()) {
      fail("format takes one value for each plain {}. Use an f-string.");
    }
    text.append(pattern.substr(0, brace)).append(to_text(fields[used++]));
    pattern.remove_prefix(brace + 2);
  }
  return text.append(pattern);
}

}  // namespace

std::optional<Value> python_member(const std::string& path) {
  static const Members members = [] {
    Members all;
    add_builtins(all);
    add_math(all);
    return all;
  }();
  const auto found = members.find(path);
  return found != members.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Value> python_attribute(const Value& object, const std::string& name) {
  if (object.isList()) return list_method(object, name);
  if (object.isGenericDict() || unbox<Run*>(object) != nullptr) return mapping_method(object, name);
  if (object.isString() && name == "format") {
    return make_function(
        [object](const Arguments& x) { return format(object.toStringRef(), x.positional); });
  }
  if (object.isString() && name == "join") {
    return make_function(name, {"iterable"}, 1, [object](const Values& x) {
      const auto text = [](const Value& item) { return to_string(item, "An item to join"); };
      return c10::Join(object.toStringRef(), c10::fmap(elements(x[0]), text));
    });
  }
  if (object.isTuple()) {
    const auto& fields = object.toTupleRef().type()->schema();
    if (const auto i = fields ? fields->argumentIndexWithName(name) : std::nullopt)
      return get_item(object, *i);
  }
  return std::nullopt;
}

}  // namespace bayesgpu::script
