#include "csrc/store/names.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bayesgpu::store {
namespace {

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

/// Valid UTF-8 with '_' for each control character and each of `forbidden`.
std::string without(std::string_view forbidden, std::string_view name) {
  std::string text = name.empty() ? "_" : valid_utf8(name);
  for (char& c : text) {
    if ((is_ascii(c) && c < ' ') || c == '\x7F' || forbidden.find(c) != forbidden.npos) c = '_';
  }
  return text;
}

}  // namespace

std::string zarr_spelling(std::string_view name) {
  // File systems allow 255 bytes, and a suffix may follow.
  constexpr size_t kMaxBytes = 200;
  std::string text = without("/\\", name.substr(0, kMaxBytes));
  if (text.find_first_not_of('.') == std::string::npos) text.assign(text.size(), '_');
  // Zarr keeps these for itself.
  if (text.starts_with("__") || text == "zarr.json") text.insert(0, 1, 'x');
  return text;
}

std::string stan_spelling(std::string_view name) {
  std::string text = without(R"( !"#$%&'()*+,-./:;<=>?@[\]^`{|}~)", name);
  // Such names are the sampler's.
  while (text.ends_with("__")) text.pop_back();
  return text;
}

std::string table_spelling(std::string_view name) {
  std::string text = without("[]", name);
  if (text.find_first_of("=+-@ ") == 0) text.insert(0, 1, '_');
  return text;
}

std::string claim(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int suffix = 2; !taken.insert(name).second; ++suffix) {
    name = wanted + '_' + std::to_string(suffix);
  }
  return name;
}

std::map<std::string, std::string> spell_all(const std::vector<std::string>& names,
                                             Spelling spelling, std::set<std::string> reserved) {
  std::map<std::string, std::string> spelled;
  for (const std::string& name : names) {
    if (spelling(name) == name && reserved.insert(name).second) spelled[name] = name;
  }
  for (const std::string& name : names) {
    if (!spelled.contains(name)) spelled[name] = claim(spelling(name), reserved);
  }
  return spelled;
}

std::string valid_utf8(std::string_view text) {
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  using Json = nlohmann::json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace bayesgpu::store
