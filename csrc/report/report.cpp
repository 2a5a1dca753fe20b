#include <bayesgpu/graph.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/plots.h>
#include <bayesgpu/report.h>

#include <algorithm>
#include <functional>

#include "csrc/fit/fit_state.h"
#include "csrc/fit/summary_table.h"
#include "csrc/fit/wording.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/figures.h"
#include "csrc/report/model_checks.h"
#include "csrc/report/overview.h"
#include "csrc/report/page.h"
#include "csrc/scope/log_density.h"
#include "csrc/store/draft.h"

namespace bayesgpu {
namespace {

using drawing::concat;
using html::paragraph;
using wording::fixed;
using wording::grouped;

constexpr int64_t kMostChainFigures = 12;
constexpr size_t kMostSites = 6;

class Report {
 public:
  Report(const Fit& fit, const ReportOptions& options)
      : fit_(fit), selection_(fit, options.variables), checks_(fit, options) {
    describe_draws();
    check_model();
    add("Model graph",
        "An arrow leads from a node to what depends on it; a dashed one, to what may.",
        [&] { return plot_graph(checks_.model(), fit_.data()); });
    add("Run", "", [&] { return html::run_details(selection_); });
  }

  std::string page(const std::string& title) const {
    return html::page(title, html::verdict(selection_, doubts_), sections_);
  }

  const std::vector<std::string>& omissions() const { return omissions_; }

 private:
  void describe_draws() {
    if (is_optimum(selection_.summary())) {
      add("Estimates", "The se is the standard error, from the curvature at the optimum.",
          [&] { return html::summary_table(selection_); });
      return;
    }
    const bool has_chains = selection_.summary().has_verdict;
    add("Summary",
        concat("The mcse is the error of the mean from sampling.",
               has_chains ? concat(" Marked: an R-hat of 1.01 or more, or an effective sample size "
                                   "(ESS) under ",
                                   grouped(fit_.info().target_ess), ".")
                          : ""),
        [&] { return html::summary_table(selection_); });
    add("Intervals",
        concat("Medians with 50% (thick) and 95% (thin) intervals.",
               fit_.converged() || !has_chains ? "" : " Those in orange fail a diagnostic."),
        [&] { return plots::interval_figure(selection_); });
    if (has_chains) add("Chains", "", [&] { return chains(); });
    add("Pairs",
        concat("A narrow ridge means that only a combination of two parameters is well known.",
               has_chains ? " Divergences gather where the sampler cannot go." : ""),
        [&] { return plots::pair_figure(selection_); });
    if (!has_chains) return;
    add("Energy",
        "The two should be about as wide. Much narrower changes (E-BFMI under 0.3) mean that the "
        "chains reach the tails slowly.",
        [&] { return plot_energy(fit_); });
  }

  void check_model() {
    // One point gives no ranges, and nothing to leave out.
    const bool is_fitted = checks_.holds("posterior") && !is_optimum(selection_.summary());
    if (is_fitted || checks_.holds("prior_predictive")) {
      add("Prior check",
          "Data simulated from the priors alone, with 50% and 90% ranges. They should cover all "
          "that is plausible, and little that is absurd.",
          [&] { return check(checks_.prior_simulations()); });
    }
    if (is_fitted || checks_.holds("posterior_predictive")) {
      add("Posterior check",
          "Data simulated from the fit, with 50% and 90% ranges. The observed should look like "
          "them, with at most about one row in ten outside.",
          [&] { return check(checks_.posterior_simulations()); });
    }
    if (!is_fitted) return;
    add("Cross-validation",
        "An observation above the line sways the fit so much that its leave-one-out (LOO) estimate "
        "cannot be trusted.",
        [&] {
          return for_each_site(checks_.sites(), std::bind_front(&Report::cross_validate, this));
        });
  }

  /// The markup, or the reason why there is none.
  std::string attempt(const std::function<std::string()>& make) {
    try {
      return make();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      const std::string reason = message_of(error);
      omissions_.push_back(concat(sections_.back().heading, " is left out: ", reason));
      return paragraph("Not shown: " + reason, "missing");
    }
  }

  void add(std::string heading, std::string caption, const std::function<std::string()>& make) {
    html::Section& section = sections_.emplace_back(html::Section{std::move(heading)});
    section.body = attempt(make);
    if (!section.body.starts_with("<p class='missing'>")) section.caption = std::move(caption);
  }

  std::string chains() const {
    const std::vector<size_t> rows = selection_.choose(kMostChainFigures);
    const int64_t total = std::ssize(selection_.summary().entries);
    std::string caption;
    if (std::ssize(rows) < total) {
      caption = concat(rows.size(), " of ", grouped(total), " entries, the worst among them. ");
    }
    if (fit_.chain_count() == 1)
      caption += "The one chain's quarters are compared with each other.";
    if (fit_.chain_count() > 4) {
      caption +=
          "Blue and yellow are the two chains least like the rest. Grey spans all, and dark grey "
          "90%.";
    }
    std::string markup =
        concat(paragraph(caption, "caption"), "<div class='columns'>",
               "<p class='caption'><b>Trace.</b> Should be level noise. Marks along the bottom are "
               "divergences.</p>"
               "<p class='caption'><b>Density.</b> Each chain should be close to all together, in "
               "black.</p>"
               "<p class='caption'><b>Ranks.</b> Should stay between the dashes; above them a "
               "chain is too "
               "low.</p></div>\n");
    for (const std::string& figure : plots::chain_figures(selection_, rows)) markup += figure;
    return markup;
  }

  std::string for_each_site(const std::vector<std::string>& sites,
                            const std::function<std::string(const std::string&)>& make) {
    std::string markup;
    for (size_t i = 0; i < std::min(sites.size(), kMostSites); ++i) {
      markup += attempt([&] { return make(sites[i]); });
    }
    if (sites.size() <= kMostSites) return markup;
    return markup + paragraph(concat("These are ", kMostSites, " of ", grouped(std::ssize(sites)),
                                     " observed sites."),
                              "caption");
  }

  std::string check(const Fit& simulations) {
    std::vector<std::string> sites;
    for (const Variable& variable : simulations.variables()) sites.push_back(variable.name);
    return for_each_site(sites, [&](const std::string& site) {
      return plots::predictive_figure(simulations, fit_.state().origin.observed, site);
    });
  }

  std::string cross_validate(const std::string& site) {
    const Criterion loo = checks_.cross_validate(site);
    // Any further warning is about convergence, on which the verdict speaks.
    if (!loo.unreliable.empty()) doubts_.push_back(loo.warnings.front());
    const int64_t draws = fit_.chain_count() * fit_.draw_count();
    return plot_pareto_k(loo) +
           paragraph(concat("Expected log predictive density (elpd): ", fixed(loo.elpd, 1),
                            ", with a standard error of ", fixed(loo.se, 1),
                            ". Effective parameters: ", fixed(loo.p, 1), ".",
                            loo.draws < draws ? concat(" From ", grouped(loo.draws), " of the ",
                                                       grouped(draws), " draws.")
                                              : ""));
  }

  const Fit& fit_;
  plots::Selection selection_;
  plots::ModelChecks checks_;
  std::vector<html::Section> sections_;
  std::vector<std::string> doubts_;
  std::vector<std::string> omissions_;
};

bool is_report(const std::filesystem::path& file) {
  return store::starts_with(file, html::kOpening);
}

}  // namespace

std::vector<std::string> report(const Fit& fit, const std::filesystem::path& file,
                                const ReportOptions& options) {
  store::Draft draft(file, {"a report", /*is_folder=*/false, is_report}, options.force);
  const Report made(fit, options);
  const ModelFile* model_file = fit.model_file();
  const std::string page = made.page(options.title.value_or(
      model_file != nullptr ? std::filesystem::path(model_file->name).stem().string()
                            : "Model fit"));
  draft.publish([&](const std::filesystem::path& path) { store::write_file(path, page); });
  return made.omissions();
}

}  // namespace bayesgpu
