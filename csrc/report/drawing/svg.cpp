#include "csrc/report/drawing/svg.h"

#include <algorithm>
#include <cmath>

#include "csrc/fit/wording.h"
#include "csrc/report/drawing/text.h"

namespace bayesgpu::drawing {
namespace {

constexpr double kSwatchWidth = 14;

std::string attributes_of(const Stroke& stroke) {
  if (stroke.colour == kNone) return "";
  return concat(
      " stroke='", stroke.colour, "' stroke-width='", stroke.width, "'",
      stroke.opacity < 1 ? concat(" stroke-opacity='", wording::fixed(stroke.opacity, 2), "'") : "",
      stroke.dashed ? " stroke-dasharray='4 3'" : "");
}

bool is_finite(Point point) { return std::isfinite(point.x) && std::isfinite(point.y); }

std::string commands_of(const std::vector<Point>& points) {
  std::string commands;
  bool is_drawing = false;
  for (const Point point : points) {
    if (is_finite(point)) commands += concat(is_drawing ? " " : "M", point.x, " ", point.y);
    is_drawing = is_finite(point);
  }
  return commands;
}

double item_width(const LegendItem& item) {
  return kSwatchWidth + 14 + text_width(item.label, Font().size);
}

}  // namespace

void Svg::path(std::string_view commands, const Stroke& stroke, Colour fill) {
  if (commands.empty()) return;
  body_ += concat("<path d='", commands, "' fill='", fill, "'", attributes_of(stroke), "/>\n");
}

void Svg::line(const std::vector<Point>& points, const Stroke& stroke) {
  path(commands_of(points), stroke);
}

void Svg::polygon(const std::vector<Point>& points, Colour fill) {
  path(commands_of(points), {}, fill);
}

void Svg::rectangle(const Box& box, Colour fill, const Stroke& stroke, double radius) {
  body_ += concat("<rect x='", box.x, "' y='", box.y, "' width='", box.width, "' height='",
                  box.height, radius > 0 ? concat("' rx='", radius) : "", "' fill='", fill, "'",
                  attributes_of(stroke), "/>\n");
}

void Svg::dots(const std::vector<Point>& points, const Stroke& stroke) {
  // Dots of one path do not darken each other, so they are dealt out among several.
  std::vector<std::string> layers(stroke.opacity < 1 ? 8 : 1);
  for (size_t i = 0; i < points.size(); ++i) {
    if (!is_finite(points[i])) continue;
    layers[i % layers.size()] += concat("M", points[i].x, " ", points[i].y, "h.01");
  }
  body_ += "<g stroke-linecap='round'>";
  for (const std::string& layer : layers) path(layer, stroke);
  body_ += "</g>\n";
}

void Svg::text(Point at, std::string_view text, const Font& font) {
  if (text.empty()) return;
  constexpr std::array kAnchors{"", " text-anchor='middle'", " text-anchor='end'"};
  body_ += concat("<text x='", at.x, "' y='", at.y + 0.35 * font.size, "'",
                  kAnchors.at(static_cast<size_t>(font.anchor)), " font-size='", font.size,
                  "' fill='", font.colour, "'", font.bold ? " font-weight='bold'" : "",
                  font.turned ? concat(" transform='rotate(-90 ", at.x, " ", at.y, ")'") : "", ">",
                  escaped(text), "</text>\n");
}

void Svg::legend(Point at, Anchor anchor, const std::vector<LegendItem>& items) {
  double x = at.x - (anchor == Anchor::kEnd ? legend_width(items) - 10 : 0);
  for (const LegendItem& item : items) {
    if (item.is_dot) {
      dots({{x + kSwatchWidth - 4, at.y}}, item.stroke);
    } else {
      line({{x, at.y}, {x + kSwatchWidth, at.y}}, item.stroke);
    }
    text({x + kSwatchWidth + 4, at.y}, item.label);
    x += item_width(item);
  }
}

std::string Svg::finish(double width, double height, std::string_view description) const {
  return concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height,
                "' viewBox='0 0 ", width, " ", height, "' role='img' aria-label=\"",
                escaped(description),
                "\" font-family='Helvetica, Arial, sans-serif' stroke-linejoin='round'>\n"
                "<rect width='100%' height='100%' fill='#fff'/>\n",
                body_, "</svg>\n");
}

double legend_width(const std::vector<LegendItem>& items) {
  double width = 0;
  for (const LegendItem& item : items) width += item_width(item);
  return width;
}

}  // namespace bayesgpu::drawing
