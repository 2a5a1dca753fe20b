#include "csrc/report/graph/layout.h"

#include <algorithm>

#include "csrc/report/drawing/scale.h"

namespace bayesgpu::drawing {
namespace {

constexpr double kRowGap = 10;
constexpr double kColumnGap = 84;
constexpr int kSweeps = 9;

/// A node, or an edge's passage through a column.
struct Item {
  double width = 0;
  double height = 0;
  /// Counted from the right.
  size_t column = 0;
  double middle = 0;
  std::vector<size_t> parents;
  std::vector<size_t> children;
};

/// Moves a column's items as near to the mean of their neighbours on one side as their sizes allow.
void settle(std::vector<Item>& items, std::vector<size_t>& column,
            std::vector<size_t> Item::* neighbours) {
  for (const size_t index : column) {
    Item& item = items[index];
    if ((item.*neighbours).empty()) continue;
    item.middle = 0;
    for (const size_t other : item.*neighbours) item.middle += items[other].middle;
    item.middle /= std::ssize(item.*neighbours);
  }
  std::ranges::stable_sort(column, {}, [&](size_t index) { return items[index].middle; });

  // Isotonic regression of the items' shifts from a tight stack.
  struct Run {
    double total;
    int64_t count;
    double shift() const { return total / count; }
  };
  std::vector<Run> runs;
  double top = 0;
  for (const size_t index : column) {
    Item& item = items[index];
    const double stacked = top + item.height / 2;
    Run run{std::exchange(item.middle, stacked) - stacked, 1};
    for (; !runs.empty() && runs.back().shift() > run.shift(); runs.pop_back()) {
      run = {run.total + runs.back().total, run.count + runs.back().count};
    }
    runs.push_back(run);
    top += item.height + kRowGap;
  }
  auto index = column.begin();
  for (const Run& run : runs) {
    for (int64_t i = 0; i < run.count; ++i) items[*index++].middle += run.shift();
  }
}

}  // namespace

GraphLayout lay_out(const std::vector<Box>& sizes,
                    const std::vector<std::pair<size_t, size_t>>& edges, Point corner) {
  std::vector<Item> items;
  items.reserve(sizes.size());
  for (const Box& size : sizes) items.push_back({size.width, size.height});
  // As far right as it can be, so that a prior stands beside what it is the prior of.
  for (size_t i = edges.size(); i-- > 0;) {
    Item& parent = items[edges[i].first];
    parent.column = std::max(parent.column, items[edges[i].second].column + 1);
  }
  std::vector<std::vector<size_t>> passages;
  for (const auto& [parent, child] : edges) {
    size_t from = parent;
    const auto link = [&](size_t to) {
      items[from].children.push_back(to);
      items[to].parents.push_back(std::exchange(from, to));
    };
    passages.emplace_back();
    while (items[from].column > items[child].column + 1) {
      passages.back().push_back(items.size());
      items.push_back({.column = items[from].column - 1});
      link(items.size() - 1);
    }
    link(child);
  }

  std::vector<std::vector<size_t>> columns;
  for (size_t index = 0; index < items.size(); ++index) {
    columns.resize(std::max(columns.size(), items[index].column + 1));
    columns[items[index].column].push_back(index);
  }
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (auto& column : columns) settle(items, column, &Item::children);
    for (size_t i = columns.size(); i-- > 0;) settle(items, columns[i], &Item::parents);
  }

  Range rows;
  for (const Item& item : items) {
    rows.include({item.middle - item.height / 2, item.middle + item.height / 2});
  }
  GraphLayout layout{.height = rows.high - rows.low};
  std::vector<Box> slots(items.size());
  for (size_t i = columns.size(); i-- > 0;) {
    double width = 0;
    for (const size_t index : columns[i]) width = std::max(width, items[index].width);
    for (const size_t index : columns[i]) {
      const Item& item = items[index];
      slots[index] = {corner.x + layout.width, corner.y + item.middle - item.height / 2 - rows.low,
                      width, item.height};
    }
    layout.width += width + (i > 0 ? kColumnGap : 0);
  }
  layout.nodes.assign(slots.begin(), slots.begin() + std::ssize(sizes));
  for (const std::vector<size_t>& indices : passages) {
    layout.passages.emplace_back();
    for (const size_t index : indices) layout.passages.back().push_back(slots[index]);
  }
  return layout;
}

}  // namespace bayesgpu::drawing
