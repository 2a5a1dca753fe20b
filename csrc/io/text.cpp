#include "csrc/io/text.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

namespace bayesgpu::io {
namespace {

/// Unicode's White_Space, and the blank Braille pattern.
constexpr CodeRange kBlank[] = {{0x9, 0xD},       {0x20, 0x20},     {0x85, 0x85},
                                {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
                                {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                                {0x2800, 0x2800}, {0x3000, 0x3000}};
/// Unicode's other controls, and its Default_Ignorable_Code_Point.
constexpr CodeRange kInvisible[] = {
    {0x0, 0x8},        {0xE, 0x1F},      {0x7F, 0x84},     {0x86, 0x9F},       {0xAD, 0xAD},
    {0x34F, 0x34F},    {0x61C, 0x61C},   {0x115F, 0x1160}, {0x17B4, 0x17B5},   {0x180B, 0x180F},
    {0x200B, 0x200F},  {0x202A, 0x202E}, {0x2060, 0x206F}, {0x3164, 0x3164},   {0xFE00, 0xFE0F},
    {0xFEFF, 0xFEFF},  {0xFFA0, 0xFFA0}, {0xFFF0, 0xFFF8}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A},
    {0xE0000, 0xE0FFF}};

enum class Look { kVisible, kSpace, kNothing };

/// Calls `visit` with the bytes and the look of each character.
void for_each_character(std::string_view text, const auto& visit) {
  while (!text.empty()) {
    const std::string_view from = text;
    const char32_t code = take_character(text);
    const bool plain = code > ' ' && code <= '~';
    visit(from.substr(0, from.size() - text.size()), plain                        ? Look::kVisible
                                                     : is_among(code, kBlank)     ? Look::kSpace
                                                     : is_among(code, kInvisible) ? Look::kNothing
                                                                                  : Look::kVisible);
  }
}

}  // namespace

char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  char32_t code = lead & (0x7F >> std::countl_one(lead));
  for (text.remove_prefix(1); !text.empty() && (text[0] & 0xC0) == 0x80; text.remove_prefix(1)) {
    code = code << 6 | (text[0] & 0x3F);
  }
  return code;
}

bool is_among(char32_t code, std::span<const CodeRange> ranges) {
  return std::ranges::any_of(ranges,
                             [&](CodeRange r) { return r.first <= code && code <= r.second; });
}

std::string as_seen(std::string_view text) {
  std::string seen;
  for_each_character(text, [&](std::string_view character, Look look) {
    if (look == Look::kVisible) seen += character;
    if (look == Look::kSpace && !seen.empty() && !seen.ends_with(' ')) seen += ' ';
  });
  if (seen.ends_with(' ')) seen.pop_back();
  return seen;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  const std::string shown =
      std::string(text.substr(0, kMaxBytes)) + (text.size() > kMaxBytes ? "..." : "");
  const auto as_json = [](std::string_view part, bool ascii) {
    return nlohmann::json(part).dump(-1, ' ', ascii, nlohmann::json::error_handler_t::replace);
  };
  std::string quoted;
  for_each_character(as_json(shown, false), [&](std::string_view character, Look look) {
    if (look == Look::kVisible) {
      quoted += character;
    } else {
      const std::string escaped = as_json(character, true);
      quoted += escaped.substr(1, escaped.size() - 2);
    }
  });
  return quoted;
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
