#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu::script {

struct Token {
  enum class Kind { kName, kNumber, kString, kFormat, kSymbol, kNewline, kIndent, kDedent, kEnd };
  Kind kind;
  /// For a string, what it means once its escapes are read.
  std::string text;
  size_t line;
};

/// Splits UTF-8 Python source, whose first line has the number `line`. The last token is kEnd.
std::vector<Token> tokenize(std::string_view source, const std::string& file, size_t line = 1);

}  // namespace bayesgpu::script
