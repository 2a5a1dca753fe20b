#pragma once
#include <optional>
#include <string_view>

#include "csrc/script/value.h"

// Python's operators, on numbers, tensors and containers.

namespace bayesgpu::script {

Value apply_unary(std::string_view symbol, const Value& operand);
Value apply_binary(std::string_view symbol, const Value& left, const Value& right);
/// `left += right` and its kind, which write into a tensor or a list.
Value apply_in_place(std::string_view symbol, const Value& left, const Value& right);
Value compare(std::string_view symbol, const Value& left, const Value& right);

Value get_item(const Value& object, const Value& index);
void set_item(const Value& object, const Value& index, const Value& value);
Value make_dict(const Values& pairs);

}  // namespace bayesgpu::script
