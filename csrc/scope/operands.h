#pragma once
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <algorithm>
#include <span>
#include <vector>

namespace bayesgpu {

/// The arguments of a boxed call, which are the last entries of its stack.
inline std::span<c10::IValue> last_entries(std::vector<c10::IValue>& stack, size_t count) {
  return std::span(stack).last(count);
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

/// Whether the operator only makes another view of its first argument.
inline bool is_view(const c10::FunctionSchema& schema) {
  return !schema.arguments().empty() && schema.arguments()[0].alias_info() != nullptr &&
         !is_written(schema.arguments()[0]);
}

/// Calls `visit` on the defined tensors in an argument or result, which may be a list.
template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isList()) {
    for (const c10::IValue& entry : value.toListRef()) for_each_tensor(entry, visit);
  }
}

template <class Predicate>
bool any_tensor(std::span<const c10::IValue> values, const Predicate& predicate) {
  bool found = false;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { found = found || predicate(tensor); });
  }
  return found;
}

/// Replaces the tensors in `value` for which `wanted` holds. The caller's lists stay as they are.
template <class Predicate, class Replace>
void replace_tensors(c10::IValue& value, const Predicate& wanted, const Replace& replace) {
  if (!any_tensor({&value, 1}, wanted)) return;
  if (value.isTensor()) {
    value = replace(value.toTensor());
    return;
  }
  c10::impl::GenericList list(value.toList().elementType());
  for (c10::IValue entry : value.toListRef()) {
    replace_tensors(entry, wanted, replace);
    list.push_back(std::move(entry));
  }
  value = list;
}

/// Whether the tensor stands for a plain number, such as the 2 in Python's `x * 2`.
inline bool is_wrapped_number(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->is_wrapped_number();
}

/// Identifies the memory of a tensor and all its views; null if it has none of its own.
inline const c10::StorageImpl* storage_of(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
}

}  // namespace bayesgpu
