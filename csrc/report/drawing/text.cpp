#include "csrc/report/drawing/text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "csrc/fit/wording.h"

namespace bayesgpu::drawing {
namespace {

/// The bytes of the first character, or 0 if XML would refuse it.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr char32_t kSmallest[] = {0x80, 0x800, 0x10000};
  const bool is_reserved = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  return code < kSmallest[length - 2] || code > 0x10FFFF || is_reserved ? 0 : length;
}

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const bool is_control = length == 1 && (text.front() < ' ' || text.front() == '\x7F');
    characters.push_back(length == 0 ? "\uFFFD" : is_control ? " " : text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return characters;
}

/// In ems, on the wide side of Helvetica's.
double character_width(std::string_view character) {
  const auto is_in = [&](std::string_view set) { return set.find(character) != set.npos; };
  if (character.size() > 1) return character.size() == 2 ? 0.64 : 1;
  if (is_in("fijlrt.,:;[]() '|!-")) return 0.34;
  if (is_in("mwMW@%")) return 0.9;
  return character[0] >= 'A' && character[0] <= 'Z' ? 0.72 : 0.58;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const std::string_view character : characters_of(text)) result += character;
  return result;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const std::string_view character : characters_of(text)) {
    result += character == "&"    ? "&amp;"
              : character == "<"  ? "&lt;"
              : character == ">"  ? "&gt;"
              : character == "\"" ? "&quot;"
                                  : character;
  }
  return result;
}

double text_width(std::string_view text, double font_size) {
  double ems = 0;
  for (const std::string_view character : characters_of(text)) ems += character_width(character);
  return ems * font_size;
}

std::string abridged(std::string_view text, double width, double font_size) {
  if (text_width(text, font_size) <= width) return printable(text);
  const std::vector<std::string_view> characters = characters_of(text);
  std::string start;
  std::string end;
  double room = width / font_size - 1;
  for (size_t i = 0; i < characters.size(); ++i) {
    const bool is_start = i % 2 == 0;
    const std::string_view character = characters[is_start ? i / 2 : characters.size() - 1 - i / 2];
    room -= character_width(character);
    if (room < 0) break;
    (is_start ? start : end).insert(is_start ? start.size() : 0, character);
  }
  return start + "…" + end;
}

void append(std::string& markup, double pixels) {
  const double tenths = std::round(pixels * 10);
  markup += wording::fixed(tenths / 10, std::fmod(tenths, 10) == 0 ? 0 : 1);
}

}  // namespace bayesgpu::drawing
