#include <ATen/ScalarOps.h>
#include <ATen/ops/_unique2.h>

#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "csrc/script/source/library.h"
#include "csrc/script/source/operators.h"
#include "csrc/script/source/torch_call.h"

namespace bayesgpu::script {
namespace {

// PyTorch takes Python's types for dtypes. Any other value is returned as it is.
Value as_dtype(const Value& value) {
  for (const auto& [type, dtype] : {std::pair{"float", at::kDouble}, std::pair{"int", at::kLong},
                                    std::pair{"bool", at::kBool}}) {
    if (value.isSameIdentity(python_member(type).value_or(Value()))) return box(dtype);
  }
  return value;
}

// The operator takes the two lists of axes that `dims` stands for.
Arguments with_contracted_axes(const Arguments& arguments) {
  const Values x = arguments.bind("tensordot", {"a", "b", "dims"}, 2);
  if (is_sequence(x[2])) return {{x[0], x[1], get_item(x[2], 0), get_item(x[2], 1)}};
  const int64_t count = x[2].isNone() ? 2 : to_integer(x[2], "dims");
  if (count < 0 || count > to_tensor(x[0], "a").dim())
    fail("tensordot cannot sum ", count, " axes.");
  Values last;
  Values first;
  for (int64_t axis = 0; axis < count; ++axis) {
    last.emplace_back(axis - count);
    first.emplace_back(axis);
  }
  return {{x[0], x[1], make_list(last), make_list(first)}};
}

// Where Python's function differs from the operator of its name.
Value call_as_python(const std::string& name, Arguments arguments, const Value* self) {
  arguments.take("requires_grad");
  for (auto& [keyword, value] : arguments.named) {
    if (keyword == "dtype") value = as_dtype(value);
  }
  Values& positional = arguments.positional;
  if (name == "to") positional = c10::fmap(positional, as_dtype);
  if (name == "to" && !positional.empty() &&
      (positional[0].isDevice() || positional[0].isString())) {
    positional.erase(positional.begin());  // The fit chooses the device.
  }
  const size_t given = positional.size() + (self != nullptr ? 1 : 0);
  if (name == "norm" && given == 1) {
    arguments.named.emplace_back("p", arguments.take("p").value_or(2));
  }
  if (name == "tensordot") return call_torch(name, with_contracted_axes(arguments), self);
  if (name == "nonzero" && to_truth(arguments.take("as_tuple").value_or(false))) {
    return call_torch("nonzero_numpy", arguments, self);
  }
  const bool arithmetic = name == "add" || name == "sub" || name == "mul" || name == "div";
  if (arithmetic && self == nullptr && given == 2 && is_number(positional[0])) {
    positional[0] = at::native::wrapped_scalar_tensor(positional[0].toScalar());
  }
  return call_torch(name, arguments, self);
}

Value operator_function(const std::string& name, std::optional<Value> self = {}) {
  return make_function([name, self = std::move(self)](Arguments arguments) {
    return call_as_python(name, std::move(arguments), self ? &*self : nullptr);
  });
}

Value tensor_maker(const std::string& name, bool copies) {
  return make_function([name, copies](const Arguments& arguments) -> Value {
    const Values given = arguments.bind(name, {"data", "dtype", "device", "requires_grad"}, 1);
    at::Tensor tensor = to_tensor(given[0], "The data of " + name);
    if (copies && given[0].isTensor()) tensor = tensor.clone();
    if (given[1].isNone()) return tensor;
    return call_as_python("to", {{tensor}, {{"dtype", given[1]}}}, nullptr);
  });
}

Value unique(const at::Tensor& tensor, const Value& return_inverse, const Value& return_counts) {
  const auto [values, inverse, counts] =
      at::_unique2(tensor, true, to_truth(return_inverse), to_truth(return_counts));
  Values results{values};
  if (to_truth(return_inverse)) results.emplace_back(inverse);
  if (to_truth(return_counts)) results.emplace_back(counts);
  return results.size() == 1 ? results[0] : make_tuple(results);
}

// Of float64, which every floating type is in a model.
Value finfo(const Values& /*type*/) {
  using Limits = std::numeric_limits<double>;
  return make_named_tuple({"eps", "tiny", "max", "min"},
                          {Limits::epsilon(), Limits::min(), Limits::max(), Limits::lowest()});
}

const std::map<std::string, at::ScalarType>& dtypes() {
  static const std::map<std::string, at::ScalarType> all = {
      {"float64", at::kDouble}, {"double", at::kDouble}, {"float32", at::kDouble},
      {"float", at::kDouble},   {"int64", at::kLong},    {"long", at::kLong},
      {"int32", at::kInt},      {"int", at::kInt},       {"int16", at::kShort},
      {"int8", at::kChar},      {"uint8", at::kByte},    {"bool", at::kBool}};
  return all;
}

const std::map<std::string, Value>& special_members() {
  static const auto all = [] {
    const Value identity =
        make_function("decorator", {"function"}, 1, [](const Values& x) { return x[0]; });
    const Value ignored = make_function([](const Arguments&) { return Value(); });
    const auto always = [](const Value& value) {
      return make_function([value](const Arguments&) { return value; });
    };
    std::map<std::string, Value> members = {
        {"pi", std::numbers::pi},
        {"e", std::numbers::e},
        {"inf", std::numeric_limits<double>::infinity()},
        {"nan", std::numeric_limits<double>::quiet_NaN()},
        {"newaxis", Value()},
        {"tensor", tensor_maker("torch.tensor", true)},
        {"as_tensor", tensor_maker("torch.as_tensor", false)},
        {"is_tensor",
         make_function("is_tensor", {"obj"}, 1, [](const Values& x) { return x[0].isTensor(); })},
        {"unique",
         make_function(
             "unique", {"input", "sorted", "return_inverse", "return_counts"}, 1,
             [](const Values& x) { return unique(to_tensor(x[0], "input"), x[2], x[3]); })},
        {"finfo", make_function("finfo", {"type"}, 0, finfo)},
        {"numel", make_function("numel", {"input"}, 1,
                                [](const Values& x) { return to_tensor(x[0], "input").numel(); })},
        {"Size", python_member("tuple").value_or(Value())},
        {"device", always(at::Device(at::kCPU))},
        {"get_default_dtype", always(box(at::kDouble))},
        // These would change the host program, and nothing in a model.
        {"set_default_dtype", ignored},
        {"set_num_threads", ignored},
        {"manual_seed", ignored},
        {"jit.script", identity},
        {"jit.export", identity},
        {"jit.annotate", make_function("annotate", {"the_type", "the_value"}, 2,
                                       [](const Values& x) { return x[1]; })},
        {"nn.functional.logsigmoid", operator_function("log_sigmoid")}};
    for (const auto& [name, dtype] : dtypes()) members.emplace(name, box(dtype));
    // Others of this module take their arguments in another order than the operator.
    for (const char* name :
         {"softplus", "softmax", "log_softmax", "sigmoid", "tanh", "relu", "elu", "gelu", "silu",
          "leaky_relu", "one_hot", "pad", "linear", "conv1d", "conv2d", "cosine_similarity"}) {
      members.emplace(std::string("nn.functional.") + name, operator_function(name));
    }
    return members;
  }();
  return all;
}

Value shape_of(const at::Tensor& tensor) {
  return make_tuple(Values(tensor.sizes().begin(), tensor.sizes().end()));
}

Value to_python(const at::Tensor& tensor, const std::string& subject) {
  if (tensor.dim() > 0) {
    return make_list(
        c10::fmap(tensor.unbind(), [&](const at::Tensor& x) { return to_python(x, subject); }));
  }
  return tensor.is_floating_point() ? Value(to_real(tensor, subject)) : Value(tensor.item());
}

}  // namespace

std::optional<Value> torch_member(const std::string& path) {
  if (!path.starts_with("torch.")) return std::nullopt;
  std::string name = path.substr(6);
  const auto special = special_members().find(name);
  if (special != special_members().end()) return special->second;
  for (const std::string_view module : {"linalg.", "special.", "fft."}) {
    if (name.starts_with(module)) name[module.size() - 1] = '_';
  }
  if (!is_torch_operator(name)) return std::nullopt;
  return operator_function(name);
}

std::optional<Value> tensor_attribute(const at::Tensor& tensor, const std::string& name) {
  const auto method = [&](std::vector<std::string> names, const auto& body) {
    return make_function(name, std::move(names), 0,
                         [tensor, body](const Values& x) -> Value { return body(tensor, x); });
  };
  const auto returning = [&](const Value& value) {
    return make_function(name, {}, 0, [value](const Values&) { return value; });
  };
  if (name == "shape") return shape_of(tensor);
  if (name == "ndim") return tensor.dim();
  if (name == "dtype") return box(tensor.is_floating_point() ? at::kDouble : tensor.scalar_type());
  if (name == "device") return at::Device(at::kCPU);
  if (name == "T") return tensor.numpy_T();
  if (name == "mT") return tensor.mT();
  if (name == "data") return tensor.detach();
  if (name == "dim") return returning(tensor.dim());
  if (name == "numel") return returning(tensor.numel());
  if (name == "cpu" || name == "cuda") return returning(tensor);
  if (name == "type") return operator_function("to", tensor);
  if (name == "new_tensor") {
    return method({"data"}, [](const at::Tensor& self, const Values& x) {
      return to_tensor(x[0], "The data of new_tensor").to(self.scalar_type(), false, true);
    });
  }
  if (name == "size") {
    return method({"dim"}, [](const at::Tensor& self, const Values& x) {
      return x[0].isNone() ? shape_of(self) : Value(self.size(to_integer(x[0], "dim")));
    });
  }
  if (name == "unique") {
    return method({"sorted", "return_inverse", "return_counts"},
                  [](const at::Tensor& self, const Values& x) { return unique(self, x[1], x[2]); });
  }
  if (name == "item" || name == "tolist") {
    return method({}, [name](const at::Tensor& self, const Values&) {
      return to_python(name == "item" ? self.reshape({}) : self, "The tensor in " + name + "()");
    });
  }
  if (const auto dtype = dtypes().find(name); dtype != dtypes().end()) {
    return method(
        {}, [dtype](const at::Tensor& self, const Values&) { return self.to(dtype->second); });
  }
  if (!is_torch_operator(name)) return std::nullopt;
  return operator_function(name, tensor);
}

}  // namespace bayesgpu::script
