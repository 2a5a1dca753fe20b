#pragma once
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu::io {

/// A user's text for a one-line message: in quotes, with control characters escaped, and abridged.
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
