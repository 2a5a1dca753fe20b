#pragma once
#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

#include "csrc/scope/operands.h"

namespace bayesgpu {

/// Whether a leaf call must bring the values of a tensor for which `matters` holds to the host.
template <class Predicate>
bool reads_on_host(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments,
                   const Predicate& matters) {
  const std::string& name = op.schema().name();
  if (name == "aten::index" || name.find("index_put") != std::string::npos) {
    return any_tensor(arguments.subspan(1, 1), [&](const at::Tensor& index) {
      return index.scalar_type() == at::kBool && matters(index);
    });
  }
  return (op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape) ||
          name == "aten::_linalg_check_errors") &&
         any_tensor(arguments, matters);
}

}  // namespace bayesgpu
