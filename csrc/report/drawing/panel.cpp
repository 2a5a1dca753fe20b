#include "csrc/report/drawing/panel.h"

#include <algorithm>
#include <cmath>

#include "csrc/report/drawing/text.h"

namespace bayesgpu::drawing {
namespace {

using Marks = Axis::Marks;

constexpr double kTickFontSize = 10;
constexpr Stroke kGridLine{"#eef0f3"};
constexpr Stroke kAxisLine{"#9aa3ad"};

double widest(const Ticks& ticks) {
  double width = 0;
  for (const std::string& label : ticks.labels) {
    width = std::max(width, text_width(label, kTickFontSize));
  }
  return width;
}

std::string title_of(const Axis& axis, const Ticks& ticks, double length) {
  const bool has_offset = !ticks.offset.empty() && axis.marks != Marks::kGridOnly;
  const std::string offset = has_offset ? " (" + ticks.offset + ")" : "";
  return abridged(axis.title, length - text_width(offset, Font().size), Font().size) + offset;
}

}  // namespace

Panel::Panel(Svg& svg, const Box& box, const Axis& x, const Axis& y)
    : svg_(svg), box_(box), x_(x.range.padded(0)), y_(y.range.padded(0)) {
  draw_y_axis(y);
  draw_x_axis(x);
}

void Panel::draw_x_axis(const Axis& axis) {
  Ticks ticks;
  if (axis.marks != Marks::kNothing) {
    for (auto most = static_cast<int64_t>(std::clamp(box_.width / 32, 3.0, 9.0));; --most) {
      ticks = ticks_of(x_, most, axis.marks == Marks::kWholeNumbers);
      if (most == 3 || std::ssize(ticks.values) * (widest(ticks) + 14) < box_.width) break;
    }
  }
  for (size_t i = 0; i < ticks.values.size(); ++i) {
    const double x = place(ticks.values[i], 0).x;
    svg_.line({{x, box_.y}, {x, box_.bottom()}}, kGridLine);
    if (axis.marks == Marks::kGridOnly) continue;
    svg_.line({{x, box_.bottom()}, {x, box_.bottom() + 3}}, kAxisLine);
    // A label that sticks far out would meet those of the next panel.
    const double reach =
        std::fabs(x - box_.centre().x) + text_width(ticks.labels[i], kTickFontSize) / 2;
    if (ticks.values.size() > 2 && reach > box_.width / 2 + 8) continue;
    svg_.text({x, box_.bottom() + 11}, ticks.labels[i], {Anchor::kMiddle, kTickFontSize});
  }
  svg_.line({{box_.x, box_.bottom()}, {box_.right(), box_.bottom()}}, kAxisLine);
  svg_.text({box_.centre().x, box_.bottom() + 25}, title_of(axis, ticks, box_.width),
            {Anchor::kMiddle});
}

void Panel::draw_y_axis(const Axis& axis) {
  Ticks ticks;
  if (axis.marks != Marks::kNothing) {
    ticks = ticks_of(y_, static_cast<int64_t>(std::min(box_.height / 17, 7.0)),
                     axis.marks == Marks::kWholeNumbers);
  }
  for (size_t i = 0; i < ticks.values.size(); ++i) {
    const double y = place(0, ticks.values[i]).y;
    svg_.line({{box_.x, y}, {box_.right(), y}}, kGridLine);
    if (axis.marks == Marks::kGridOnly) continue;
    svg_.text({box_.x - 5, y}, ticks.labels[i], {Anchor::kEnd, kTickFontSize});
  }
  const double indent = std::min(widest(ticks) + 15, kLeftMargin - 6);
  svg_.text({box_.x - indent, box_.centre().y}, title_of(axis, ticks, box_.height + 20),
            {.anchor = Anchor::kMiddle, .turned = true});
}

Point Panel::place(double x, double y) const {
  return {box_.x + box_.width * std::clamp(x_.fraction_of(x), 0.0, 1.0),
          box_.bottom() - box_.height * std::clamp(y_.fraction_of(y), 0.0, 1.0)};
}

std::vector<Point> Panel::places(const Values& x, const Values& y) const {
  std::vector<Point> points(x.size());
  for (size_t i = 0; i < x.size(); ++i) points[i] = place(x[i], y[i]);
  return points;
}

void Panel::line(const Values& x, const Values& y, const Stroke& stroke) {
  if (x.size() == 1) dots(x, y, {stroke.colour, 4});
  svg_.line(places(x, y), stroke);
}

void Panel::band(const Values& x, const Values& low, const Values& high, Colour fill) {
  std::vector<Point> outline = places(x, low);
  const std::vector<Point> top = places(x, high);
  outline.insert(outline.end(), top.rbegin(), top.rend());
  std::erase_if(outline, [](Point point) { return std::isnan(point.y); });
  svg_.polygon(outline, fill);
}

void Panel::dots(const Values& x, const Values& y, const Stroke& stroke) {
  // One dot for each square of two pixels bounds the file's size, whatever their number.
  const auto columns = static_cast<size_t>(box_.width / 2) + 2;
  std::vector<bool> taken(columns * (static_cast<size_t>(box_.height / 2) + 2));
  std::vector<Point> kept;
  for (const Point point : places(x, y)) {
    if (std::isnan(point.x) || std::isnan(point.y)) continue;
    const size_t square = static_cast<size_t>((point.y - box_.y) / 2) * columns +
                          static_cast<size_t>((point.x - box_.x) / 2);
    if (!taken[square]) kept.push_back(point);
    taken[square] = true;
  }
  svg_.dots(kept, stroke);
}

void Panel::spans(const Values& x, const Values& low, const Values& high, const Stroke& stroke) {
  std::vector<Point> points;
  for (size_t i = 0; i < x.size(); ++i) {
    points.insert(points.end(), {place(x[i], low[i]), place(x[i], high[i]), {NAN, NAN}});
  }
  svg_.line(points, stroke);
}

void Panel::horizontal(double y, const Stroke& stroke) {
  if (y >= y_.low && y <= y_.high) line({x_.low, x_.high}, {y, y}, stroke);
}

void Panel::rug(const Values& x, Colour colour) {
  spans(x, Values(x.size(), y_.low), Values(x.size(), y_.at(6 / box_.height)), {colour});
}

void draw_message(Svg& svg, const Box& box, std::string_view message) {
  svg.rectangle(box, "#f6f7f9");
  svg.text(box.centre(), message, {Anchor::kMiddle});
}

double draw_title(Svg& svg, Point at, std::string_view title, double width) {
  constexpr double kSize = 13;
  constexpr double kBoldSize = kSize * 1.08;
  const std::string shown = abridged(title, width, kBoldSize);
  svg.text(at, shown, {.size = kSize, .colour = kInk, .bold = true});
  return at.x + text_width(shown, kBoldSize);
}

}  // namespace bayesgpu::drawing
