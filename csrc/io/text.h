#pragma once
#include <locale>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bayesgpu::io {

/// Removes the first character of UTF-8 text, which must not be empty, and returns its code.
char32_t take_character(std::string_view& text);

/// The first and last of some character codes.
using CodeRange = std::pair<char32_t, char32_t>;
bool is_among(char32_t code, std::span<const CodeRange> ranges);

/// What a reader sees of the text: no invisible characters, and one plain space between words.
std::string as_seen(std::string_view text);

/// A user's text for a one-line message: in quotes, with what cannot be seen escaped, and abridged.
std::string in_quotes(std::string_view text);

/// The quoted items with commas between, abridged when there are very many.
std::string listed(const std::vector<std::string>& items);

void erase_all(std::string& text, std::string_view part);

/// Throws std::invalid_argument with the parts as its message.
template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace bayesgpu::io
