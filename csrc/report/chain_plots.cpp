#include <ATen/TensorOperators.h>
#include <ATen/ops/bucketize.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/plots.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "csrc/fit/fit_state.h"
#include "csrc/fit/summary_table.h"
#include "csrc/fit/wording.h"
#include "csrc/report/drawing/panel.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/figures.h"

namespace bayesgpu::plots {
namespace {

using namespace drawing;
using Marks = Axis::Marks;

constexpr int64_t kMostEntries = 24;
constexpr int64_t kColouredChains = kChainColours.size();
constexpr int64_t kTracePoints = 250;
constexpr int64_t kRankPoints = 40;
constexpr double kHeaderHeight = 30;
constexpr double kCellHeight = 168;

/// One entry's chains. A few are drawn in colour, and all together as a grey band.
class ChainPlot {
 public:
  using Drawer = void (ChainPlot::*)(Svg&, const Box&) const;

  ChainPlot(const Selection& selection, size_t row, const at::Tensor& draws)
      : selection_(selection), row_(row), chains_(draws.contiguous()), range_(range_of(chains_)) {
    // A lone chain has only itself to be compared with.
    is_quartered_ = draws.size(0) == 1 && draws.size(1) >= kColouredChains;
    if (is_quartered_) {
      const int64_t length = draws.size(1) / kColouredChains;
      chains_ = chains_.narrow(1, 0, length * kColouredChains).view({kColouredChains, length});
    }
    if (!varies()) return;
    compare_ranks();
    choose_chains();
  }

  void draw(Svg& svg, const Box& cell, const std::vector<Drawer>& drawers) const {
    draw_header(svg, cell);
    const double top = cell.y + kHeaderHeight;
    const double height = cell.height - kHeaderHeight - Panel::kBottomMargin - 4;
    if (!varies()) {
      draw_message(svg, {cell.x, top, cell.width - 12, height},
                   range_.is_empty()
                       ? "No draw is a finite number."
                       : "Every finite draw is " + short_number(range_.low, 15) + ".");
      return;
    }
    const double width = cell.width / std::ssize(drawers);
    double x = cell.x + Panel::kLeftMargin;
    for (const Drawer drawer : drawers) {
      (this->*drawer)(svg, {x, top, width - Panel::kLeftMargin - 12, height});
      x += width;
    }
  }

  void draw_trace(Svg& svg, const Box& box) const {
    const int64_t length = chains_.size(1);
    const Indices times = evenly(length, kTracePoints / (is_quartered_ ? 2 : 1));
    const at::Tensor curves = take(chains_, 1, times);
    const double last = (is_quartered_ ? chains_.numel() : length) - 1;
    Panel panel(svg, box, {{0, last}, "draw", Marks::kWholeNumbers},
                {range_of(curves).padded(0.06)});
    Values x(times.begin(), times.end());
    draw_band(panel, x, curves);
    const double width = length < kTracePoints / 2 ? 1.1 : 0.8;
    // The unusual chains lie on top.
    for (size_t i = coloured_.size(); i-- > 0;) {
      for (size_t t = 0; t < x.size(); ++t) x[t] = times[t] + (is_quartered_ ? i * length : 0);
      panel.line(x, to_host(curves[coloured_[i]]), {kChainColours.at(i), width, 0.85});
    }
    if (selection_.summary().divergences == 0) return;
    const at::Tensor diverged = selection_.fit().state().stats.diverging.any(0).nonzero();
    panel.rug(to_host(take(diverged, 0, evenly(diverged.size(0), 2 * kTracePoints))), kAlarm);
  }

  void draw_density(Svg& svg, const Box& box) const {
    Range range = bulk_of(chains_);
    for (const int64_t chain : coloured_)
      range.include(rough_quantiles(chains_[chain], {0.1, 0.9}));
    const Densities densities(chains_, range.radius() > 0 ? range : range_);
    const at::Tensor curves = densities.each();
    const Values pooled = densities.pooled();
    // The spike of a stuck chain must not flatten the others.
    const at::Tensor peaks = curves.amax(1);
    const double top = std::min(peaks.max().item<double>(), 1.8 * peaks.median().item<double>());
    const Range heights = Range{0, 1.04 * top}.include(pooled);
    Panel panel(svg, box, {Range().include(densities.points()).padded(0.02), "value"},
                {heights, "density", Marks::kNothing});
    draw_curves(panel, densities.points(), curves);
    panel.line(densities.points(), pooled, {kInk, 1.8});
  }

  void draw_ranks(Svg& svg, const Box& box) const {
    // A normal tail bound for the farthest of all chains. An entry that fails is held to the
    // autocorrelation time of a sound one, or its poor ESS would widen the bound and hide the
    // fault.
    const double longest = selection_.fails(row_) ? 4 : chains_.size(1);
    const EntrySummary& entry = selection_.entry(row_);
    const double count = chains_.size(0);
    const double correlation = std::fmin(
        std::fmax(chains_.numel() / std::fmin(entry.ess_bulk, entry.ess_tail), 1), longest);
    const double scale =
        std::sqrt(2 * std::log(100 * count) * (1 - 1 / count) * correlation / chains_.size(1));
    Values above;
    Values below;
    for (const double p : pooled_ranks_) {
      above.push_back(scale * std::sqrt(std::max(p * (1 - p), 0.0)));
      below.push_back(-above.back());
    }
    const double reach = std::max(scale / 2, rank_excess_.abs().max().item<double>());
    Panel panel(svg, box, {{0, 1}, "rank among all draws"},
                {Range{-reach, reach}.padded(0.04), "excess share"});
    draw_curves(panel, pooled_ranks_, rank_excess_);
    for (const Values& bound : {above, below}) {
      panel.line(pooled_ranks_, bound, {.colour = kInk, .dashed = true});
    }
  }

 private:
  bool varies() const { return !range_.is_empty() && range_.radius() > 0; }

  /// Each chain's distribution function less that of all, at the quantiles of all (Säilynoja et
  /// al., 2022). Unlike a histogram of ranks, this is not upset by ties.
  void compare_ranks() {
    Values probabilities(kRankPoints + 1);
    for (int64_t i = 0; i <= kRankPoints; ++i) probabilities[i] = 1.0 * i / kRankPoints;
    Values limits = rough_quantiles(chains_, probabilities);
    limits.front() = -INFINITY;
    limits.back() = range_.high;
    const at::Tensor bins = at::bucketize(chains_.nan_to_num(INFINITY, INFINITY, -INFINITY),
                                          at::tensor(limits, at::kDouble).to(chains_.device()));
    const at::Tensor below = shares(bins, kRankPoints + 1).cumsum(1);
    pooled_ranks_ = to_host(below.mean(0));
    rank_excess_ = below - below.mean(0);
  }

  /// The two that are least like the rest, and the first two others for comparison.
  void choose_chains() {
    const int64_t count = chains_.size(0);
    if (count > kColouredChains) {
      const Values farthest = to_host(std::get<1>(rank_excess_.square().sum(1).topk(2)));
      coloured_.assign(farthest.begin(), farthest.end());
    }
    for (int64_t chain = 0; std::ssize(coloured_) < std::min(count, kColouredChains); ++chain) {
      if (std::ranges::count(coloured_, chain) == 0) coloured_.push_back(chain);
    }
  }

  void draw_band(Panel& panel, const Values& x, const at::Tensor& curves) const {
    if (curves.size(0) <= kColouredChains) return;
    const std::vector<Values> q = column_quantiles(curves, {0, 0.05, 0.95, 1});
    panel.band(x, q[0], q[3], kPaleGrey);
    panel.band(x, q[1], q[2], kGrey);
  }

  void draw_curves(Panel& panel, const Values& x, const at::Tensor& curves) const {
    draw_band(panel, x, curves);
    for (size_t i = coloured_.size(); i-- > 0;) {
      panel.line(x, to_host(curves[coloured_[i]]), {kChainColours.at(i), 1.2});
    }
  }

  void draw_header(Svg& svg, const Box& cell) const {
    const double y = cell.y + 13;
    const bool is_wide = cell.width == kPlotWidth;
    std::vector<LegendItem> legend;
    for (size_t i = 0; i < coloured_.size(); ++i) {
      const char* noun = !is_wide && i > 0 ? "" : is_quartered_ ? "quarter " : "chain ";
      legend.push_back(
          {concat(noun, coloured_[i] + (is_quartered_ ? 1 : 0)), {kChainColours.at(i), 2.5}});
    }
    if (varies() && chains_.size(0) > kColouredChains) {
      legend.push_back({is_wide ? "all " + wording::grouped(chains_.size(0)) : "all", {kGrey, 9}});
    }
    svg.legend({cell.x + cell.width - 12, y}, Anchor::kEnd, legend);

    const EntrySummary& entry = selection_.entry(row_);
    const Summary& summary = selection_.summary();
    const double ess = std::floor(std::fmin(entry.ess_bulk, entry.ess_tail));
    const std::string statistics =
        is_wide && varies() ? concat(summary.superchains > 0 ? "nested " : "", "R-hat ",
                                     wording::fixed(shown_rhat(summary, entry), 3), ", ESS ",
                                     std::isnan(ess) ? "NaN" : wording::grouped(ess))
                            : "";
    const double room = cell.width - legend_width(legend) - text_width(statistics, 12) - 40;
    const double end = draw_title(svg, {cell.x, y}, entry.label, room);
    const bool fails = selection_.fails(row_);
    svg.text({end + 12, y + 0.7}, statistics, {.colour = fails ? kAlarm : kMuted, .bold = fails});
  }

  const Selection& selection_;
  size_t row_;
  at::Tensor chains_;
  Range range_;
  bool is_quartered_ = false;
  Indices coloured_;
  Values pooled_ranks_;
  at::Tensor rank_excess_;
};

std::string grid_of(const Selection& selection, ChainPlot::Drawer drawer, const char* description) {
  const std::vector<size_t> rows = selection.choose(kMostEntries);
  const std::vector<at::Tensor> draws = selection.draws(rows);
  const size_t columns = rows.size() > 1 ? 2 : 1;
  const double width = kPlotWidth / columns;
  Svg svg;
  double bottom = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i % columns == 0) bottom += kCellHeight;
    ChainPlot(selection, rows[i], draws[i])
        .draw(svg, {i % columns * width, bottom - kCellHeight, width, kCellHeight}, {drawer});
  }
  return svg.finish(kPlotWidth, bottom, description);
}

}  // namespace

std::vector<std::string> chain_figures(const Selection& selection,
                                       const std::vector<size_t>& rows) {
  const std::vector<at::Tensor> draws = selection.draws(rows);
  std::vector<std::string> figures;
  for (size_t i = 0; i < rows.size(); ++i) {
    Svg svg;
    ChainPlot(selection, rows[i], draws[i])
        .draw(svg, {0, 0, kPlotWidth, kCellHeight},
              {&ChainPlot::draw_trace, &ChainPlot::draw_density, &ChainPlot::draw_ranks});
    figures.push_back(svg.finish(kPlotWidth, kCellHeight,
                                 "Trace, density and ranks of " + selection.entry(rows[i]).label));
  }
  return figures;
}

}  // namespace bayesgpu::plots

namespace bayesgpu {

using namespace plots;

std::string plot_traces(const Fit& fit, const std::vector<std::string>& variables) {
  return grid_of({fit, variables}, &ChainPlot::draw_trace, "Traces");
}

std::string plot_densities(const Fit& fit, const std::vector<std::string>& variables) {
  return grid_of({fit, variables}, &ChainPlot::draw_density, "Densities");
}

std::string plot_ranks(const Fit& fit, const std::vector<std::string>& variables) {
  return grid_of({fit, variables}, &ChainPlot::draw_ranks, "Ranks");
}

std::string plot_energy(const Fit& fit) {
  const at::Tensor energy = fit.state().stats.energy;
  if (!energy.defined() || energy.size(1) < 2) {
    throw std::invalid_argument(
        "An energy plot needs a fit from mcmc with 2 draws a chain or more.");
  }
  const at::Tensor levels = (energy - energy.mean(1, true)).reshape({1, -1});
  const at::Tensor changes = energy.diff(1, 1).reshape({1, -1});
  const Range of_changes = bulk_of(changes);
  const Range range = bulk_of(levels).include({of_changes.low, of_changes.high}).padded(0.03);
  const Densities level_densities(levels, range);
  const Values& x = level_densities.points();
  const Values level = level_densities.pooled();
  const Values change = Densities(changes, range).pooled();

  constexpr double kHeight = 220;
  Svg svg;
  Panel panel(
      svg, {24, 28, kPlotWidth - 36, kHeight - 28 - Panel::kBottomMargin}, {range, "energy"},
      {{0, 1.04 * Range().include(level).include(change).high}, "density", Marks::kNothing});
  panel.band(x, Values(x.size(), 0), level, kPaleBlue);
  panel.line(x, level, {kBlue, 1.2});
  panel.line(x, change, {kOrange, 2.4});
  svg.legend({kPlotWidth - 12, 12}, Anchor::kEnd,
             {{"energy, less its chain's mean", {kPaleBlue, 9}},
              {"change from one draw to the next", {kOrange, 2.4}}});
  return svg.finish(kPlotWidth, kHeight, "The energy and its changes");
}

}  // namespace bayesgpu
