#include "csrc/fit/draw_group.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <utility>

namespace bayesgpu {
namespace {

/// The length of the fewest even pieces, of at most `most`, that cover `total`.
int64_t even_piece(int64_t total, int64_t most) {
  const int64_t pieces = (total - 1) / std::max<int64_t>(most, 1) + 1;
  return (total - 1) / pieces + 1;
}

}  // namespace

std::vector<DrawBlock> blocks_of(int64_t chains, int64_t draws, int64_t entries_per_draw,
                                 int64_t most_entries) {
  if (chains == 0 || draws == 0) return {};
  const int64_t rows = most_entries / std::max<int64_t>(entries_per_draw, 1);
  const int64_t chain_step = even_piece(chains, rows / draws);
  const int64_t draw_step = even_piece(draws, rows);
  std::vector<DrawBlock> blocks;
  for (int64_t chain = 0; chain < chains; chain += chain_step) {
    for (int64_t draw = 0; draw < draws; draw += draw_step) {
      blocks.push_back(
          {chain, std::min(chain_step, chains - chain), draw, std::min(draw_step, draws - draw)});
    }
  }
  return blocks;
}

DrawSource source_of(at::Tensor draws) {
  return [draws = std::move(draws)](const DrawBlock& block) { return block.of(draws); };
}

at::Tensor DrawGroup::gather(const Quantity& quantity, int64_t first, int64_t count) const {
  at::Tensor result;
  for (const DrawBlock& block : blocks_of(chains, draws, quantity.variable.size())) {
    const at::Tensor part = quantity.source(block).narrow(2, first, count);
    if (!result.defined()) result = part.new_empty({chains, draws, count});
    block.of(result).copy_(part);
  }
  return result.defined() ? result : at::empty({chains, draws, count}, quantity.dtype);
}

}  // namespace bayesgpu
