#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/variable.h>

#include <functional>
#include <string>
#include <vector>

// Draws that need not fit in memory at once.

namespace bayesgpu {

/// Some draws of some chains.
struct DrawBlock {
  int64_t first_chain = 0;
  int64_t chains = 0;
  int64_t first_draw = 0;
  int64_t draws = 0;

  /// A view of this part of `[chain, draw, ...]`.
  at::Tensor of(const at::Tensor& all) const {
    return all.narrow(0, first_chain, chains).narrow(1, first_draw, draws);
  }
};

/// Covers all draws, in order, with blocks of `most_entries` at most (or of one draw). They form a
/// regular grid: only those at its far edges are smaller than the first.
std::vector<DrawBlock> blocks_of(int64_t chains, int64_t draws, int64_t entries_per_draw,
                                 int64_t most_entries = int64_t{1} << 21);

/// Gives a block as `[chain, draw, entry]`, on any device. The result must not be written to, and
/// several threads may ask at once.
using DrawSource = std::function<at::Tensor(const DrawBlock&)>;

/// The source of draws `[chain, draw, entry]` that are in memory.
DrawSource source_of(at::Tensor draws);

struct Quantity {
  Variable variable;
  DrawSource source;
  at::ScalarType dtype = at::kDouble;
};

/// One of ArviZ's groups of draws, such as "prior" or "log_likelihood".
struct DrawGroup {
  std::string name;
  int64_t chains = 0;
  int64_t draws = 0;
  std::vector<Quantity> quantities;

  /// A copy of `count` of a quantity's entries from `first` on, as `[chain, draw, count]`.
  at::Tensor gather(const Quantity& quantity, int64_t first, int64_t count) const;
};

}  // namespace bayesgpu
