#include "csrc/report/overview.h"

#include <bayesgpu/load_model.h>
#include <bayesgpu/system.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "csrc/fit/summary_table.h"
#include "csrc/fit/wording.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/page.h"

namespace bayesgpu::html {
namespace {

using drawing::concat;
using drawing::escaped;
using drawing::short_number;
using plots::Selection;
using wording::fixed;
using wording::grouped;

constexpr int64_t kMostOpenRows = 24;
constexpr int64_t kMostFoldedRows = 1000;
/// A longer number may wrap, to keep the diagnostics on the page.
constexpr size_t kLongestCell = 11;
constexpr size_t kMostNotices = 20;
constexpr size_t kLongestSource = 20000;

std::string box(std::string_view style, std::string_view lead, std::string_view text,
                std::vector<std::string> items) {
  if (items.size() > kMostNotices) {
    items[kMostNotices] = concat("And ", grouped(items.size() - kMostNotices), " more.");
    items.resize(kMostNotices + 1);
  }
  return concat("<div class='verdict ", style, "'>\n<p><strong>", lead, "</strong> ", text,
                "</p>\n", list(items), "</div>\n");
}

/// Like the verdict, they are of all parameters and lp, whatever the selection.
Facts chief_figures(const Fit& fit, const Summary& shown) {
  if (is_optimum(shown)) return {{"Log density", fixed(fit.draws("lp").item<double>(), 2)}};
  if (shown.pareto_k) {
    return {{"Draws", grouped(shown.draws)}, {"Pareto k", fixed(*shown.pareto_k, 2)}};
  }
  Facts facts{{"Chains × draws", concat(grouped(shown.chains), " × ", grouped(shown.draws))}};
  if (!shown.has_verdict) return facts;
  std::vector<std::string> names{"lp"};
  for (const Variable& variable : fit.variables()) {
    if (variable.kind == Variable::Kind::kParameter) names.push_back(variable.name);
  }
  double rhat = NAN;
  double bulk = NAN;
  double tail = NAN;
  for (const EntrySummary& entry : fit.summary(names).entries) {
    rhat = std::fmax(rhat, shown_rhat(shown, entry));
    bulk = std::fmin(bulk, entry.ess_bulk);
    tail = std::fmin(tail, entry.ess_tail);
  }
  const auto count = [](double ess) { return std::isnan(ess) ? "unknown" : grouped(ess); };
  facts.insert(facts.end(), {{shown.superchains > 0 ? "Largest nested R-hat" : "Largest R-hat",
                              std::isnan(rhat) ? "unknown" : fixed(rhat, 3)},
                             {"Smallest bulk ESS", count(bulk)},
                             {"Smallest tail ESS", count(tail)},
                             {"Divergences", grouped(shown.divergences)},
                             {"E-BFMI", std::isnan(shown.e_bfmi) ? "" : fixed(shown.e_bfmi, 2)}});
  return facts;
}

std::string source_of(const ModelFile* file) {
  // A saved module is a zip archive, and has zero bytes.
  if (file == nullptr || file->bytes.find('\0') != std::string::npos) return "";
  if (file->bytes.size() > kLongestSource)
    return paragraph("The model's source is too long to show.");
  std::string markup = "<pre>";
  std::istringstream lines(file->bytes);
  for (std::string line; std::getline(lines, line);) markup += escaped(line) + '\n';
  return markup + "</pre>\n";
}

std::string table(const Selection& selection, int64_t most_rows) {
  const Summary& summary = selection.summary();
  std::string markup = "<div class='table'><table>\n<thead><tr>";
  for (const std::string& heading : table_headings(summary))
    markup += concat("<th>", heading, "</th>");
  markup += "</tr></thead>\n<tbody>\n";
  const std::vector<bool> chosen = choose_rows(summary, most_rows);
  for (size_t row = 0; row < chosen.size(); ++row) {
    if (!chosen[row]) {
      if (row == 0 || chosen[row - 1]) markup += "<tr><td colspan='12'>⋮</td></tr>\n";
      continue;
    }
    const std::vector<std::string> cells = table_row(summary, summary.entries[row]);
    std::vector<bool> fails(cells.size());
    if (summary.has_verdict) {
      fails.resize(cells.size() - 3);
      fails.insert(fails.end(),
                   {selection.fails(row, &EntrySummary::ess_bulk),
                    selection.fails(row, &EntrySummary::ess_tail), selection.fails_rhat(row)});
    }
    markup += "<tr>";
    for (size_t i = 0; i < cells.size(); ++i) {
      markup += concat(fails[i]                                  ? "<td class='fails'>"
                       : i > 0 && cells[i].size() > kLongestCell ? "<td class='long'>"
                                                                 : "<td>",
                       escaped(cells[i]), "</td>");
    }
    markup += "</tr>\n";
  }
  return markup + "</tbody>\n</table></div>\n";
}

}  // namespace

std::string verdict(const Selection& selection, const std::vector<std::string>& doubts) {
  const Summary& summary = selection.summary();
  const std::optional<Headline> headline = headline_of(summary);
  std::string markup =
      headline ? box(summary.converged ? "good" : "bad", headline->lead + '.',
                     wording::sentence(headline->text) + '.', summary.warnings)
               : box("", "No verdict.", "These draws do not come from Markov chains.", {});
  if (!doubts.empty()) markup += box("doubt", "Cross-validation is in doubt.", "", doubts);
  if (!summary.notices.empty()) markup += box("note", "Worth knowing", "", summary.notices);
  return markup + definitions(chief_figures(selection.fit(), summary), "tiles");
}

std::string summary_table(const Selection& selection) {
  const int64_t total = std::ssize(selection.summary().entries);
  if (total <= kMostOpenRows) return table(selection, total);
  return concat(table(selection, kMostOpenRows),
                paragraph(concat("These are ", kMostOpenRows, " of ", grouped(total),
                                 selection.summary().has_verdict
                                     ? " rows, among them those with the worst R-hat and ESS."
                                     : " rows."),
                          "caption"),
                "<details><summary>Show ",
                total <= kMostFoldedRows ? "all" : grouped(kMostFoldedRows), " rows</summary>\n",
                table(selection, kMostFoldedRows), "</details>\n");
}

std::string run_details(const Selection& selection) {
  const Fit& fit = selection.fit();
  const RunInfo& info = fit.info();
  const Summary& summary = selection.summary();
  Facts facts{
      {"Seed", std::to_string(info.seed)}, {"Device", info.device}, {"Engine", info.engine}};
  if (summary.has_verdict) {
    const auto seconds = [](double time) { return short_number(time, 2) + " s"; };
    facts.insert(facts.end(),
                 {{"Sampler", info.method},
                  {"Metric", info.metric},
                  {"Warm-up", wording::count_of(info.warmup, "iteration") + ", " +
                                  seconds(info.seconds.warmup)},
                  {"Sampling", seconds(info.seconds.sampling)},
                  {"Time in all", seconds(info.seconds.total)},
                  {"Gradients", grouped(info.gradients)},
                  {"Target acceptance", short_number(info.target_accept)},
                  {"Steps a draw", fixed(summary.mean_steps, 1)},
                  {"Tree depth", info.method != "nuts"
                                     ? ""
                                     : concat("mean ", fixed(summary.mean_depth, 1), ", deepest ",
                                              summary.max_depth, ", limit ", info.max_depth)},
                  {"Superchains", summary.superchains > 0 ? grouped(summary.superchains) : ""}});
  }
  if (summary.pareto_k || is_optimum(summary)) {
    facts.insert(facts.end(), {{"Method", info.method},
                               {"Time in all", short_number(info.seconds.total, 2) + " s"},
                               {"Gradients", grouped(info.gradients)}});
  }
  facts.emplace_back("Report by", "bayesgpu " + version());
  return definitions(facts, "facts") + source_of(fit.model_file());
}

}  // namespace bayesgpu::html
