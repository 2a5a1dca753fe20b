#pragma once
#include <concepts>
#include <string>
#include <string_view>

namespace bayesgpu::drawing {

/// Valid UTF-8 on one line: control characters become spaces, and broken sequences U+FFFD.
std::string printable(std::string_view text);

/// Printable text for an element or a quoted attribute, of HTML or XML.
std::string escaped(std::string_view text);

/// An estimate in pixels, since the reader's fonts are unknown.
double text_width(std::string_view text, double font_size);

/// Printable text that fits `width`. It loses its middle, because an index is at the end.
std::string abridged(std::string_view text, double width, double font_size);

inline void append(std::string& markup, std::string_view part) { markup += part; }
/// A length in pixels, to a tenth.
void append(std::string& markup, double pixels);
void append(std::string& markup, std::integral auto number) { markup += std::to_string(number); }

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

}  // namespace bayesgpu::drawing
