#include "csrc/report/drawing/scale.h"

#include <algorithm>
#include <cmath>

#include "csrc/fit/wording.h"

namespace bayesgpu::drawing {
namespace {

/// Short of the largest double, so that padding and rounding stay finite.
constexpr double kLargest = 1e308;
/// Narrower ranges than these, in size and relative to their place, leave ticks no digits.
constexpr double kSmallestRadius = 1e-300;
constexpr double kSmallestRelativeRadius = 1e-14;

int exponent_of(double number) {
  return static_cast<int>(std::floor(std::log10(std::fabs(number)) + 1e-12));
}

/// Rounded at the digit of 10^`last`. Numbers of one `exponent` get one notation.
std::string written(double number, int exponent, int last) {
  if (number == 0) return "0";
  std::string text;
  if (exponent >= -3 && exponent < 6) {
    text = wording::fixed(number, std::max(0, -last));
  } else {
    text = wording::scientific(number, std::clamp(exponent_of(number) - last, 0, 16));
    const size_t e = text.find('e');
    text = text.substr(0, e + 1) + std::to_string(std::stoi(text.substr(e + 1)));
  }
  for (size_t at = 0; (at = text.find('-', at)) != std::string::npos;) text.replace(at, 1, "−");
  return text;
}

}  // namespace

Range& Range::include(double value) {
  if (std::isfinite(value)) *this = {std::min(low, value), std::max(high, value)};
  return *this;
}

Range& Range::include(const Values& values) {
  for (const double value : values) include(value);
  return *this;
}

Range Range::padded(double fraction) const {
  if (is_empty()) return {0, 1};
  const Range within{std::clamp(low, -kLargest, kLargest), std::clamp(high, -kLargest, kLargest)};
  const double size = std::max(std::fabs(within.low), std::fabs(within.high));
  const double least = std::max(kSmallestRadius, kSmallestRelativeRadius * size);
  const double margin = within.radius() == 0      ? std::max(size == 0 ? 1 : size / 10, least)
                        : within.radius() < least ? least
                                                  : 2 * fraction * within.radius();
  return {std::max(within.low - margin, -kLargest), std::min(within.high + margin, kLargest)};
}

Values Range::centres(int64_t count) const {
  Values result(count);
  for (int64_t i = 0; i < count; ++i) result[i] = at((i + 0.5) / count);
  return result;
}

Ticks ticks_of(const Range& range, int64_t most, bool whole) {
  const auto count_at = [&](double step) {
    return std::floor(range.high / step + 1e-9) - std::ceil(range.low / step - 1e-9) + 1;
  };
  most = std::max<int64_t>(most, 3);
  int last = exponent_of(range.radius() / most);
  if (whole) last = std::max(last, 0);
  constexpr double kSteps[] = {1, 2, 5};
  double step = std::pow(10.0, last);
  for (int i = 1; count_at(step) > most; ++i) {
    last += i % 3 == 0 ? 1 : 0;
    const double wider = kSteps[i % 3] * std::pow(10.0, last);
    // One tick gives no scale.
    if (count_at(wider) < 2) {
      last = exponent_of(step);
      break;
    }
    step = wider;
  }

  Ticks ticks;
  double exponent = exponent_of(std::max(std::fabs(range.low), std::fabs(range.high)));
  double steps_in_offset = 0;
  if (constexpr int kMostDigits = 6; exponent - last >= kMostDigits) {
    const double unit = std::pow(10.0, last + 2);
    const double offset = std::round(range.at(0.5) / unit) * unit;
    steps_in_offset = std::round(offset / step);
    ticks.offset = (offset > 0 ? "+" : "") + short_number(offset, exponent - last - 1);
    exponent = last;
  }
  const double first = std::ceil(range.low / step - 1e-9);
  for (int64_t i = 0; i < count_at(step); ++i) {
    ticks.values.push_back((first + i) * step);
    ticks.labels.push_back(written((first + i - steps_in_offset) * step, exponent, last));
  }
  return ticks;
}

std::string short_number(double number, int digits) {
  if (!std::isfinite(number) || number == 0) return wording::fixed(number, 0);
  const int exponent = exponent_of(number);
  std::string text = written(number, exponent, exponent - digits + 1);
  if (text.find('.') == std::string::npos) return text;
  const size_t end = std::min(text.find('e'), text.size());
  size_t keep = text.find_last_not_of('0', end - 1);
  if (text[keep] != '.') ++keep;
  return text.erase(keep, end - keep);
}

std::vector<int64_t> evenly(int64_t count, int64_t most) {
  std::vector<int64_t> indices(std::min(count, most));
  const int64_t gaps = std::max<int64_t>(std::ssize(indices) - 1, 1);
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i * (count - 1) / gaps;
  return indices;
}

}  // namespace bayesgpu::drawing
