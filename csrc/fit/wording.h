#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Numbers and lists in plain words, whatever the locale.

namespace bayesgpu::wording {

/// "1.50", "NaN" or "Inf". A zero has no sign.
std::string fixed(double number, int decimals);
/// "1.50e-07"
std::string scientific(double number, int decimals);
inline char upper(char letter) {
  return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}
/// With its first letter in upper case.
inline std::string sentence(std::string text) {
  if (!text.empty()) text[0] = upper(text[0]);
  return text;
}
/// "12,000"
std::string grouped(int64_t number);
/// "1 draw" or "12,000 draws"
std::string count_of(int64_t count, std::string_view noun);
/// "a, b and c", or "a, b and 7 more" where the items are some of `total`.
std::string list_of(const std::vector<std::string>& items, int64_t total = 0);

}  // namespace bayesgpu::wording
