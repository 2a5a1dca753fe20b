#include "csrc/fit/wording.h"

#include <array>
#include <charconv>
#include <cmath>

namespace bayesgpu::wording {
namespace {

std::string format(double number, std::chars_format style, int decimals) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Inf" : "-Inf";
  std::array<char, 48> buffer{};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), number, style, decimals).ptr;
  const std::string_view text(buffer.data(), end);
  const bool is_zero = text.find_first_of("123456789") == std::string_view::npos;
  return std::string(text.substr(is_zero && text.starts_with('-') ? 1 : 0));
}

}  // namespace

std::string fixed(double number, int decimals) {
  constexpr double kTooLong = 1e12;
  if (std::fabs(number) >= kTooLong) return scientific(number, 1);
  return format(number, std::chars_format::fixed, decimals);
}

std::string scientific(double number, int decimals) {
  return format(number, std::chars_format::scientific, decimals);
}

std::string grouped(int64_t number) {
  std::string text = std::to_string(number);
  for (int64_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3)
    text.insert(at, 1, ',');
  return text;
}

std::string count_of(int64_t count, std::string_view noun) {
  return grouped(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string list_of(const std::vector<std::string>& items, int64_t total) {
  std::vector<std::string> parts = items;
  if (total > std::ssize(items)) parts.push_back(grouped(total - std::ssize(items)) + " more");
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += i + 1 == parts.size() ? " and " : ", ";
    text += parts[i];
  }
  return text;
}

}  // namespace bayesgpu::wording
