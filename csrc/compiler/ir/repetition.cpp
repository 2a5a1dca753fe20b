#include "csrc/compiler/ir/repetition.h"

#include <algorithm>
#include <unordered_map>

namespace bayesgpu::compiler {
namespace {

// Costs are in lines of code. A C++ compiler takes about 0.15 s for these.
constexpr int64_t kLeastSaving = 500;
// Small, since any cut is better than code that grows with the loop; they rank equal savings.
constexpr double kCutCost = 0.25;
constexpr double kCrossingCost = 0.1;
constexpr size_t kPatternLengths[] = {1, 8, 64};
// A call for each step would cost more than a tiny body, so several steps may share a chunk.
constexpr int64_t kLeastWeights[] = {0, 32};

using Cuts = std::vector<size_t>;

class Splitter {
 public:
  explicit Splitter(std::span<const Token> tokens) : tokens_(tokens) {
    constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
    for (const Token& token : tokens) {
      hashes_.push_back(hashes_.back() * kMultiplier + token.hash);
      powers_.push_back(powers_.back() * kMultiplier);
      weights_.push_back(weights_.back() + token.weight);
    }
  }

  // What one pattern leaves long is split again: other loops, and the loops inside a body.
  std::vector<Chunk> split() const {
    std::vector<Chunk> chunks;
    std::vector<Chunk> pending = {chunk(0, tokens_.size())};
    while (!pending.empty()) {
      const Chunk next = pending.back();
      pending.pop_back();
      const Cuts cuts = best_cuts(next);
      if (cuts.empty()) chunks.push_back(next);
      for (size_t i = cuts.size(); i > 1; --i) pending.push_back(chunk(cuts[i - 2], cuts[i - 1]));
    }
    return chunks;
  }

 private:
  Chunk chunk(size_t begin, size_t end) const {
    return {begin, end, hashes_[end] - hashes_[begin] * powers_[end - begin]};
  }
  int64_t weight(size_t begin, size_t end) const { return weights_[end] - weights_[begin]; }

  // With both ends, or empty if none are worthwhile.
  Cuts best_cuts(const Chunk& whole) const {
    Cuts best;
    double least = weight(whole.begin, whole.end) - kLeastSaving;
    if (least <= 0) return best;
    for (const size_t length : kPatternLengths) {
      std::unordered_map<uint64_t, Cuts> occurrences;
      for (size_t i = whole.begin + 1; i + length <= whole.end; ++i) {
        occurrences[chunk(i, i + length).hash].push_back(i);
      }
      for (const auto& [pattern, starts] : occurrences) {
        if (starts.size() < 2) continue;
        for (const int64_t least_weight : kLeastWeights) {
          Cuts cuts = beside_repeats(spaced(whole, starts, least_weight));
          const double cost = cost_of(cuts);
          if (cost > least || (cost == least && cuts >= best)) continue;
          least = cost;
          best = std::move(cuts);
        }
      }
    }
    return best;
  }

  Cuts spaced(const Chunk& whole, const Cuts& starts, int64_t least_weight) const {
    Cuts cuts = {whole.begin};
    for (const size_t start : starts) {
      if (weight(cuts.back(), start) >= least_weight) cuts.push_back(start);
    }
    cuts.push_back(whole.end);
    return cuts;
  }

  // The pattern may also occur outside loops, where a cut would only prevent fusion.
  Cuts beside_repeats(const Cuts& cuts) const {
    std::unordered_map<uint64_t, int> counts;
    const auto count = [&](size_t i) -> int& { return counts[chunk(cuts[i - 1], cuts[i]).hash]; };
    for (size_t i = 1; i < cuts.size(); ++i) ++count(i);
    Cuts kept = {cuts.front()};
    for (size_t i = 1; i < cuts.size(); ++i) {
      if (i + 1 == cuts.size() || count(i) > 1 || count(i + 1) > 1) kept.push_back(cuts[i]);
    }
    return kept;
  }

  double cost_of(const Cuts& cuts) const {
    std::unordered_map<uint64_t, int64_t> distinct;
    double crossing = 0;
    for (size_t i = 1; i < cuts.size(); ++i) {
      distinct[chunk(cuts[i - 1], cuts[i]).hash] = weight(cuts[i - 1], cuts[i]);
      if (i > 1) crossing += tokens_[cuts[i - 1]].crossing;
    }
    int64_t lines = 0;
    for (const auto& [hash, size] : distinct) lines += size;
    // Capped, so that a loop over large tensors is still cut.
    const double stored = std::min<double>(kCrossingCost * crossing / cuts.size(), kLeastSaving);
    return lines + kCutCost * cuts.size() + stored;
  }

  std::span<const Token> tokens_;
  /// Of each prefix.
  std::vector<uint64_t> hashes_ = {0};
  std::vector<uint64_t> powers_ = {1};
  std::vector<int64_t> weights_ = {0};
};

}  // namespace

std::vector<Chunk> split_repetition(std::span<const Token> tokens) {
  return Splitter(tokens).split();
}

}  // namespace bayesgpu::compiler
