#include "csrc/io/text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bayesgpu::io {

std::string in_quotes(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  const std::string shown =
      std::string(text.substr(0, kMaxBytes)) + (text.size() > kMaxBytes ? "..." : "");
  return nlohmann::json(shown).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string listed(const std::vector<std::string>& items) {
  constexpr size_t kMaxItems = 60;
  std::string list;
  for (size_t i = 0; i < std::min(items.size(), kMaxItems); ++i) {
    list += (i == 0 ? "" : ", ") + in_quotes(items[i]);
  }
  if (items.size() > kMaxItems)
    list += " and " + std::to_string(items.size() - kMaxItems) + " more";
  return list;
}

void erase_all(std::string& text, std::string_view part) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos;) text.erase(at, part.size());
}

}  // namespace bayesgpu::io
