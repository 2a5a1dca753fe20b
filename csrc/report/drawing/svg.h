#pragma once
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu::drawing {

using Colour = std::string_view;

// The hues are Okabe and Ito's, which readers with any common colour blindness can tell apart.
inline constexpr Colour kBlue = "#0072b2";
inline constexpr Colour kAlarm = "#d55e00";
inline constexpr Colour kOrange = "#e69f00";
inline constexpr std::array<Colour, 4> kChainColours{kBlue, kOrange, "#009e73", "#cc79a7"};
inline constexpr Colour kMidBlue = "#7db7d9";
inline constexpr Colour kPaleBlue = "#cfe4f1";
inline constexpr Colour kInk = "#1c2530";
inline constexpr Colour kMuted = "#5b6672";
inline constexpr Colour kGrey = "#c9ced4";
inline constexpr Colour kPaleGrey = "#e9ecef";
inline constexpr Colour kWhite = "#ffffff";
inline constexpr Colour kNone = "none";

/// The width of every plot, in pixels.
inline constexpr double kPlotWidth = 960;

struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;

  double right() const { return x + width; }
  double bottom() const { return y + height; }
  Point centre() const { return {x + width / 2, y + height / 2}; }
};

struct Stroke {
  Colour colour = kNone;
  double width = 1;
  double opacity = 1;
  bool dashed = false;
};

enum class Anchor { kStart, kMiddle, kEnd };

struct Font {
  Anchor anchor = Anchor::kStart;
  double size = 11;
  Colour colour = kMuted;
  bool bold = false;
  /// Reads upwards.
  bool turned = false;
};

struct LegendItem {
  std::string label;
  /// A short line. A wide one stands for an area.
  Stroke stroke;
  bool is_dot = false;
};

/// A picture with no ids and no style sheet, so that many can share a page.
class Svg {
 public:
  void path(std::string_view commands, const Stroke& stroke, Colour fill = kNone);
  /// A point with a NaN breaks the line.
  void line(const std::vector<Point>& points, const Stroke& stroke);
  void polygon(const std::vector<Point>& points, Colour fill);
  void rectangle(const Box& box, Colour fill, const Stroke& stroke = {}, double radius = 0);
  /// The stroke's width is their diameter.
  void dots(const std::vector<Point>& points, const Stroke& stroke);
  /// `at` is on the line through the middle of the letters.
  void text(Point at, std::string_view text, const Font& font = {});
  /// One row, which starts or ends `at` a point.
  void legend(Point at, Anchor anchor, const std::vector<LegendItem>& items);

  /// The `description` is for screen readers.
  std::string finish(double width, double height, std::string_view description) const;

 private:
  std::string body_;
};

double legend_width(const std::vector<LegendItem>& items);

}  // namespace bayesgpu::drawing
