#pragma once
#include <bayesgpu/fit.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "csrc/fit/draw_group.h"
#include "csrc/scope/vmap.h"

// Working through draws in bounded memory. Draws are numbered on from one chain to the next.

namespace bayesgpu::workflow {

/// Where work runs.
struct Placement {
  at::Device device = at::kCPU;
  int threads = 1;
};

/// "auto" means the device that holds the fit's draws.
Placement place(const Fit& fit, const std::string& device, std::optional<int64_t> threads);

/// Throws std::invalid_argument if the fit has no posterior.
DrawGroup posterior_of(const Fit& fit, const char* caller);

/// At most `most` evenly spaced draws of each chain.
DrawGroup thinned(DrawGroup group, int64_t most);

/// Null if there is none of that name.
const Quantity* find_quantity(const DrawGroup& group, const std::string& name);

/// `count` draws from `first` on, as `[draw, shape...]`.
at::Tensor take_draws(const DrawGroup& group, const Quantity& quantity, int64_t first,
                      int64_t count);

/// Variables that are computed a chunk of draws at a time. The chunks do not depend on the threads
/// or on what is asked for, so a draw always has the same bits.
struct Chunked {
  std::vector<Variable> variables;
  int64_t chains = 0;
  int64_t draws = 0;
  /// The tensor entries that computing one draw takes.
  int64_t working_entries = 0;
  Placement placement;
  /// Gives `[count, shape...]` for each variable. Several threads call it at once.
  std::function<Tensors(int64_t first, int64_t count)> compute;

  /// The whole `[chain, draw, entry]` of each variable that fits in 512 MiB with the others, and an
  /// undefined tensor for the rest.
  Tensors compute_small() const;
  /// Computes a variable whenever it is read.
  DrawSource source(size_t variable) const;
};

}  // namespace bayesgpu::workflow
