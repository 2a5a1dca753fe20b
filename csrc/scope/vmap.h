#pragma once
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <vector>

namespace bayesgpu {

using Tensors = std::vector<at::Tensor>;

/// Applies `function` to all slices of `inputs` along axis 0 at once, as torch.vmap does. Every
/// result has that axis first.
Tensors vmap(c10::function_ref<Tensors(const Tensors&)> function, const Tensors& inputs);

}  // namespace bayesgpu
