#pragma once
#include <bayesgpu/distribution.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/FunctionRef.h>

#include <optional>
#include <vector>

#include "csrc/scope/model_scope.h"
#include "csrc/scope/vmap.h"

namespace bayesgpu::workflow {

/// A run of a model, which is written for one draw, on many at once. Random numbers cannot be made
/// inside it, so this leads out to the tensors that hold all draws, and back in.
class Batch {
 public:
  using Function = c10::function_ref<Tensors(Batch&, const Tensors&)>;

  /// Applies `function` under a ModelScope to each of the `count` rows of the inputs. Its results
  /// have the given shapes, and are NaN for a row that the model rejects.
  static Tensors map(int64_t count, Tensors inputs, const std::vector<at::IntArrayRef>& shapes,
                     at::Device device, Function function);

  /// Calls `make` outside the run, with the distribution of all draws of a value of `shape`, and
  /// their shape. Returns each draw's part of its results.
  Tensors outside(const Distribution& distribution, at::IntArrayRef shape,
                  c10::function_ref<Tensors(const Distribution&, at::IntArrayRef)> make);

 private:
  Batch(at::Device device, int64_t size, std::optional<int64_t> level)
      : device_(device), size_(size), level_(level), scope_({.device = device}) {}

  Tensors run(Function function, const Tensors& row);

  at::Device device_;
  int64_t size_;
  /// vmap's. A model that branches runs without it, one draw at a time.
  std::optional<int64_t> level_;
  ModelScope scope_;
};

}  // namespace bayesgpu::workflow
