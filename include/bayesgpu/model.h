#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/data.h>

#include <functional>

namespace bayesgpu {

class Context;

/// A model of one chain, as a function that declares its sites on the context.
using Model = std::function<void(Context&, const Data&)>;

/// A bare log density of an unconstrained vector, whose draws are named "q".
struct Density {
  /// Maps a `[dim]` tensor to a scalar.
  std::function<at::Tensor(const at::Tensor&)> log_prob;
  int64_t dim = 0;
};

/// The model whose one site is the density's vector.
Model as_model(Density density);

}  // namespace bayesgpu
