#include "csrc/compiler/record/aten_call.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "csrc/scope/operands.h"

namespace bayesgpu::compiler {

const c10::FunctionSchema& schema_of(const c10::OperatorHandle& op) { return op.schema(); }

std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

void replace_all_tensors(c10::IValue& value,
                         c10::function_ref<at::Tensor(const at::Tensor&)> replace) {
  replace_tensors(value, [](const at::Tensor&) { return true; }, replace);
}

AtenCall::AtenCall(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments)
    : arguments(std::move(arguments)), op_(std::make_shared<c10::OperatorHandle>(op)) {}

const c10::FunctionSchema& AtenCall::schema() const { return op_->schema(); }

bool AtenCall::has_tag(at::Tag tag) const { return op_->hasTag(tag); }

std::string_view AtenCall::name() const {
  constexpr std::string_view kNamespace = "aten::";
  std::string_view name = schema().name();
  if (!name.starts_with(kNamespace)) return name;
  name.remove_prefix(kNamespace.size());
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

std::vector<at::Tensor> AtenCall::written() const {
  std::vector<c10::IValue> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(schema().arguments()[i])) values.push_back(arguments[i]);
  }
  return tensors_in(values);
}

AtenCall AtenCall::with_tensors(c10::function_ref<at::Tensor(const at::Tensor&)> replace) const {
  AtenCall call = *this;
  for (c10::IValue& argument : call.arguments) replace_all_tensors(argument, replace);
  return call;
}

std::optional<AtenCall> AtenCall::out_of_place() const {
  if (!schema().name().ends_with('_')) return std::nullopt;
  const auto same_type = [](const c10::Argument& a, const c10::Argument& b) {
    return *a.type() == *b.type();
  };
  // The second spelling is pow's.
  for (const std::string& overload :
       {schema().overload_name(), "Tensor_" + schema().overload_name()}) {
    const auto twin =
        c10::Dispatcher::singleton().findSchema({"aten::" + std::string(name()), overload});
    if (twin && std::ranges::equal(twin->schema().arguments(), schema().arguments(), same_type)) {
      return AtenCall(*twin, arguments);
    }
  }
  return std::nullopt;
}

std::vector<at::Tensor> AtenCall::run() const {
  std::vector<c10::IValue> stack = arguments;
  op_->callBoxed(stack);
  return tensors_in(stack);
}

}  // namespace bayesgpu::compiler
