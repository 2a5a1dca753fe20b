#include "csrc/scope/log_density.h"

#include <ATen/ops/ones_like.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <optional>
#include <stdexcept>

#include "csrc/scope/model_scope.h"
#include "csrc/scope/vmap.h"

namespace bayesgpu {
namespace {

// Not detach(), which would leave an inference tensor one.
at::Tensor leaf_sharing(const at::Tensor& position) {
  return position.new_empty({0})
      .set_(position.storage(), position.storage_offset(), position.sizes(), position.strides())
      .requires_grad_();
}

at::Tensor gradient_of(const at::Tensor& value, const at::Tensor& leaf) {
  at::Tensor gradient;
  if (value.requires_grad()) {
    const at::Tensor seed = at::ones_like(value, at::MemoryFormat::Contiguous);
    // The graph is retained because a captured tensor may hang from one that the caller needs.
    gradient = torch::autograd::grad({value}, {leaf}, {seed}, /*retain_graph=*/true,
                                     /*create_graph=*/false, /*allow_unused=*/true)[0];
  }
  return gradient.defined() ? gradient : at::zeros_like(leaf);
}

}  // namespace

ValueAndGradient differentiate(const LogDensity& density, const at::Tensor& position,
                               CallObserver* observer) {
  const c10::InferenceMode autograd_on(false);
  const at::Tensor leaf = leaf_sharing(position);
  ValueAndGradient result;
  {
    ModelScope scope({position.device(), density.writes_in_place, observer});
    result.value = scope.result(density.function(leaf));
    result.gradient = gradient_of(result.value, leaf);
  }
  result.value = result.value.detach();
  return result;
}

ValueAndGradient differentiate_batch(const LogDensity& density, const at::Tensor& positions,
                                     ConstantCache* constants, CallObserver* observer) {
  const c10::InferenceMode autograd_on(false);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  const at::Tensor leaf = leaf_sharing(positions);
  const at::Tensor values = vmap(
      [&](const Tensors& position) -> Tensors {
        ModelScope scope({positions.device(), density.writes_in_place, observer, constants});
        return {scope.result(density.function(position[0]))};
      },
      {leaf})[0];
  // The backward pass needs no adjusting, so it pays for a scope only to be observed.
  std::optional<ModelScope> scope;
  if (observer != nullptr) scope.emplace(ScopeSettings{positions.device(), false, observer});
  return {values.detach(), gradient_of(values, leaf)};
}

bool is_rejection(const std::exception& error) {
  return dynamic_cast<const c10::LinAlgError*>(&error) != nullptr ||
         dynamic_cast<const c10::ValueError*>(&error) != nullptr ||
         dynamic_cast<const std::domain_error*>(&error) != nullptr;
}

std::string message_of(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

}  // namespace bayesgpu
