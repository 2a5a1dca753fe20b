#include "csrc/report/selection.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "csrc/fit/summary_table.h"
#include "csrc/fit/verdict.h"

namespace bayesgpu::plots {
namespace {

/// The variable that a name is, or is an entry of. A variable's own name may hold brackets.
std::string variable_of(const std::string& name, const DrawGroup& group) {
  std::string found;
  for (const Quantity& quantity : group.quantities) {
    const std::string& candidate = quantity.variable.name;
    const bool matches = name == candidate || name.starts_with(candidate + '[');
    if (matches && candidate.size() > found.size()) found = candidate;
  }
  return found.empty() ? name : found;
}

}  // namespace

Selection::Selection(Fit fit, const std::vector<std::string>& names)
    : fit_(std::move(fit)), is_named_(!names.empty()) {
  const DrawGroup& group = fit_.shown_group();
  std::set<std::string> involved;
  for (const std::string& name : names) involved.insert(variable_of(name, group));
  std::vector<std::string> in_order;
  for (const Quantity& quantity : group.quantities) {
    if (is_named_ && involved.erase(quantity.variable.name) == 0) continue;
    in_order.push_back(quantity.variable.name);
    for (int64_t i = 0; i < quantity.variable.size(); ++i) places_.push_back({&quantity, i});
  }
  // What is left is unknown, and the fit will say so.
  in_order.insert(in_order.end(), involved.begin(), involved.end());
  summary_ = is_named_ ? fit_.summary(in_order) : fit_.summary();
  if (!is_named_) return;

  std::vector<bool> wanted(places_.size());
  for (const std::string& name : names) {
    if (std::ranges::count(in_order, name) == 0) {
      wanted[&summary_[name] - summary_.entries.data()] = true;
      continue;
    }
    for (size_t row = 0; row < wanted.size(); ++row) {
      if (quantity(row).variable.name == name) wanted[row] = true;
    }
  }
  const std::vector<EntrySummary> entries = std::exchange(summary_.entries, {});
  const std::vector<Place> places = std::exchange(places_, {});
  for (size_t row = 0; row < wanted.size(); ++row) {
    if (!wanted[row]) continue;
    summary_.entries.push_back(entries[row]);
    places_.push_back(places[row]);
  }
}

bool Selection::fails_rhat(size_t row) const {
  return summary_.has_verdict && !is_constant(row) &&
         (shown_rhat(summary_, entry(row)) >= kRhatLimit || !std::isfinite(entry(row).mean));
}

bool Selection::fails(size_t row, double EntrySummary::* ess) const {
  return summary_.has_verdict && entry(row).*ess < fit_.info().target_ess;
}

bool Selection::fails(size_t row) const {
  return fails_rhat(row) || fails(row, &EntrySummary::ess_bulk) ||
         fails(row, &EntrySummary::ess_tail);
}

std::vector<size_t> Selection::choose(int64_t most) const {
  const bool keeps_constants =
      is_named_ || std::ranges::all_of(summary_.entries, [](auto& e) { return e.sd == 0; });
  Summary eligible{.superchains = summary_.superchains};
  std::vector<size_t> rows;
  for (size_t row = 0; row < places_.size(); ++row) {
    if (is_constant(row) && !keeps_constants) continue;
    eligible.entries.push_back(entry(row));
    rows.push_back(row);
  }
  const std::vector<bool> is_chosen = choose_rows(eligible, most);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (is_chosen[i]) chosen.push_back(rows[i]);
  }
  std::ranges::stable_sort(chosen, {}, [&](size_t row) {
    if (!fails(row)) return std::tuple(true, false, 0.0);
    const double ess = std::fmin(entry(row).ess_bulk, entry(row).ess_tail);
    return std::tuple(false, !is_parameter(row), std::fmax(ess, 0));
  });
  return chosen;
}

std::vector<at::Tensor> Selection::draws(const std::vector<size_t>& rows) const {
  // One pass over each variable, since a deterministic is computed whole.
  std::map<const Quantity*, Indices> wanted;
  for (const size_t row : rows) wanted[&quantity(row)].push_back(index(row));
  const DrawGroup& group = fit_.shown_group();
  std::map<const Quantity*, at::Tensor> picked;
  for (const auto& [source, entries] : wanted) {
    picked[source] = pick(group, *source, drawing::evenly(group.chains, group.chains),
                          drawing::evenly(group.draws, group.draws), entries);
  }
  std::vector<at::Tensor> result;
  for (const size_t row : rows) {
    const Indices& entries = wanted[&quantity(row)];
    const int64_t place = std::ranges::find(entries, index(row)) - entries.begin();
    result.push_back(picked[&quantity(row)].select(2, place));
  }
  return result;
}

}  // namespace bayesgpu::plots
