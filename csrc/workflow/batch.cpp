#include "csrc/workflow/batch.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>

#include <limits>

#include "csrc/distributions/axes.h"
#include "csrc/scope/log_density.h"
#include "csrc/scope/silence.h"

namespace bayesgpu::workflow {
namespace {

namespace functorch = at::functorch;

c10::impl::ForceDispatchKeyGuard leave_run() {
  using Key = c10::DispatchKey;
  const c10::DispatchKeySet own{Key::DeferredInit, Key::FuncTorchDynamicLayerFrontMode,
                                Key::FuncTorchDynamicLayerBackMode};
  const auto keys = c10::impl::tls_local_dispatch_key_set();
  return {keys.included_ - own, keys.excluded_ | own};
}

}  // namespace

Tensors Batch::map(int64_t count, Tensors inputs, const std::vector<at::IntArrayRef>& shapes,
                   at::Device device, Function function) {
  const auto options = at::device(device).dtype(at::kDouble);
  for (at::Tensor& input : inputs) input = input.to(device);
  inputs.push_back(at::empty({count}, options));  // vmap needs one input at least.
  try {
    Tensors results = vmap(
        [&](const Tensors& row) {
          const int64_t level = functorch::maybeGetBatchedImpl(row.back())->level();
          return Batch(device, count, level).run(function, row);
        },
        inputs);
    for (at::Tensor& result : results) result = result.detach().to(options);
    return results;
  } catch (const c10::Error&) {  // The model branches, or rejects some row.
    const Silence silence;
    Tensors results;
    for (const at::IntArrayRef shape : shapes) {
      results.push_back(
          at::full(joined(count, shape), std::numeric_limits<double>::quiet_NaN(), options));
    }
    for (int64_t draw = 0; draw < count; ++draw) {
      Tensors row;
      for (const at::Tensor& input : inputs) row.push_back(input[draw]);
      try {
        const Tensors found = Batch(device, 1, std::nullopt).run(function, row);
        for (size_t i = 0; i < found.size(); ++i) results[i][draw].copy_(found[i].detach());
      } catch (const std::exception& error) {
        if (!is_rejection(error)) throw;
      }
    }
    return results;
  }
}

Tensors Batch::run(Function function, const Tensors& row) {
  Tensors results = function(*this, row);
  for (at::Tensor& result : results) result = scope_.result(result);
  return results;
}

Tensors Batch::outside(const Distribution& distribution, at::IntArrayRef shape,
                       c10::function_ref<Tensors(const Distribution&, at::IntArrayRef)> make) {
  const int64_t batch_axes = std::ssize(shape) - distribution.event_axes();
  const Distribution all = distribution.map([&](const at::Tensor& given, int64_t event_axes) {
    at::Tensor tensor = scope_.result(given);
    const auto guard = leave_run();
    if (const auto* batched = functorch::maybeGetBatchedImpl(tensor)) {
      tensor = batched->value().movedim(batched->bdim(), 0);
      while (tensor.dim() < 1 + batch_axes + event_axes) tensor = tensor.unsqueeze(1);
    }
    return tensor.detach().to(device_);
  });
  const auto guard = leave_run();
  Tensors results = make(all, joined(size_, shape));
  for (at::Tensor& result : results) {
    result = level_ ? functorch::addBatchDim(result, 0, *level_) : result[0];
  }
  return results;
}

}  // namespace bayesgpu::workflow
