#include "csrc/scope/model_scope.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include <stdexcept>
#include <utility>

#include "csrc/scope/call_observer.h"
#include "csrc/scope/constant_cache.h"
#include "csrc/scope/operands.h"
#include "csrc/scope/vmap.h"

namespace bayesgpu {
namespace {

using Stack = std::vector<c10::IValue>;
using Arguments = std::span<c10::IValue>;

constexpr auto kScopeKey = c10::DispatchKey::DeferredInit;
// vmap's key outranks ours, so it is excluded except while a call is passed on.
constexpr auto kVmapKey = c10::DispatchKey::FuncTorchDynamicLayerFrontMode;

thread_local ModelScope* current_scope = nullptr;

c10::impl::ForceDispatchKeyGuard bypass_scope() {
  const auto keys = c10::impl::tls_local_dispatch_key_set();
  return {keys.included_, keys.excluded_.add(kScopeKey).remove(kVmapKey)};
}

bool is_composite(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CPU);
}

bool is_narrow_float(at::ScalarType type) {
  return at::isFloatingType(type) && type != at::kDouble;
}

at::Tensor to_float64(const at::Tensor& tensor) { return tensor.to(at::kDouble); }

c10::IValue* find_argument(const c10::FunctionSchema& schema, Arguments arguments,
                           std::string_view name) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (schema.arguments()[i].name() == name) return &arguments[i];
  }
  return nullptr;
}

template <class Predicate, class Replace>
void replace_reads(const c10::FunctionSchema& schema, Arguments arguments, const Predicate& wanted,
                   const Replace& replace) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(schema.arguments()[i])) replace_tensors(arguments[i], wanted, replace);
  }
}

// Only tensors from outside the scope can be narrow, or inference tensors, which autograd refuses.
void widen_operands(const c10::FunctionSchema& schema, Arguments arguments) {
  replace_reads(
      schema, arguments,
      [](const at::Tensor& tensor) {
        return !is_wrapped_number(tensor) &&
               (is_narrow_float(tensor.scalar_type()) || tensor.is_inference());
      },
      [](const at::Tensor& tensor) {
        return is_narrow_float(tensor.scalar_type()) ? to_float64(tensor.detach()) : tensor.clone();
      });
}

// Only the operator knows whether it turns integers into the default dtype, so it is tried.
bool computes_in_float32(const c10::OperatorHandle& op, Arguments arguments) {
  const auto is_float = [](const at::Tensor& tensor) { return tensor.is_floating_point(); };
  const auto sets_type = [&](const at::Tensor& tensor) {
    return is_float(tensor) && !is_wrapped_number(tensor);
  };
  if (op.schema().is_mutable() || any_tensor(arguments, sets_type)) return false;

  // Indexing keeps the type, and an observer should see a bad index before ATen does.
  if (op.schema().argumentIndexWithName("index") || op.schema().argumentIndexWithName("indices")) {
    return false;
  }

  Stack trial(arguments.begin(), arguments.end());
  {
    const auto bypass = bypass_scope();
    op.callBoxed(trial);
  }
  const bool has_fraction =
      any_tensor(arguments, is_float) || std::ranges::any_of(arguments, &c10::IValue::isDouble);
  const bool may_compare = has_fraction && op.hasTag(at::Tag::pointwise);
  return any_tensor(trial, [&](const at::Tensor& result) {
    return is_narrow_float(result.scalar_type()) ||
           (may_compare && result.scalar_type() == at::kBool && arguments.size() == 2);
  });
}

void widen_result(const c10::OperatorHandle& op, Arguments arguments) {
  c10::IValue* dtype = find_argument(op.schema(), arguments, "dtype");
  if (dtype != nullptr && dtype->isInt()) {
    if (is_narrow_float(dtype->toScalarType())) *dtype = at::kDouble;
  } else if (computes_in_float32(op, arguments)) {
    if (dtype != nullptr) *dtype = at::kDouble;
    replace_reads(op.schema(), arguments, std::not_fn(is_wrapped_number), to_float64);
  }
}

bool varies(const at::Tensor& tensor) { return is_batched(tensor) || tensor.requires_grad(); }

}  // namespace

ModelScope::ModelScope(const ScopeSettings& settings) : settings_(settings), outer_(current_scope) {
  // On first use, because a key takes only one fallback and a host program may want this one.
  static const auto registration = c10::Dispatcher::singleton().registerFallback(
      kScopeKey, c10::KernelFunction::makeFromBoxedFunction<&ModelScope::fallback>(), "bayesgpu");

  current_scope = this;
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  c10::impl::tls_set_dispatch_key_included(kScopeKey, true);
  c10::impl::tls_set_dispatch_key_excluded(kScopeKey, false);
  c10::impl::tls_set_dispatch_key_excluded(kVmapKey, true);
  if (settings_.constants != nullptr) settings_.constants->begin_evaluation();
}

ModelScope::~ModelScope() { current_scope = outer_; }

at::Tensor ModelScope::result(const at::Tensor& tensor) {
  c10::IValue value = tensor;
  use_stand_ins({&value, 1});
  return value.toTensor();
}

void ModelScope::fallback(const c10::OperatorHandle& op, Stack* stack) {
  ModelScope* scope = current_scope;
  if (scope == nullptr) {  // ATen hands dispatch keys on to threads that it starts.
    const auto bypass = bypass_scope();
    op.callBoxed(stack);
  } else if (is_composite(op)) {
    // Some composites insist that their operands have one type.
    if (!scope->adjusting_ && !is_view(op.schema())) {
      scope->adjusting_ = true;
      const auto done = c10::make_scope_exit([&] { scope->adjusting_ = false; });
      widen_operands(op.schema(), last_entries(*stack, op.schema().arguments().size()));
    }
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
  } else if (scope->adjusting_ || op.hasTag(at::Tag::inplace_view)) {
    scope->run(op, *stack);
  } else {
    scope->call_leaf(op, *stack);
  }
}

void ModelScope::call_leaf(const c10::OperatorHandle& op, Stack& stack) {
  const c10::FunctionSchema& schema = op.schema();
  if (op.hasTag(at::Tag::nondeterministic_seeded)) {
    throw std::invalid_argument(c10::str(
        "The model draws random numbers (", schema.name(),
        "), but a log density must be the same every time. Declare unknowns with sample(), make "
        "fixed noise outside the model, and put modules in eval mode."));
  }
  adjusting_ = true;
  const auto done = c10::make_scope_exit([&] { adjusting_ = false; });
  const Arguments arguments = last_entries(stack, schema.arguments().size());
  use_stand_ins(arguments);
  if (is_view(schema)) {
    run(op, stack);
    return;
  }
  widen_operands(schema, arguments);
  widen_result(op, arguments);
  const bool writes = schema.is_mutable();
  if (writes) make_stand_ins(schema, arguments);
  move_operands(schema, arguments);
  // Autograd turns grad mode off for its backward pass, whose writes are safe as they are.
  const bool protect = settings_.writes_in_place && c10::GradMode::is_enabled();
  if (protect) copy_reads(schema, arguments);
  run(op, stack);
  if (protect && !writes) adopt_results(last_entries(stack, schema.returns().size()));
}

void ModelScope::run(const c10::OperatorHandle& op, Stack& stack) const {
  const auto bypass = bypass_scope();
  if (settings_.observer == nullptr) {
    op.callBoxed(stack);
  } else {
    settings_.observer->on_call(op, stack, [&] { op.callBoxed(stack); });
  }
}

void ModelScope::use_stand_ins(Arguments arguments) const {
  if (stand_ins_.empty()) return;
  for (c10::IValue& argument : arguments) {
    replace_tensors(
        argument, [&](const at::Tensor& tensor) { return stand_ins_.contains(storage_of(tensor)); },
        [&](const at::Tensor& tensor) {
          const at::Tensor& flat = stand_ins_.at(storage_of(tensor)).flat;
          // A plain view has the cheaper backward pass.
          return tensor.is_contiguous() && tensor.numel() == flat.numel()
                     ? flat.view(tensor.sizes())
                     : flat.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
        });
  }
}

void ModelScope::make_stand_ins(const c10::FunctionSchema& schema, Arguments arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(schema.arguments()[i]) || !arguments[i].isTensor()) continue;
    const at::Tensor target = arguments[i].toTensor();
    if (is_batched(target)) continue;
    at::Tensor source;
    for (const c10::IValue& argument : arguments) {
      for_each_tensor(argument, [&](const at::Tensor& tensor) {
        const bool elsewhere = target.is_cpu() && !tensor.is_cpu() && !settings_.device.is_cpu();
        if (is_batched(tensor) || (elsewhere && !source.defined())) source = tensor;
      });
    }
    if (!source.defined()) continue;

    const auto size = static_cast<int64_t>(target.storage().nbytes() / target.element_size());
    const at::Tensor contents = on_device(target.detach().as_strided({size}, {1}, 0));
    // new_empty is batched if the source is.
    const at::Tensor flat = source.new_empty({size}, contents.options()).copy_(contents);
    stand_ins_[storage_of(target)] = {target.storage(), flat};
    if (settings_.writes_in_place) temporaries_.insert(storage_of(unbatched(flat)));
    use_stand_ins(arguments);
  }
}

void ModelScope::move_operands(const c10::FunctionSchema& schema, Arguments arguments) const {
  c10::IValue* device = find_argument(schema, arguments, "device");
  if (device != nullptr && device->isDevice() && !device->toDevice().is_cpu()) {
    *device = settings_.device;
  } else if (!any_tensor(arguments, [](const at::Tensor& tensor) { return !tensor.is_cpu(); })) {
    return;
  }
  replace_reads(
      schema, arguments,
      [&](const at::Tensor& tensor) {
        return tensor.device() != settings_.device && !is_wrapped_number(tensor);
      },
      [&](const at::Tensor& tensor) { return on_device(tensor); });
}

at::Tensor ModelScope::on_device(const at::Tensor& tensor) const {
  if (tensor.device() == settings_.device) return tensor;
  // A leaf here is a captured weight, whose gradient nobody wants.
  const bool constant = !is_batched(tensor) && tensor.is_leaf();
  if (settings_.constants == nullptr || !tensor.is_cpu() || !constant) {
    return tensor.to(settings_.device);
  }
  const auto bypass = bypass_scope();
  return settings_.constants->copy_on(tensor.detach(), settings_.device);
}

void ModelScope::copy_reads(const c10::FunctionSchema& schema, Arguments arguments) const {
  if (!any_tensor(arguments, varies)) return;
  replace_reads(
      schema, arguments,
      [&](const at::Tensor& tensor) {
        return temporaries_.contains(storage_of(unbatched(tensor)));
      },
      [](const at::Tensor& tensor) { return tensor.clone(); });
}

void ModelScope::adopt_results(Arguments results) {
  for (c10::IValue& result : results) {
    // A fresh result shares its storage only if autograd saved it, as it does for exp.
    replace_tensors(
        result,
        [](const at::Tensor& tensor) {
          const at::Tensor plain = unbatched(tensor);
          return plain.requires_grad() && plain.has_storage() && plain.storage().use_count() > 1;
        },
        [](const at::Tensor& tensor) { return tensor.clone(); });
    for_each_tensor(result, [&](const at::Tensor& tensor) {
      temporaries_.insert(storage_of(unbatched(tensor)));
    });
  }
}

}  // namespace bayesgpu
