#pragma once
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/core/InferenceMode.h>

#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace c10 {
class OperatorHandle;
struct FunctionSchema;
}  // namespace c10

namespace bayesgpu {

class CallObserver;
class ConstantCache;

struct ScopeSettings {
  at::Device device = at::kCPU;
  /// Whether to give autograd private copies of what it saves, so that later writes are safe.
  bool writes_in_place = false;
  CallObserver* observer = nullptr;
  ConstantCache* constants = nullptr;
};

/// While it lives, the calling thread's ATen calls behave as the author of a model expects.
///
/// - Whatever would be float32 is float64.
/// - Work on host constants stays on the host. They move to the device where they meet a tensor
///   that is on one.
/// - A constant tensor can be written with values that are batched or on the device.
/// - Random operators throw std::invalid_argument.
/// - Autograd is on, and runs on this thread.
///
/// The scope sees a call before vmap does, so it deals in the tensors of one chain.
class ModelScope {
 public:
  explicit ModelScope(const ScopeSettings& settings = {});
  ~ModelScope();
  ModelScope(const ModelScope&) = delete;
  ModelScope& operator=(const ModelScope&) = delete;

  /// What `tensor` now holds, in a form that stays right outside the scope.
  at::Tensor result(const at::Tensor& tensor);

 private:
  using Stack = std::vector<c10::IValue>;
  using Arguments = std::span<c10::IValue>;

  /// Takes the place of a constant's whole storage once it holds values that it cannot itself.
  struct StandIn {
    c10::Storage original;
    at::Tensor flat;
  };

  static void fallback(const c10::OperatorHandle& op, Stack* stack);
  void call_leaf(const c10::OperatorHandle& op, Stack& stack);
  void run(const c10::OperatorHandle& op, Stack& stack) const;

  void use_stand_ins(Arguments arguments) const;
  void make_stand_ins(const c10::FunctionSchema& schema, Arguments arguments);
  void move_operands(const c10::FunctionSchema& schema, Arguments arguments) const;
  at::Tensor on_device(const at::Tensor& tensor) const;
  void copy_reads(const c10::FunctionSchema& schema, Arguments arguments) const;
  void adopt_results(Arguments results);

  // Also restores the autograd state and dispatch keys that the constructor changes.
  c10::InferenceMode autograd_on_{false};
  ScopeSettings settings_;
  ModelScope* outer_;
  /// Set while the scope makes calls of its own, which need no adjusting.
  bool adjusting_ = false;
  std::unordered_map<const c10::StorageImpl*, StandIn> stand_ins_;
  /// Storage made by the model, which it may therefore write.
  std::unordered_set<const c10::StorageImpl*> temporaries_;
};

}  // namespace bayesgpu
