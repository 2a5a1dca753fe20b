#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <bayesgpu/plots.h>

#include <algorithm>
#include <cmath>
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

constexpr int64_t kMostSimulations = 1000;
constexpr int64_t kMostRows = 2000;
constexpr int64_t kMostIntervals = 120;
constexpr int64_t kMostBars = 24;
constexpr double kHeight = 250;
constexpr double kTop = 34;
constexpr double kPanelHeight = kHeight - kTop - Panel::kBottomMargin;
const Values kLevels{0.05, 0.25, 0.5, 0.75, 0.95};

/// Simulations of some rows of a site.
struct Check {
  std::string name;
  int64_t total_rows = 0;
  Indices rows;
  /// `[simulation, row]`
  at::Tensor simulated;
  /// `[1, row]`, or undefined.
  at::Tensor observed;
  bool is_discrete = false;
  /// What `rows` counts.
  std::string unit = "row";

  Range range() const {
    Range range = bulk_of(simulated, 0.005);
    if (!observed.defined()) return range;
    const Range seen = is_discrete ? range_of(observed) : bulk_of(observed);
    return range.include({seen.low, seen.high});
  }
};

bool are_whole(const at::Tensor& values) {
  return !values.defined() || !values.frac().abs().gt(0).any().item<bool>();
}

Check check_of(const Fit& simulations, const Data& observed, const std::string& site) {
  const DrawGroup& group = simulations.shown_group();
  const auto quantity =
      std::ranges::find(group.quantities, site, [](const Quantity& q) { return q.variable.name; });
  if (quantity == group.quantities.end()) {
    throw std::invalid_argument("There are no simulations of \"" + site +
                                "\". Give a result of prior or predict, and an observed site.");
  }
  const int64_t size = quantity->variable.size();
  Check check{site, size, evenly(size, kMostRows)};
  if (observed.contains(site) && observed[site].numel() == size) {
    const at::Tensor values = observed[site].flatten().to(at::kDouble);
    const at::Tensor present = values.isnan().logical_not().nonzero();
    check.total_rows = present.size(0);
    const Values rows = to_host(take(present, 0, evenly(check.total_rows, kMostRows)));
    check.rows.assign(rows.begin(), rows.end());
    check.observed = take(values, 0, check.rows).unsqueeze(0);
  }
  const Thinning thinning(group, kMostSimulations);
  const at::Tensor simulated =
      pick(group, *quantity, thinning.chains, thinning.draws, check.rows).flatten(0, 1);

  const Values never = to_host(simulated.isnan().all(0));
  Indices columns;
  Indices rows;
  for (size_t i = 0; i < never.size(); ++i) {
    if (never[i] != 0) continue;
    columns.push_back(i);
    rows.push_back(check.rows[i]);
  }
  if (rows.empty()) throw std::invalid_argument("No row of \"" + site + "\" could be simulated.");
  check.rows = rows;
  check.simulated = take(simulated, 1, columns);
  if (check.observed.defined())
    check.observed = take(check.observed, 1, columns).to(simulated.device());
  check.is_discrete = are_whole(check.simulated) && are_whole(check.observed);
  return check;
}

/// The interval of one yes-or-no outcome says nothing, so rows that are alike are averaged.
Check grouped_if_binary(const Check& check) {
  constexpr int64_t kRowsInGroup = 10;
  constexpr int64_t kMostGroups = 20;
  const int64_t count = std::ssize(check.rows);
  const int64_t groups = std::min(count / kRowsInGroup, kMostGroups);
  const Range range = range_of(check.simulated);
  if (!check.is_discrete || range.low < 0 || range.high > 1 || groups < 2) return check;
  const at::Tensor order = check.simulated.nanmean(0).argsort(/*stable=*/true, 0);
  const auto means_of = [&](const at::Tensor& values) {
    std::vector<at::Tensor> means;
    for (const at::Tensor& rows : order.tensor_split(groups)) {
      means.push_back(values.index_select(1, rows).nanmean(1));
    }
    return at::stack(means, 1);
  };
  return {.name = "mean of " + check.name,
          .total_rows = groups,
          .rows = evenly(groups, groups),
          .simulated = means_of(check.simulated),
          .observed = check.observed.defined() ? means_of(check.observed) : at::Tensor(),
          .unit = "group of rows, from the least likely to the most"};
}

void draw_counts(Svg& svg, const Box& box, const Check& check) {
  const Range values = check.range().is_empty() ? Range{0, 1} : check.range();
  const double first = std::floor(values.low);
  const double span = std::ceil(values.high) - first + 1;
  const double step = std::ceil(span / kMostBars);
  const auto bars = static_cast<int64_t>(std::ceil(span / step));
  const Range range = Range{first - 0.5, first - 0.5 + bars * step}.padded(0);
  const auto counts_of = [&](const at::Tensor& rows) {
    return histograms(rows, range, bars) * static_cast<double>(rows.size(1));
  };
  const std::vector<Values> q = column_quantiles(counts_of(check.simulated), kLevels);
  const Values seen = check.observed.defined() ? to_host(counts_of(check.observed)) : Values();
  const Values x = range.centres(bars);
  const double top = Range{0, 1}.include(q.back()).include(seen).high;
  const std::string title = check.name + (step > 1 ? ", in bins of " + short_number(step, 6) : "");
  Panel panel(svg, box, {range, title, Marks::kWholeNumbers},
              {{0, 1.05 * top}, "rows", Marks::kWholeNumbers});
  const double width = std::min(0.86 * box.width / bars, 90.0);
  if (!seen.empty()) panel.spans(x, Values(bars, 0), seen, {kGrey, width});
  panel.spans(x, q[0], q[4], {kBlue, 1.3});
  panel.spans(x, q[1], q[3], {kBlue, 3.5});
  panel.dots(x, q[2], {kBlue, 6.5});
  panel.dots(x, q[2], {kWhite, 3.2});
  std::vector<LegendItem> legend{{"simulated", {kBlue, 3.5}}};
  if (!seen.empty()) legend.insert(legend.begin(), {"observed", {kGrey, 9}});
  svg.legend({box.right(), 14}, Anchor::kEnd, legend);
}

void draw_densities(Svg& svg, const Box& box, const Check& check) {
  const Range range = check.range().padded(0);
  const Densities densities(check.simulated, range);
  const Values& x = densities.points();
  const std::vector<Values> q = column_quantiles(densities.each(), kLevels);
  const Values seen =
      check.observed.defined() ? Densities(check.observed, range).pooled() : Values();
  const double top = Range().include(q.back()).include(seen).high;
  Panel panel(svg, box, {range, check.name}, {{0, 1.05 * top}, "density", Marks::kNothing});
  panel.band(x, q[0], q[4], kPaleBlue);
  panel.band(x, q[1], q[3], kMidBlue);
  std::vector<LegendItem> legend{{"simulated", {kMidBlue, 9}}};
  if (!seen.empty()) {
    panel.line(x, seen, {kInk, 2});
    panel.rug(to_host(take(check.observed, 1, evenly(check.observed.size(1), kMostIntervals))),
              kInk);
    legend.insert(legend.begin(), {"observed", {kInk, 2}});
  }
  svg.legend({box.right(), 14}, Anchor::kEnd, legend);
}

void draw_rows(Svg& svg, const Box& box, const Check& check) {
  const std::vector<Values> all = column_quantiles(check.simulated, kLevels);
  const int64_t count = std::ssize(check.rows);
  const Values seen = check.observed.defined() ? to_host(check.observed) : Values(count, NAN);
  const auto is_outside = [&](int64_t i) { return seen[i] < all[0][i] || seen[i] > all[4][i]; };
  Values x;
  Values inside;
  Values outside;
  std::vector<Values> q(kLevels.size());
  for (const int64_t i : evenly(count, kMostIntervals)) {
    x.push_back(check.rows[i]);
    inside.push_back(is_outside(i) ? NAN : seen[i]);
    outside.push_back(is_outside(i) ? seen[i] : NAN);
    for (size_t level = 0; level < q.size(); ++level) q[level].push_back(all[level][i]);
  }
  const int64_t shown = std::ssize(x);
  const std::string title =
      shown < check.total_rows
          ? concat("row (", shown, " of ", wording::grouped(check.total_rows), ")")
          : check.unit;
  const Range heights = Range().include(q[0]).include(q[4]).include(inside).include(outside);
  Panel panel(svg, box, {Range().include(x).padded(0.7 / shown), title, Marks::kWholeNumbers},
              {heights.padded(0.04), check.name,
               check.is_discrete ? Marks::kWholeNumbers : Marks::kNumbers});
  const double width = std::min(0.7 * box.width / shown, 14.0);
  panel.spans(x, q[0], q[4], {kPaleBlue, width});
  panel.spans(x, q[1], q[3], {kMidBlue, width});
  const double dot = std::clamp(width, 3.0, 5.0);
  panel.dots(x, inside, {kInk, dot});
  panel.dots(x, outside, {kAlarm, dot + 2});

  std::vector<LegendItem> legend{{"50%", {kMidBlue, 9}}, {"90% of simulations", {kPaleBlue, 9}}};
  if (check.observed.defined()) {
    const int64_t misses = std::ranges::count_if(evenly(count, count), is_outside);
    legend.push_back({"observed", {kInk, 5}, true});
    legend.push_back(
        {concat("outside (", wording::grouped(misses), " of ", wording::grouped(count), ")"),
         {kAlarm, 7},
         true});
  }
  svg.legend({box.right(), 14}, Anchor::kEnd, legend);
}

}  // namespace

std::string predictive_figure(const Fit& simulations, const Data& observed,
                              const std::string& site) {
  constexpr double kDivide = 400;
  const Check check = check_of(simulations, observed, site);
  Svg svg;
  draw_title(svg, {0, 14}, site, 200);
  const Box left{Panel::kLeftMargin, kTop, kDivide - Panel::kLeftMargin - 12, kPanelHeight};
  (check.is_discrete ? draw_counts : draw_densities)(svg, left, check);
  const double x = kDivide + Panel::kLeftMargin;
  draw_rows(svg, {x, kTop, kPlotWidth - x - 12, kPanelHeight}, grouped_if_binary(check));
  return svg.finish(kPlotWidth, kHeight, "Observed and simulated values of " + site);
}

}  // namespace bayesgpu::plots

namespace bayesgpu {

using namespace plots;

std::string plot_predictive(const Fit& simulations, const std::string& site) {
  return predictive_figure(simulations, simulations.state().origin.observed, site);
}

std::string plot_pareto_k(const Criterion& loo) {
  constexpr size_t kMostLabels = 5;
  if (!loo.pareto_k.defined()) {
    throw std::invalid_argument("This criterion has no Pareto k. Give a result of loo.");
  }
  const Values k = to_host(loo.pareto_k);
  Values x(k.size());
  Values reliable = k;
  Values unreliable(k.size(), NAN);
  for (size_t i = 0; i < k.size(); ++i) x[i] = i;
  for (const int64_t i : loo.unreliable) std::swap(reliable[i], unreliable[i]);

  Svg svg;
  draw_title(svg, {0, 14}, loo.site.name, 400);
  const Box box{Panel::kLeftMargin, kTop, kPlotWidth - Panel::kLeftMargin - 12, kPanelHeight};
  Panel panel(svg, box, {Range().include(x).padded(0.015), "observation", Marks::kWholeNumbers},
              {Range{0, 1}.include(k).padded(0.05), "Pareto k"});
  const Stroke limit{.colour = kAlarm, .dashed = true};
  const double dot = k.size() > 500 ? 3 : 6;
  panel.horizontal(loo.threshold, limit);
  panel.dots(x, reliable, {kBlue, dot});
  panel.dots(x, unreliable, {kAlarm, dot + 1});

  Indices worst = loo.unreliable;
  std::ranges::stable_sort(worst, {}, [&](int64_t i) { return std::fmin(-k[i], INFINITY); });
  worst.resize(std::min(worst.size(), kMostLabels));
  std::vector<Box> labels;
  for (const int64_t i : worst) {
    const std::string text =
        abridged(loo.site.label(i), 160, Font().size) + (std::isinf(k[i]) ? " ∞" : "");
    const Point at = panel.place(x[i], k[i]);
    const double width = text_width(text, Font().size);
    const Box label{at.x + width + 7 < box.right() ? at.x + 7 : at.x - 7 - width, at.y, width};
    const bool collides = std::ranges::any_of(labels, [&](const Box& other) {
      return std::fabs(other.y - label.y) < 12 && other.x < label.right() &&
             label.x < other.right();
    });
    if (collides || std::isnan(at.y)) continue;
    labels.push_back(label);
    svg.text({label.x, label.y}, text, {.colour = kInk});
  }
  svg.legend({box.right(), 14}, Anchor::kEnd,
             {{concat(wording::grouped(std::ssize(loo.unreliable)), " of ",
                      wording::grouped(std::ssize(k)), " above ", short_number(loo.threshold, 2)),
               limit}});
  return svg.finish(kPlotWidth, kHeight, "Pareto k of each observation of " + loo.site.name);
}

}  // namespace bayesgpu
