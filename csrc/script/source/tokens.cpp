#include "csrc/script/source/tokens.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/script/errors.h"

namespace bayesgpu::script {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}
bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

std::string to_utf8(unsigned code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int extra = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string text{static_cast<char>((0xFF80U >> extra) | (code >> (6 * extra)))};
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  return text;
}

// The length of the longest start of `text` that is UTF-8.
size_t valid_length(std::string_view text) {
  size_t i = 0;
  while (i < text.size()) {
    const auto first = static_cast<unsigned char>(text[i]);
    const int ones = std::countl_one(first);
    const std::string_view bytes = text.substr(i, std::clamp(ones, 1, 4));
    unsigned code = first & (0x7FU >> ones);
    for (const char next : bytes.substr(1)) code = (code << 6) | (next & 0x3FU);
    if (to_utf8(code) != bytes || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) break;
    i += bytes.size();
  }
  return i;
}

class Lexer {
 public:
  Lexer(std::string_view source, const std::string& file, size_t line) : file_(file), line_(line) {
    if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
    for (size_t i = 0; i < source.size(); ++i) {
      if (!source.substr(i).starts_with("\r\n")) text_ += source[i] == '\r' ? '\n' : source[i];
    }
    text_ += '\n';
    rest_ = text_;
  }

  std::vector<Token> run() && {
    if (const size_t valid = valid_length(rest_); valid < rest_.size()) {
      take(valid);
      refuse("the text is not UTF-8. Save the file as that.");
    }
    while (!rest_.empty()) read_line();
    indent_to("");
    add(Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    io::fail(place_in(file_, line_), ": ", parts...);
  }

  void add(Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  void indent_to(std::string_view indent) {
    if (indent.size() > indents_.back().size() && indent.starts_with(indents_.back())) {
      indents_.push_back(indent);
      add(Kind::kIndent, "");
    }
    while (indents_.back().size() > indent.size()) {
      indents_.pop_back();
      add(Kind::kDedent, "");
    }
    if (indents_.back() != indent) {
      refuse("the indentation matches no outer level. Use either spaces or tabs throughout.");
    }
  }

  // A logical line, which brackets and backslashes continue.
  void read_line() {
    const std::string_view indent = take(rest_.find_first_not_of(" \t\f"));
    if (is_among(rest_[0], "#\n")) {
      take(rest_.find('\n') + 1);
      return;
    }
    indent_to(indent);
    while (!rest_.empty() && (rest_[0] != '\n' || !open_.empty())) read_token();
    if (!open_.empty()) {
      line_ = open_.back().line;
      refuse("this ", io::in_quotes(open_.back().text), " is never closed.");
    }
    add(Kind::kNewline, "");
    take(1);
  }

  void read_token() {
    const char c = rest_[0];
    if (is_among(c, " \t\f\n")) {
      take(1);
    } else if (c == '#') {
      take(rest_.find('\n'));
    } else if (rest_.starts_with("\\\n")) {
      take(2);
    } else if (is_digit(c) || (c == '.' && is_digit(rest_[1]))) {
      size_t end = 1;
      while (is_digit(rest_[end]) || is_letter(rest_[end]) || rest_[end] == '.' ||
             (is_among(rest_[end], "+-") && is_among(rest_[end - 1], "eE"))) {
        ++end;
      }
      add(Kind::kNumber, take(end));
    } else if (is_letter(c) || is_among(c, "'\"")) {
      size_t end = 0;
      while (is_letter(rest_[end]) || is_digit(rest_[end])) ++end;
      const std::string_view word = take(end);
      if (is_among(rest_[0], "'\"") && word.size() <= 2 &&
          word.find_first_not_of("rRfFuUbB") == std::string_view::npos) {
        read_string(word);
      } else {
        add(Kind::kName, word);
      }
    } else {
      read_symbol();
    }
  }

  void read_symbol() {
    static constexpr std::array<std::string_view, 24> kLong = {
        "**=", "//=", "<<=", ">>=", "...", "**", "//", "<<", ">>", "<=", ">=", "==",
        "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "@=", "&=", "|=", "^=", ":="};
    const auto* found =
        std::ranges::find_if(kLong, [&](std::string_view s) { return rest_.starts_with(s); });
    const char c = rest_[0];
    if (found == kLong.end() && !is_among(c, "+-*/%@&|^~<>=.,:;()[]{}")) {
      refuse("the character ", io::in_quotes(rest_.substr(0, 1)), " is not Python.");
    }
    add(Kind::kSymbol, take(found == kLong.end() ? 1 : found->size()));
    if (is_among(c, "([{")) open_.push_back(tokens_.back());
    if (is_among(c, ")]}") && !open_.empty()) open_.pop_back();
  }

  void read_string(std::string_view prefix) {
    const auto has = [&](const char* letters) {
      return prefix.find_first_of(letters) != std::string_view::npos;
    };
    Token token{has("fF") ? Kind::kFormat : Kind::kString, "", line_};
    const std::string_view quote = take(rest_.starts_with(std::string(3, rest_[0])) ? 3 : 1);
    while (!rest_.starts_with(quote)) {
      if (rest_.size() < 2 || (rest_[0] == '\n' && quote.size() == 1)) {
        line_ = token.line;
        refuse("this string is never closed.");
      }
      if (rest_[0] != '\\') {
        token.text += take(1);
      } else {
        token.text += has("rR") ? std::string(take(2)) : read_escape();
      }
    }
    take(quote.size());
    tokens_.push_back(std::move(token));
  }

  std::string read_escape() {
    const char c = rest_[1];
    const bool octal = c >= '0' && c <= '7';
    take(octal ? 1 : 2);
    if (c == '\n') return "";
    if (const size_t i = std::string_view("\\'\"abfnrtv").find(c); i != std::string_view::npos) {
      return {"\\'\"\a\b\f\n\r\t\v"[i]};
    }
    if (c == 'N') refuse("\\N escapes are not supported. Write the character itself.");
    if (!octal && !is_among(c, "xuU")) return {'\\', c};
    const std::string_view digits = rest_.substr(0, octal ? 3 : c == 'x' ? 2 : c == 'u' ? 4 : 8);
    unsigned code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16).ptr;
    if ((!octal && end != digits.end()) || code > 0x10FFFF) {
      refuse("this \\", c, " escape is not valid. Put r before the string to keep backslashes.");
    }
    take(end - digits.begin());
    return to_utf8(code);
  }

  const std::string& file_;
  size_t line_;
  std::string text_;
  std::string_view rest_;
  std::vector<std::string_view> indents_{""};
  std::vector<Token> open_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, const std::string& file, size_t line) {
  return Lexer(source, file, line).run();
}

}  // namespace bayesgpu::script
