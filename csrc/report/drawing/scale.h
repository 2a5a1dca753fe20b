#pragma once
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace bayesgpu::drawing {

using Values = std::vector<double>;

/// An interval of finite numbers, at first empty.
struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  /// These pass over what is not finite.
  Range& include(double value);
  Range& include(const Values& values);

  bool is_empty() const { return low > high; }
  /// Half the width, which cannot overflow.
  double radius() const { return high / 2 - low / 2; }
  /// Wider by this fraction at each end, and wide enough to draw even if it was a point or empty.
  Range padded(double fraction) const;
  /// Maps the range to [0, 1], and back.
  double fraction_of(double value) const { return (value / 2 - low / 2) / radius(); }
  double at(double fraction) const { return 2 * (low / 2 + fraction * radius()); }
  /// The middles of `count` equal bins.
  Values centres(int64_t count) const;
};

struct Ticks {
  Values values;
  std::vector<std::string> labels;
  /// Such as "+1e12", where the labels would otherwise be long. It adds to each of them.
  std::string offset;
};

/// At most `most` round numbers (or 3) in a padded range, and only integers if `whole`.
Ticks ticks_of(const Range& range, int64_t most, bool whole = false);

/// With up to this many significant digits, as in "0.25", "−1200" and "3e−20".
std::string short_number(double number, int digits = 3);

/// At most `most` of the indices below `count`, evenly spaced from the first to the last.
std::vector<int64_t> evenly(int64_t count, int64_t most);

}  // namespace bayesgpu::drawing
