#include <bayesgpu/plots.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "csrc/fit/wording.h"
#include "csrc/report/drawing/panel.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/figures.h"

namespace bayesgpu::plots {
namespace {

using namespace drawing;
using Marks = Axis::Marks;
using Rows = std::vector<size_t>;

constexpr size_t kMostArrays = 8;
constexpr size_t kMostScalars = 24;
constexpr size_t kMostLabelled = 16;
/// Where the labels say more than an index does.
constexpr size_t kMostNamed = 48;
constexpr int64_t kMostUnlabelled = 200;
constexpr double kRowHeight = 19;
constexpr double kColumnWidth = kPlotWidth / 2;
/// Scalars share an axis as long as the narrowest interval keeps this part of it.
constexpr double kNarrowestShare = 0.1;
constexpr Stroke kZeroLine{.colour = kMuted, .opacity = 0.7, .dashed = true};

Range range_of(const Selection& selection, const Rows& rows) {
  Range range;
  for (const size_t row : rows)
    range.include({selection.entry(row).q2_5, selection.entry(row).q97_5});
  return range;
}

bool can_share_axis(const Selection& selection, const Rows& rows) {
  const double least = kNarrowestShare * range_of(selection, rows).radius();
  return rows.size() <= kMostLabelled && std::ranges::all_of(rows, [&](size_t row) {
           return range_of(selection, {row}).radius() >= least;
         });
}

/// The rows of each panel. Where variables are too many, those that fail have precedence.
std::vector<Rows> panels_of(const Selection& selection) {
  std::vector<Rows> variables;
  const size_t count = selection.summary().entries.size();
  for (size_t row = 0; row < count; ++row) {
    if (selection.is_lp(row) && count > 1) continue;
    if (row == 0 || &selection.quantity(row) != &selection.quantity(row - 1))
      variables.emplace_back();
    variables.back().push_back(row);
  }
  std::ranges::stable_partition(variables, [&](const Rows& rows) {
    return std::ranges::any_of(rows, [&](size_t row) { return selection.fails(row); });
  });
  std::vector<Rows> arrays;
  Rows scalars;
  for (Rows& rows : variables) {
    if (rows.size() == 1 && scalars.size() < kMostScalars) scalars.push_back(rows.front());
    if (rows.size() > 1 && arrays.size() < kMostArrays) arrays.push_back(std::move(rows));
  }
  std::ranges::sort(scalars);
  std::ranges::sort(arrays);
  std::vector<Rows> panels;
  for (const size_t row : scalars) {
    Rows joined = panels.empty() ? Rows() : panels.back();
    joined.push_back(row);
    if (!panels.empty() && can_share_axis(selection, joined)) {
      panels.back() = joined;
    } else {
      panels.push_back({row});
    }
  }
  panels.insert(panels.end(), arrays.begin(), arrays.end());
  return panels;
}

bool has_room_for_labels(const Selection& selection, const Rows& rows) {
  const EntrySummary& first = selection.entry(rows.front());
  return rows.size() <= (first.label == first.key ? kMostLabelled : kMostNamed);
}

/// One labelled line for each row. Returns the height.
double draw_forest(Svg& svg, Point corner, const Selection& selection, const Rows& rows) {
  constexpr double kLabelWidth = 130;
  const double count = std::ssize(rows);
  const Box box{corner.x + kLabelWidth, corner.y, kColumnWidth - kLabelWidth - 20,
                count * kRowHeight};
  const Range range = range_of(selection, rows).padded(0.04);
  Panel panel(svg, box, {range}, {{0, count}, "", Marks::kNothing});
  if (range.low < 0 && range.high > 0) panel.line({0, 0}, {0, count}, kZeroLine);
  double y = count - 0.5;
  for (const size_t row : rows) {
    const EntrySummary& entry = selection.entry(row);
    const Colour colour = selection.fails(row) ? kAlarm : kBlue;
    svg.text({box.x - 8, panel.place(0, y).y}, abridged(entry.label, kLabelWidth - 10, 12),
             {Anchor::kEnd, 12, kInk});
    panel.line({entry.q2_5, entry.q97_5}, {y, y}, {colour, 1.3});
    panel.line({entry.q25, entry.q75}, {y, y}, {colour, 4.5});
    panel.dots({entry.q50}, {y}, {colour, 9});
    panel.dots({entry.q50}, {y}, {kWhite, 5});
    y -= 1;
  }
  return box.height + Panel::kBottomMargin;
}

/// Upright lines, for an array with too many entries to label. Returns the height.
double draw_caterpillar(Svg& svg, double top, const Selection& selection, Rows rows) {
  const int64_t count = std::ssize(rows);
  const bool is_thinned = count > kMostUnlabelled;
  if (is_thinned) {
    std::ranges::stable_sort(rows, {}, [&](size_t row) -> double {
      return std::isnan(selection.entry(row).q50) ? INFINITY : selection.entry(row).q50;
    });
  }
  const Indices shown = evenly(count, kMostUnlabelled);
  Values x;
  Rows shown_rows;
  for (const int64_t i : shown) {
    x.push_back(is_thinned ? i : selection.index(rows[i]));
    shown_rows.push_back(rows[i]);
  }
  const std::string title = is_thinned ? concat(kMostUnlabelled, " of ", wording::grouped(count),
                                                " entries, in the order of their medians")
                                       : "entry";
  const Box box{Panel::kLeftMargin, top + 22, kPlotWidth - Panel::kLeftMargin - 20, 150};
  draw_title(svg, {box.x, top + 9}, selection.quantity(rows[0]).variable.name, box.width);
  Panel panel(svg, box, {Range().include(x).padded(0.012), title, Marks::kWholeNumbers},
              {range_of(selection, shown_rows).padded(0.04)});
  panel.horizontal(0, kZeroLine);
  const double thick = std::min(0.6 * box.width / std::ssize(x), 4.5);
  for (const bool failing : {false, true}) {
    const auto column = [&](double EntrySummary::* member) {
      Values values;
      for (const size_t row : shown_rows) {
        values.push_back(selection.fails(row) == failing ? selection.entry(row).*member : NAN);
      }
      return values;
    };
    const Colour colour = failing ? kAlarm : kBlue;
    panel.spans(x, column(&EntrySummary::q2_5), column(&EntrySummary::q97_5), {colour, 1});
    panel.spans(x, column(&EntrySummary::q25), column(&EntrySummary::q75), {colour, thick});
    panel.dots(x, column(&EntrySummary::q50), {colour, 1.7 * thick});
    panel.dots(x, column(&EntrySummary::q50), {kWhite, 0.9 * thick});
  }
  return box.bottom() - top + Panel::kBottomMargin + 4;
}

}  // namespace

std::string interval_figure(const Selection& selection) {
  const std::vector<Rows> panels = panels_of(selection);
  Svg svg;
  std::array<double, 2> bottoms{4, 4};
  size_t covered = 0;
  for (const Rows& rows : panels) {
    covered += rows.size();
    if (!has_room_for_labels(selection, rows)) continue;
    const size_t column = bottoms[1] < bottoms[0] ? 1 : 0;
    bottoms[column] += draw_forest(svg, {column * kColumnWidth, bottoms[column]}, selection, rows);
  }
  double bottom = std::max(bottoms[0], bottoms[1]);
  for (const Rows& rows : panels) {
    if (!has_room_for_labels(selection, rows))
      bottom += draw_caterpillar(svg, bottom, selection, rows);
  }
  const auto& entries = selection.summary().entries;
  const int64_t left_out =
      std::ssize(entries) - covered - std::ranges::count(entries, "lp", &EntrySummary::key);
  if (left_out > 0) {
    svg.text({0, bottom + 6}, "Not shown: further variables with " +
                                  wording::count_of(left_out, "value") + " in all.");
    bottom += 16;
  }
  return svg.finish(kPlotWidth, bottom, "Medians with 50% and 95% intervals");
}

}  // namespace bayesgpu::plots

std::string bayesgpu::plot_intervals(const Fit& fit, const std::vector<std::string>& variables) {
  return plots::interval_figure({fit, variables});
}
