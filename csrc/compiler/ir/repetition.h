#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace bayesgpu::compiler {

/// One operation of a program, in the order in which it ran.
struct Token {
  /// Equal for operations that give the same code.
  uint64_t hash;
  /// About how many lines of code it gives.
  int64_t weight;
  /// How many values a cut just before it would force into memory.
  int64_t crossing;
};

struct Chunk {
  size_t begin;
  size_t end;
  /// Equal for chunks of equal tokens.
  uint64_t hash;
};

/// Cuts the tokens into chunks of which few are distinct, where that saves much code.
///
/// Cuts go before each occurrence of a short pattern, so a loop is found even if its body differs
/// from step to step, as it does when it tests the data. Code without repetition stays whole.
std::vector<Chunk> split_repetition(std::span<const Token> tokens);

}  // namespace bayesgpu::compiler
