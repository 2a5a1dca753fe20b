#include "csrc/scope/vmap.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <c10/util/ScopeExit.h>

#include "csrc/scope/silence.h"

namespace bayesgpu {
namespace {

namespace functorch = at::functorch;

at::Tensor with_batch_axis(const at::Tensor& tensor, int64_t level, int64_t size) {
  const auto* batched = functorch::maybeGetBatchedImpl(tensor);
  if (batched != nullptr && batched->level() == level) {
    return batched->bdim() == 0 ? batched->value() : batched->value().movedim(batched->bdim(), 0);
  }
  at::DimVector shape(tensor.sizes());
  shape.insert(shape.begin(), size);
  return tensor.expand(shape);
}

}  // namespace

Tensors vmap(c10::function_ref<Tensors(const Tensors&)> function, const Tensors& inputs) {
  const int64_t size = inputs.at(0).size(0);
  Tensors results;
  int64_t level = 0;
  {
    // vmap warns whenever it loops over an operator that has no batching rule.
    const Silence silence;
    level = functorch::initAndPushDynamicLayer(functorch::TransformType::Vmap, size,
                                               functorch::RandomnessType::Error);
    const auto pop = c10::make_scope_exit([] { functorch::popDynamicLayerAndDeleteMetadata(); });
    Tensors slices;
    for (const at::Tensor& input : inputs)
      slices.push_back(functorch::addBatchDim(input, 0, level));
    results = function(slices);
  }
  for (at::Tensor& result : results) result = with_batch_axis(result, level, size);
  return results;
}

at::Tensor unbatched(const at::Tensor& tensor) {
  const auto* batched = functorch::maybeGetBatchedImpl(tensor);
  return batched == nullptr ? tensor : unbatched(batched->value());
}

}  // namespace bayesgpu
