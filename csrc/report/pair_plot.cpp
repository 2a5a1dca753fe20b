#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/plots.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "csrc/fit/fit_state.h"
#include "csrc/fit/wording.h"
#include "csrc/report/drawing/panel.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/figures.h"

namespace bayesgpu::plots {
namespace {

using namespace drawing;
using Marks = Axis::Marks;

constexpr size_t kMostEntries = 6;
constexpr int64_t kMostDraws = 1500;
constexpr int64_t kMostDivergences = 300;
constexpr double kGap = 12;
constexpr Stroke kDraw{kBlue, 3, 0.3};
constexpr Stroke kDivergence{kAlarm, 5};

/// The places of some divergent draws among all, chain after chain.
Indices divergences_of(const Selection& selection) {
  if (selection.summary().divergences == 0) return {};
  const at::Tensor all = selection.fit().state().stats.diverging.flatten().nonzero();
  const Values some = to_host(take(all, 0, evenly(all.size(0), kMostDivergences)));
  return {some.begin(), some.end()};
}

/// For each parameter's row, how far to one side of its quartiles the divergences lie, from 0 to 1.
Values shifts_of(const Selection& selection, const Indices& divergences) {
  const size_t count = selection.summary().entries.size();
  Values shifts(count, 0);
  if (divergences.empty()) return shifts;
  const FitState& state = selection.fit().state();
  std::map<std::string, int64_t> offsets;
  int64_t offset = 0;
  for (const Variable& variable : state.variables) {
    if (variable.kind != Variable::Kind::kParameter) continue;
    offsets[variable.name] = std::exchange(offset, offset + variable.size());
  }
  const at::Tensor places = at::tensor(divergences, at::kLong).to(state.values.device());
  const int64_t length = state.values.size(1);
  const at::Tensor points =
      state.values.index({places.div(length, "floor"), places % length}).cpu();
  const auto point = points.accessor<double, 2>();
  for (size_t row = 0; row < count; ++row) {
    const auto found = offsets.find(selection.quantity(row).variable.name);
    if (found == offsets.end()) continue;
    const EntrySummary& entry = selection.entry(row);
    double balance = 0;
    for (int64_t i = 0; i < point.size(0); ++i) {
      const double value = point[i][found->second + selection.index(row)];
      balance += (value > entry.q75 ? 1 : 0) - (value < entry.q25 ? 1 : 0);
    }
    shifts[row] = std::fabs(balance) / point.size(0);
  }
  return shifts;
}

/// The most telling entry of each variable, then the second, and so on.
std::vector<size_t> choose_entries(const Selection& selection, const Indices& divergences) {
  const Values shifts = shifts_of(selection, divergences);
  std::vector<size_t> rows;
  for (size_t row = 0; row < shifts.size(); ++row) {
    if (!selection.is_constant(row) && !std::isnan(selection.entry(row).q50)) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [&](size_t row) {
    const double ess = std::fmax(selection.entry(row).ess_bulk, 0);
    return std::pair(-shifts[row], selection.fails(row) ? ess : INFINITY);
  });
  std::vector<int64_t> turns(shifts.size());
  std::map<const Quantity*, int64_t> seen;
  for (const size_t row : rows) turns[row] = seen[&selection.quantity(row)]++;
  std::ranges::stable_sort(
      rows, {}, [&](size_t row) { return std::pair(!selection.is_parameter(row), turns[row]); });
  rows.resize(std::min(rows.size(), kMostEntries));
  std::ranges::sort(rows);
  return rows;
}

struct Coordinate {
  std::string title;
  Range range;
  Values draws;
  Values divergences;
  Values points;
  Values density;
};

Coordinate coordinate_of(const EntrySummary& entry, const at::Tensor& chains,
                         const Indices& divergences) {
  // The neck of a funnel shows only on the log scale.
  constexpr double kWideRatio = 8;
  at::Tensor all = chains.flatten();
  const bool is_logged = range_of(all).low > 0 && entry.q97_5 > kWideRatio * entry.q2_5 &&
                         entry.q97_5 - entry.q50 > 1.5 * (entry.q50 - entry.q2_5);
  if (is_logged) all = all.log();
  Coordinate result{.title = is_logged ? "log " + entry.label : entry.label,
                    .draws = to_host(take(all, 0, evenly(all.numel(), kMostDraws))),
                    .divergences = to_host(take(all, 0, divergences))};
  const Range extent = Range().include(result.draws).include(result.divergences).padded(0);
  const Densities densities(all.unsqueeze(0), extent);
  result.range = extent.padded(0.04);
  result.points = densities.points();
  result.density = densities.pooled();
  return result;
}

}  // namespace

std::string pair_figure(const Selection& selection) {
  const Indices divergences = divergences_of(selection);
  const std::vector<size_t> rows = choose_entries(selection, divergences);
  if (rows.size() < 2) throw std::invalid_argument("A pairs plot needs two entries that vary.");
  const std::vector<at::Tensor> draws = selection.draws(rows);
  std::vector<Coordinate> coordinates;
  coordinates.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    coordinates.push_back(coordinate_of(selection.entry(rows[i]), draws[i], divergences));
  }

  const double count = std::ssize(rows);
  const double width = std::min((kPlotWidth - Panel::kLeftMargin) / count, 260.0);
  const double height = 0.72 * width;
  Svg svg;
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      const Coordinate& x = coordinates[j];
      const Coordinate& y = coordinates[i];
      const Box box{Panel::kLeftMargin + j * width, kGap + i * height, width - kGap, height - kGap};
      const auto axis_of = [](const Coordinate& along, bool is_outer) {
        return is_outer ? Axis{along.range, along.title} : Axis{along.range, "", Marks::kGridOnly};
      };
      const Axis across = axis_of(x, i + 1 == rows.size());
      if (i == j) {
        const Range heights{0, 1.25 * Range().include(x.density).high};
        Panel panel(svg, box, across, {heights, "", Marks::kNothing});
        panel.band(x.points, Values(x.points.size(), 0), x.density, kPaleBlue);
        panel.line(x.points, x.density, {kBlue, 1.2});
        panel.rug(x.divergences, kAlarm);
        draw_title(svg, {box.x + 2, box.y + 7}, x.title, 2 * box.width);
      } else {
        Panel panel(svg, box, across, axis_of(y, j == 0));
        panel.dots(x.draws, y.draws, kDraw);
        panel.dots(x.divergences, y.divergences, {kWhite, kDivergence.width + 1.5});
        panel.dots(x.divergences, y.divergences, kDivergence);
      }
    }
  }
  const auto some_of = [](int64_t shown, int64_t total, const char* noun) {
    return (shown < total ? wording::grouped(shown) + " of " : "") + wording::count_of(total, noun);
  };
  std::vector<LegendItem> legend{
      {some_of(kMostDraws, draws[0].numel(), "draw"), {kMidBlue, 4}, true}};
  if (const int64_t total = selection.summary().divergences; total > 0) {
    legend.push_back({some_of(kMostDivergences, total, "divergence"), kDivergence, true});
  }
  svg.legend({kPlotWidth - kGap, 18}, Anchor::kEnd, legend);
  return svg.finish(kPlotWidth, count * height + Panel::kBottomMargin, "Pairs of parameters");
}

}  // namespace bayesgpu::plots

std::string bayesgpu::plot_pairs(const Fit& fit, const std::vector<std::string>& variables) {
  return plots::pair_figure({fit, variables});
}
