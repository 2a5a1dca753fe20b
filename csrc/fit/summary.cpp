#include <bayesgpu/summary.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ostream>
#include <stdexcept>

#include "csrc/distributions/constants.h"
#include "csrc/fit/summary_table.h"
#include "csrc/fit/text_table.h"
#include "csrc/fit/wording.h"

namespace bayesgpu {
namespace {

using wording::count_of;
using wording::fixed;

std::string_view variable_name(std::string_view key) { return key.substr(0, key.find('[')); }

int exponent(double number) { return static_cast<int>(std::floor(std::log10(std::fabs(number)))); }

/// Writes numbers up to `largest` in one notation, to two digits of `scale` or more.
class NumberStyle {
 public:
  NumberStyle(double scale, double largest) : last_place_(exponent(scale) - 1) {
    constexpr int kMaxDecimals = 6;
    constexpr double kMaxFixed = 1e7;
    is_fixed_ = -last_place_ <= kMaxDecimals && largest < kMaxFixed;
  }

  std::string operator()(double number) const {
    if (is_fixed_) return fixed(number, last_place_ > 0 ? 0 : std::max(2, -last_place_));
    const int digits = std::isnormal(number) ? exponent(number) - last_place_ : 1;
    return wording::scientific(number, std::clamp(digits, 1, 15));
  }

 private:
  int last_place_;
  bool is_fixed_;
};

std::string table(const Summary& summary, int64_t max_rows) {
  std::vector<std::vector<std::string>> rows{table_headings(summary)};
  const std::vector<bool> chosen = choose_rows(summary, max_rows);
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) {
      rows.push_back(table_row(summary, summary.entries[i]));
    } else if (i == 0 || chosen[i - 1]) {
      rows.push_back({"..."});
    }
  }
  std::string text = align_table(rows);
  const int64_t shown = std::ranges::count(chosen, true);
  if (shown < std::ssize(chosen)) {
    text += "Showing " + wording::grouped(shown) + " of " + count_of(std::ssize(chosen), "row") +
            (summary.pareto_k || is_optimum(summary)
                 ? ".\n"
                 : ", among them those with the worst R-hat and ESS.\n");
  }
  return text;
}

/// An estimate has six digits, or more if its error is smaller still.
std::vector<std::string> estimate_row(const EntrySummary& entry) {
  const auto write = [](double number, double error) {
    double scale = std::isnormal(number) ? std::fabs(number) / 1e4 : 1;
    // What lies far below the error is only the search's rounding.
    if (std::isnormal(error)) scale = std::clamp(scale, error / 1e6, error);
    return NumberStyle(scale, std::isfinite(number) ? std::fabs(number) : 0)(number);
  };
  return {entry.label, write(entry.estimate, entry.se),
          std::isnan(entry.se) ? "-" : write(entry.se, entry.se)};
}

std::string run_line(const Summary& summary) {
  if (summary.pareto_k) {
    return count_of(summary.draws, "draw") + " from " + summary.method + "; Pareto k " +
           fixed(*summary.pareto_k, 2) + ".";
  }
  std::string text = count_of(summary.chains, "chain") + " of " + count_of(summary.draws, "draw");
  if (!summary.has_verdict) return text + '.';
  if (summary.superchains > 0) text += " in " + count_of(summary.superchains, "superchain");
  if (summary.method == "nuts") {
    return text + "; " + count_of(summary.divergences, "divergence") + "; mean depth " +
           fixed(summary.mean_depth, 1) + ", deepest " + std::to_string(summary.max_depth) +
           "; E-BFMI " + fixed(summary.e_bfmi, 2) + ".";
  }
  text += " by " + summary.method + "; ";
  if (summary.method != "hmc") return text + fixed(summary.mean_steps, 1) + " evaluations a draw.";
  return text + count_of(summary.divergences, "divergence") + "; " + fixed(summary.mean_steps, 1) +
         " steps a draw; E-BFMI " + fixed(summary.e_bfmi, 2) + ".";
}

}  // namespace

std::optional<Headline> headline_of(const Summary& summary) {
  if (!summary.converged) {
    return {{summary.pareto_k ? "Poor approximation" : "Not converged",
             "do not rely on these results"}};
  }
  if (summary.pareto_k) return {{"Good approximation", "importance sampling finds nothing amiss"}};
  if (is_optimum(summary)) return {{"Converged", "no step raises the log density further"}};
  if (!summary.has_verdict) return std::nullopt;
  return {{"Converged", "the chains agree, with enough effective draws and no divergence"}};
}

std::vector<std::string> table_headings(const Summary& summary) {
  if (is_optimum(summary)) return {"", "estimate", "se"};
  std::vector<std::string> headings{"",    "mean", "sd",    "mcse",     "2.5%",    "25%",
                                    "50%", "75%",  "97.5%", "ess_bulk", "ess_tail"};
  if (!summary.pareto_k) headings.emplace_back(summary.superchains > 0 ? "nested_rhat" : "rhat");
  return headings;
}

double shown_rhat(const Summary& summary, const EntrySummary& entry) {
  return summary.superchains > 0 ? entry.nested_rhat : entry.rhat;
}

std::vector<std::string> table_row(const Summary& summary, const EntrySummary& entry) {
  if (is_optimum(summary)) return estimate_row(entry);
  // A heavy tail inflates the sd, and the quartiles would then lose their digits.
  double scale = 1;
  for (const double spread : {std::fabs(entry.q50), entry.sd, entry.q75 - entry.q25}) {
    if (std::isnormal(spread)) scale = spread;
  }
  if (std::isnormal(entry.sd)) scale = std::min(scale, entry.sd);
  double largest = 0;
  for (const double number : {entry.mean, entry.sd, entry.q2_5, entry.q97_5}) {
    if (std::isfinite(number)) largest = std::max(largest, std::fabs(number));
  }
  const NumberStyle style(scale, largest);
  const double mcse = entry.mcse_mean;
  const NumberStyle error_style = std::isnormal(mcse) ? NumberStyle(mcse, mcse) : style;
  const auto unless_constant = [&](const std::string& text) { return entry.sd == 0 ? "-" : text; };
  std::vector<std::string> row{entry.label,
                               style(entry.mean),
                               style(entry.sd),
                               unless_constant(error_style(mcse)),
                               style(entry.q2_5),
                               style(entry.q25),
                               style(entry.q50),
                               style(entry.q75),
                               style(entry.q97_5),
                               unless_constant(fixed(std::floor(entry.ess_bulk), 0)),
                               unless_constant(fixed(std::floor(entry.ess_tail), 0))};
  if (!summary.pareto_k) row.push_back(unless_constant(fixed(shown_rhat(summary, entry), 3)));
  return row;
}

std::vector<bool> choose_rows(const Summary& summary, int64_t max_rows) {
  constexpr int64_t kWorstRows = 3;
  const std::vector<EntrySummary>& entries = summary.entries;
  const int64_t count = std::ssize(entries);
  std::vector<bool> chosen(count, count <= max_rows);
  if (count <= max_rows) return chosen;

  std::vector<int64_t> order(count);
  const auto choose_lowest = [&](int64_t limit, const auto& priority) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, priority);
    for (auto row = order.begin(); row != order.end() && limit > 0; ++row) {
      limit -= chosen[*row] ? 0 : 1;
      chosen[*row] = true;
    }
  };
  for (int diagnostic = 0; diagnostic < 3; ++diagnostic) {
    choose_lowest(std::clamp<int64_t>(max_rows / 6, 1, kWorstRows), [&](int64_t row) {
      const EntrySummary& entry = entries[row];
      const std::array goodness{-shown_rhat(summary, entry), entry.ess_bulk, entry.ess_tail};
      if (!std::isnan(goodness[diagnostic])) return goodness[diagnostic];
      return std::isfinite(entry.mean) ? kInfinity : -kInfinity;
    });
  }
  std::vector<int64_t> place(count, 0);
  for (int64_t row = 1; row < count; ++row) {
    if (variable_name(entries[row].key) == variable_name(entries[row - 1].key)) {
      place[row] = place[row - 1] + 1;
    }
  }
  choose_lowest(max_rows - std::ranges::count(chosen, true),
                [&](int64_t row) { return entries[row].key == "lp" ? -1 : place[row]; });
  return chosen;
}

const EntrySummary& Summary::operator[](std::string_view key) const {
  for (const auto name : {&EntrySummary::key, &EntrySummary::label}) {
    const auto found = std::ranges::find(entries, key, name);
    if (found != entries.end()) return *found;
  }
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < entries.size(); first = ++last) {
    const std::string_view name = variable_name(entries[first].key);
    while (last + 1 < entries.size() && variable_name(entries[last + 1].key) == name) ++last;
    ranges.push_back(entries[first].key + (last > first ? " to " + entries[last].key : ""));
  }
  throw std::invalid_argument("this summary has no entry \"" + std::string(key) + "\". It has " +
                              (ranges.empty() ? "none" : wording::list_of(ranges)) + ".");
}

std::string Summary::to_string(int64_t max_rows) const {
  std::string text = table(*this, max_rows) + '\n';
  if (!is_optimum(*this)) text += wrap("", run_line(*this));
  if (auto headline = headline_of(*this)) {
    auto& [lead, reason] = *headline;
    if (!converged) {
      for (char& letter : lead) letter = wording::upper(letter);
    }
    text +=
        converged ? lead + ": " + reason + ".\n" : lead + ". " + wording::sentence(reason) + ":\n";
  }
  for (const std::string& warning : warnings) text += wrap("  - ", warning);
  for (const std::string& notice : notices) text += wrap("Note: ", notice);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Summary& summary) {
  const std::string text = summary.to_string();
  return stream.write(text.data(), std::ssize(text));
}

}  // namespace bayesgpu
