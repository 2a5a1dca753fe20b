#pragma once
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <vector>

namespace bayesgpu {

using Tensors = std::vector<at::Tensor>;

/// Applies `function` to all slices of `inputs` along axis 0 at once, as torch.vmap does. Every
/// result has that axis first.
Tensors vmap(c10::function_ref<Tensors(const Tensors&)> function, const Tensors& inputs);

/// Whether the tensor is one slice of a batch, inside `vmap`.
inline bool is_batched(const at::Tensor& tensor) {
  return tensor.key_set().has(c10::DispatchKey::FuncTorchBatched);
}

/// The tensor that holds all slices of a batched tensor; any other tensor itself.
at::Tensor unbatched(const at::Tensor& tensor);

}  // namespace bayesgpu
