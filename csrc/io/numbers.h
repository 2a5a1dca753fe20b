#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bayesgpu::io {

/// A cell and where it stands, for messages.
struct Sighting {
  std::string column;
  std::string text;
  int64_t line = 0;  ///< 0 in JSON.
  size_t index = 0;  ///< Within its column, from 0.

  std::string describe() const;
};

/// The value of a plain number whose decimal mark is `decimal`, whatever the locale.
std::optional<double> parse_number(std::string_view text, char decimal);

/// The same with either decimal mark.
std::optional<double> parse_number(std::string_view text);

/// The fewest digits that read back as `value`.
std::string shortest_text(double value);

/// Whether the text is a number, perhaps dressed for display: "1,234.50", "12%", "$5", "(3)".
bool resembles_number(std::string_view text);

/// What the numbers of one file show of its decimal mark. "1,5" settles it; "1,500" does not.
class DecimalEvidence {
 public:
  /// Whether `add` would learn anything from this number.
  bool is_news(std::string_view number) const;
  void add(const Sighting& number);
  /// Throws if the numbers contradict each other or could be read in two ways.
  void check(char delimiter) const;

 private:
  struct Mark {
    std::optional<Sighting> first;
    bool settled = false;
  };
  Mark point_;
  Mark comma_;
};

}  // namespace bayesgpu::io
