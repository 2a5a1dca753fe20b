#pragma once
#include <optional>
#include <string>

#include "csrc/script/value.h"

// What a source file can name. Each lookup is empty if there is no such thing.

namespace bayesgpu::script {

/// Such as "len" or "math.pi".
std::optional<Value> python_member(const std::string& path);
/// A method of a list, dict or str, or a field of a tuple.
std::optional<Value> python_attribute(const Value& object, const std::string& name);

/// Such as "torch.linalg.cholesky".
std::optional<Value> torch_member(const std::string& path);
std::optional<Value> tensor_attribute(const at::Tensor& tensor, const std::string& name);

}  // namespace bayesgpu::script
