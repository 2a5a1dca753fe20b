#include "csrc/workflow/pointwise.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>
#include <vector>

#include "csrc/diagnostics/statistics.h"
#include "csrc/distributions/constants.h"
#include "csrc/io/text.h"
#include "csrc/model/describe.h"
#include "csrc/support/parallel.h"
#include "csrc/workflow/psis.h"

namespace bayesgpu::workflow {
namespace {

/// Some neighbouring observations, and what is known of them so far. Tensors have a row for each.
struct Tile {
  int64_t first = 0;
  int64_t count = 0;
  /// The log of the sum of their likelihoods.
  at::Tensor log_sum;
  at::Tensor most;
  // For WAIC.
  at::Tensor mean;
  at::Tensor squares;
  // For LOO.
  at::Tensor tail_length;
  int64_t kept = 0;
  at::Tensor lowest;
  at::Tensor log_rest;
};

/// One tile's log-likelihoods under a block of draws.
struct Piece {
  const DrawBlock& block;
  /// `[observation, draw]`, contiguous and free to overwrite.
  at::Tensor values;
  /// exp(values), relative to the largest of each row.
  at::Tensor likelihoods;
  /// The draws that came before.
  int64_t seen;
  bool is_last;
};

/// A transposing copy. ATen's walks down whole columns, and misses the cache at every entry.
at::Tensor rows_of(const at::Tensor& draws, const Tile& tile, at::Device device) {
  const at::Tensor part = draws.narrow(2, tile.first, tile.count);
  const at::Tensor rows =
      at::empty({tile.count, part.size(0), part.size(1)}, at::device(device).dtype(at::kDouble));
  if (!device.is_cpu() || !part.is_cpu() || part.scalar_type() != at::kDouble) {
    return rows.copy_(part.permute({2, 0, 1})).flatten(1);
  }
  constexpr int64_t kStrip = 16;
  const auto from = part.accessor<const double, 3>();
  auto to = rows.accessor<double, 3>();
  for (int64_t chain = 0; chain < from.size(0); ++chain) {
    for (int64_t start = 0; start < from.size(1); start += kStrip) {
      const int64_t end = std::min(start + kStrip, from.size(1));
      for (int64_t row = 0; row < tile.count; ++row) {
        for (int64_t draw = start; draw < end; ++draw)
          to[row][chain][draw] = from[chain][draw][row];
      }
    }
  }
  return rows.flatten(1);
}

[[noreturn]] void refuse_entry(const Variable& site, const DrawBlock& block,
                               const at::Tensor& draws) {
  const at::Tensor bad = draws.isfinite().logical_not();
  const int64_t row = first_set(bad.any(1).any(0)).value_or(0);
  const int64_t draw = first_set(bad.select(2, row)).value_or(0);
  io::fail("The log-likelihood of ", site.label(row), " is ",
           describe_values(draws[draw / block.draws][draw % block.draws][row]), " in draw ",
           block.first_draw + draw % block.draws, " of chain ",
           block.first_chain + draw / block.draws,
           " (0-based), but must be finite. Check that observation, and the model's support.");
}

class Stream {
 public:
  explicit Stream(const Likelihoods& likelihoods)
      : likelihoods_(likelihoods),
        quantity_(likelihoods.group.quantities.at(0)),
        rows_(quantity_.variable.size()),
        blocks_(blocks_of(likelihoods.group.chains, likelihoods.group.draws, rows_,
                          likelihoods.budget)) {}

  int64_t draws() const { return likelihoods_.group.chains * likelihoods_.group.draws; }
  bool has_one_block() const { return blocks_.size() == 1; }
  at::Tensor result() const { return at::empty({rows_}, at::kDouble); }

  /// A core's tile stays in its cache; a GPU's has work for all of it.
  std::vector<Tile> tiles() const {
    const bool on_cpu = likelihoods_.device.is_cpu();
    const int64_t longest = blocks_[0].chains * blocks_[0].draws + 200 * std::sqrt(draws());
    const int64_t step = std::max<int64_t>(1, (int64_t{1} << (on_cpu ? 19 : 25)) / longest);
    std::vector<Tile> all;
    for (int64_t first = 0; first < rows_; first += step) {
      all.push_back({first, std::min(step, rows_ - first)});
    }
    return all;
  }

  /// Shows every tile its pieces, in order. Tiles run side by side.
  void run(std::span<Tile> tiles, c10::function_ref<void(Tile&, const Piece&)> visit,
           bool first_block_only = false) const {
    int64_t seen = 0;
    for (const DrawBlock& block : std::span(blocks_).first(first_block_only ? 1 : blocks_.size())) {
      const at::Tensor draws = quantity_.source(block);
      std::atomic<bool> finite = true;
      const ThreadLimit threads(likelihoods_.device.is_cpu() ? thread_count() : 1);
      parallel_for(std::ssize(tiles), [&](int64_t index) {
        const ThreadLimit alone(1);
        const c10::InferenceMode ordinary_tensors(false);
        Tile& tile = tiles[index];
        const at::Tensor values = rows_of(draws, tile, likelihoods_.device);
        if (!std::isfinite(values.sum().item<double>())) finite = false;
        if (!finite) return;
        const at::Tensor most = values.amax(1);
        const at::Tensor scaled = (values - most.unsqueeze(1)).exp_();
        const at::Tensor log_sum = scaled.sum(1).log() + most;
        tile.log_sum = seen == 0 ? log_sum : log_sum.logaddexp(tile.log_sum);
        tile.most = seen == 0 ? most : most.maximum(tile.most);
        visit(tile, {block, values, scaled, seen, &block == &blocks_.back()});
      });
      if (!finite) refuse_entry(quantity_.variable, block, draws);
      seen += block.chains * block.draws;
    }
  }

 private:
  const Likelihoods& likelihoods_;
  const Quantity& quantity_;
  int64_t rows_;
  std::vector<DrawBlock> blocks_;
};

void put(const at::Tensor& all, const Tile& tile, const at::Tensor& values) {
  all.narrow(0, tile.first, tile.count).copy_(values);
}

/// The effective sample size of each likelihood's mean, as a share of the draws; 1 if unknown.
at::Tensor efficiency_of(const Piece& piece) {
  const at::Tensor draws =
      piece.likelihoods.unflatten(1, {piece.block.chains, piece.block.draws}).permute({1, 2, 0});
  const at::Tensor table = diagnostics::compute_statistics({draws}, {.mcse = true}).table;
  const at::Tensor ess =
      (table.select(1, diagnostics::kSd) / table.select(1, diagnostics::kMcseMean)).square();
  return at::where(ess.isfinite() & (ess > 0), ess / piece.values.size(1), 1.0);
}

void keep_lowest(Tile& tile, const Piece& piece) {
  if (piece.seen == 0) tile.log_rest = tile.tail_length.new_full({tile.count}, -kInfinity);
  const at::Tensor all = piece.seen == 0 ? piece.values : at::cat({tile.lowest, piece.values}, 1);
  if (all.size(1) <= tile.kept) {
    tile.lowest = all;
    return;
  }
  const auto [lowest, rest] = split_lowest(all, tile.kept);
  if (!tile.lowest.defined() || tile.lowest.size(1) != tile.kept) {
    tile.lowest = lowest.new_empty(lowest.sizes());
  }
  tile.lowest.copy_(lowest);
  const at::Tensor least = rest.amin(1, true);
  tile.log_rest = tile.log_rest.logaddexp((least - rest).exp_().sum(1).log() - least.squeeze(1));
}

}  // namespace

Pointwise pointwise_waic(const Likelihoods& likelihoods) {
  const c10::InferenceMode ordinary_tensors(false);
  const Stream stream(likelihoods);
  Pointwise result{stream.result(), stream.result()};
  std::vector<Tile> tiles = stream.tiles();
  stream.run(tiles, [&](Tile& tile, const Piece& piece) {
    const auto count = static_cast<double>(piece.values.size(1));
    const at::Tensor mean = piece.values.mean(1);
    const at::Tensor squares = piece.values.sub_(mean.unsqueeze(1)).square_().sum(1);
    // Chan's update of a variance.
    const at::Tensor gap = piece.seen == 0 ? mean : mean - tile.mean;
    const double share = count / (count + piece.seen);
    tile.mean = piece.seen == 0 ? mean : tile.mean + gap * share;
    tile.squares =
        piece.seen == 0 ? squares : tile.squares + squares + gap.square() * (piece.seen * share);
    if (!piece.is_last) return;
    const at::Tensor variance = tile.squares / (stream.draws() - 1);
    put(result.p, tile, variance);
    put(result.elpd, tile, tile.log_sum - std::log(stream.draws()) - variance);
  });
  return result;
}

Pointwise pointwise_loo(const Likelihoods& likelihoods) {
  // Weights that differ by less than this have no tail to fit, and need none.
  constexpr double kFlat = 1e-9;
  const c10::InferenceMode ordinary_tensors(false);
  const Stream stream(likelihoods);
  const int64_t draws = stream.draws();
  Pointwise result{stream.result(), stream.result(), stream.result()};

  // The efficiency only sets a tail's length, so the first block tells it well enough.
  const auto measure = [&](Tile& tile, const Piece& piece) {
    tile.tail_length = tail_lengths(
        draws, likelihoods.in_chains ? efficiency_of(piece) : piece.values.new_ones({tile.count}));
    tile.kept = tile.tail_length.max().item<int64_t>() + 1;
  };
  const auto add = [&](Tile& tile, const Piece& piece) {
    if (tile.kept == 0) measure(tile, piece);
    keep_lowest(tile, piece);
    if (!piece.is_last) return;
    const auto [elpd, k] = smooth(tile.lowest, tile.log_rest, tile.tail_length, draws);
    put(result.elpd, tile, elpd);
    put(result.p, tile, tile.log_sum - std::log(draws) - elpd);
    put(result.pareto_k, tile, k.masked_fill(tile.most - tile.lowest.amin(1) < kFlat, 0));
    tile.lowest.reset();
  };

  std::vector<Tile> tiles = stream.tiles();
  if (stream.has_one_block()) {
    stream.run(tiles, add);
    return result;
  }
  stream.run(tiles, measure, /*first_block_only=*/true);
  for (auto first = tiles.begin(), last = first; first != tiles.end(); first = last) {
    for (int64_t kept = 0; last != tiles.end() && kept < likelihoods.budget; ++last) {
      kept += last->kept * last->count;
    }
    stream.run({first, last}, add);
  }
  return result;
}

}  // namespace bayesgpu::workflow
