#pragma once
#include <ATen/core/enum_tag.h>
#include <ATen/core/ivalue.h>
#include <c10/util/FunctionRef.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace c10 {
class OperatorHandle;
struct FunctionSchema;
}  // namespace c10

namespace bayesgpu::compiler {

/// An ATen operator with arguments. Its tensors may stand alone or in lists.
class AtenCall {
 public:
  AtenCall(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments);

  const c10::FunctionSchema& schema() const;
  bool has_tag(at::Tag tag) const;
  /// "add" for aten::add_.Tensor. Operators from elsewhere keep their namespace.
  std::string_view name() const;

  /// The arguments that the operator writes to.
  std::vector<at::Tensor> written() const;
  /// The same call with each tensor replaced, in the order of `tensors_in`.
  AtenCall with_tensors(c10::function_ref<at::Tensor(const at::Tensor&)> replace) const;
  /// The same call of the operator that returns its result, if this is the in-place form of one.
  std::optional<AtenCall> out_of_place() const;
  std::vector<at::Tensor> run() const;

  std::vector<c10::IValue> arguments;

 private:
  std::shared_ptr<const c10::OperatorHandle> op_;
};

/// The defined tensors among the values.
std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values);

void replace_all_tensors(c10::IValue& value,
                         c10::function_ref<at::Tensor(const at::Tensor&)> replace);

const c10::FunctionSchema& schema_of(const c10::OperatorHandle& op);

}  // namespace bayesgpu::compiler
