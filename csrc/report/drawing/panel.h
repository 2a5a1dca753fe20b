#pragma once
#include <string>
#include <string_view>

#include "csrc/report/drawing/scale.h"
#include "csrc/report/drawing/svg.h"

namespace bayesgpu::drawing {

struct Axis {
  enum class Marks { kNumbers, kWholeNumbers, kGridOnly, kNothing };

  Range range;
  std::string title;
  Marks marks = Marks::kNumbers;
};

/// A pair of axes, and marks in their units. What lies beyond a range is drawn at its edge, and
/// what is NaN is left out.
class Panel {
 public:
  /// The axes' text lies outside `box`, within these margins.
  static constexpr double kLeftMargin = 54;
  static constexpr double kBottomMargin = 36;

  Panel(Svg& svg, const Box& box, const Axis& x, const Axis& y);

  Point place(double x, double y) const;

  void line(const Values& x, const Values& y, const Stroke& stroke);
  void band(const Values& x, const Values& low, const Values& high, Colour fill);
  void dots(const Values& x, const Values& y, const Stroke& stroke);
  /// Upright lines from `low` to `high`. Wide ones are bars.
  void spans(const Values& x, const Values& low, const Values& high, const Stroke& stroke);
  void horizontal(double y, const Stroke& stroke);
  /// Short marks on the x axis.
  void rug(const Values& x, Colour colour);

 private:
  std::vector<Point> places(const Values& x, const Values& y) const;
  void draw_x_axis(const Axis& axis);
  void draw_y_axis(const Axis& axis);

  Svg& svg_;
  Box box_;
  Range x_;
  Range y_;
};

/// Takes a panel's place where there is nothing to draw.
void draw_message(Svg& svg, const Box& box, std::string_view message);

/// A bold line of at most `width` pixels. Returns where it ends.
double draw_title(Svg& svg, Point at, std::string_view title, double width);

}  // namespace bayesgpu::drawing
