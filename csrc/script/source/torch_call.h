#pragma once
#include <string>

#include "csrc/script/value.h"

// Calls from Python's spelling into LibTorch's table of operators.

namespace bayesgpu::script {

/// Whether there is an operator `aten::name`.
bool is_torch_operator(const std::string& name);

/// Calls the overload of `aten::name` that the arguments fit, as a method of `self` if given.
Value call_torch(const std::string& name, const Arguments& arguments, const Value* self = nullptr);

}  // namespace bayesgpu::script
