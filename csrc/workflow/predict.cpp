#include <bayesgpu/predict.h>

#include <algorithm>
#include <set>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/mcmc/settings.h"
#include "csrc/model/checks.h"
#include "csrc/workflow/new_data.h"
#include "csrc/workflow/reach.h"
#include "csrc/workflow/results.h"
#include "csrc/workflow/simulation.h"

namespace bayesgpu {
namespace {

using namespace workflow;

/// Decides what becomes of each site in a prediction, and refuses what would silently be wrong.
class Prediction {
 public:
  Prediction(const Fit& fit, const PredictOptions& options)
      : redrawn_(options.redraw.begin(), options.redraw.end()),
        reused_(options.reuse.begin(), options.reuse.end()),
        open_(options.new_levels.begin(), options.new_levels.end()),
        state_(state_after(fit)) {
    state_.origin.options = {.draws = options.draws,
                             .seed = options.seed,
                             .device = options.device,
                             .threads = options.threads,
                             .output = options.output,
                             .force = options.force};
    sampling::validate(state_.origin.options);
    simulation_.placement = place(fit, options.device, options.threads);
    DrawGroup posterior = posterior_of(fit, "predict");
    posterior = thinned(posterior, options.draws.value_or(posterior.draws));
    old_ = {options.model ? options.model : fit.model(), fit.data(), posterior, fit.constants()};
    std::erase_if(old_.fitted.quantities, [](const Quantity& quantity) {
      return quantity.variable.kind != Variable::Kind::kParameter;
    });
    old_survey_ = survey(old_);
    old_.fitted = parameters_in(posterior, old_survey_.trace);
    check_names("redraw", redrawn_);
    check_names("reuse", reused_);
  }

  Fit on_fitted_data() {
    plan(old_survey_, /*is_new=*/false);
    return finish(old_survey_, {}, "posterior_predictive");
  }

  Fit on(const Data& given) {
    Experiment fresh = old_;
    fresh.data = with_levels_of(old_.data, given, open_);
    const Data data = fresh.data;
    for (const std::string& column : old_survey_.outcomes()) {
      if (!lacks(data, column)) continue;
      fresh.stand_ins.insert(column);
      fresh.data.set(column, stand_in(old_.data, data, column),
                     (data.contains(column) ? data : old_.data).labels(column));
    }
    state_.origin.data = data;
    state_.origin.observed = {};
    const Names changed = changed_columns(fresh);
    fresh.needs_every_row = !changed.empty();
    check_rows(changed);
    const Survey surveyed = survey(fresh);
    plan(surveyed, /*is_new=*/!changed.empty());
    const Names unknown =
        sites_needing_outcome(fresh, surveyed, simulation_.drawn, state_.info.notices);
    check_statistics(fresh, surveyed, unknown);
    check_loops(changed, fresh, unknown);
    check_row_counts(changed, fresh.data);
    if (const Site* site =
            site_moved_by_new_levels(old_, old_survey_, fresh.data, open_, redrawn_)) {
      fail(*site,
           "new levels would change the fitted ones, as they do where effects are centred or "
           "scaled over all levels. Fit again without that, or name the parameter in `redraw`.");
    }
    return finish(surveyed, unknown, "predictions");
  }

 private:
  void check_names(const char* option, const Names& names) const {
    std::vector<std::string> known;
    known.reserve(old_.fitted.quantities.size());
    for (const Quantity& quantity : old_.fitted.quantities) known.push_back(quantity.variable.name);
    for (const std::string& name : names) {
      if (std::ranges::count(known, name) == 0) {
        io::fail("option ", option, ": the model has no parameter ", io::in_quotes(name),
                 ". It has ", io::listed(known), ".");
      }
      if (redrawn_.contains(name) && reused_.contains(name)) {
        io::fail("options redraw and reuse: both name ", io::in_quotes(name), ". Choose one.");
      }
    }
  }

  Names changed_columns(const Experiment& fresh) const {
    Names changed = fresh.stand_ins;
    for (const std::string& column : fresh.data.names()) {
      if (old_.data.contains(column) && !same_values(old_.data[column], fresh.data[column])) {
        changed.insert(column);
      }
    }
    return changed;
  }

  void check_rows(const Names& changed) const {
    std::set<int64_t> lengths;
    for (const std::string& column : changed) {
      if (old_.data[column].dim() > 0) lengths.insert(old_.data[column].size(0));
    }
    for (const int64_t rows : lengths) {
      const Names by_row = sites_by_row(old_, old_survey_, rows);
      for (const Site& site : old_survey_.trace.sites) {
        const std::string& name = site.name;
        if (!by_row.contains(name) || redrawn_.contains(name) || reused_.contains(name)) continue;
        fail(site, "it has entries for the ", rows,
             " fitted rows, which do not belong to new ones. Name it in `redraw` to draw them from "
             "its distribution, or in `reuse` if these are the fitted rows, in their order.");
      }
    }
  }

  void check_row_counts(const Names& changed, const Data& data) const {
    std::set<int64_t> lengths;
    for (const std::string& column : changed) {
      const at::Tensor before = old_.data[column];
      if (before.dim() == 0 || data[column].dim() == 0 || data[column].size(0) == before.size(0) ||
          !lengths.insert(before.size(0)).second) {
        continue;
      }
      if (const Site* site =
              site_using_row_count(old_, old_survey_, before.size(0), simulation_.drawn)) {
        fail(*site, "each row's value depends on the number of rows, which was ", before.size(0),
             " in the fit. Wrap that number in constant() and fit again, or pass it in as data.");
      }
    }
  }

  void check_loops(const Names& changed, const Experiment& fresh, const Names& unknown) const {
    Names wanted = simulation_.drawn;
    for (const Site& site : old_survey_.trace.sites) {
      const bool is_shown = site.kind == Site::Kind::kDeterministic && !unknown.contains(site.name);
      if (is_shown || site.kind == Site::Kind::kObserve) wanted.insert(site.name);
    }
    for (const std::string& column : changed) {
      if (!old_survey_.loops.contains(column) || fresh.stand_ins.contains(column)) continue;
      if (const auto found = find_baseline(old_, old_survey_, column, fresh.data[column], wanted)) {
        fail(*found->site, "its rows depend on row ", found->row, " of ", io::in_quotes(column),
             ", as on a baseline or a statistic, which is not the same for these data as in the "
             "fit. Wrap it in constant() and fit again, or pass it in as data.");
      }
    }
  }

  /// Whether new levels have lengthened a parameter. Throws if it has changed in any other way.
  bool has_grown(const Site& site, const Variable& fitted, const Data& data) const {
    const Variable& now = site.variable;
    const auto refuse = [&](const char* reason) {
      fail(site, "its shape is ", at::IntArrayRef(now.shape), " on these data and was ",
           at::IntArrayRef(fitted.shape), " in the fit", reason,
           " Name it in `redraw` to draw all of it afresh.");
    };
    const char* other_cause =
        ". Keep a size that comes from the data with constant(), or make it a category column.";
    if (now.shape.size() != fitted.shape.size()) refuse(other_cause);
    for (size_t axis = 0; axis < now.shape.size(); ++axis) {
      if (axis < fitted.labels.size() &&
          std::ranges::mismatch(fitted.labels[axis], now.labels[axis]).in1 !=
              fitted.labels[axis].end()) {
        refuse(", but its entries have other labels.");
      }
      if (now.shape[axis] == fitted.shape[axis]) continue;
      const auto explains = [&](const std::string& column) {
        return data.contains(column) && old_.data.levels(column) == fitted.shape[axis] &&
               data.levels(column) == now.shape[axis];
      };
      if (std::ranges::none_of(open_, explains)) refuse(other_cause);
      if (axis >= site.batch().size()) {
        refuse(", and its levels depend on each other, so a new one cannot be drawn alone.");
      }
    }
    return now.shape != fitted.shape;
  }

  void plan(const Survey& surveyed, bool is_new) {
    simulation_.fitted = {"", old_.fitted.chains, old_.fitted.draws};
    for (const Site& site : surveyed.trace.sites) {
      if (site.kind == Site::Kind::kObserve) simulation_.drawn.insert(site.name);
      if (!site.has_parameter()) continue;
      const Quantity* fitted = find_quantity(old_.fitted, site.name);
      const bool is_imputed = site.kind == Site::Kind::kImpute;
      if (redrawn_.contains(site.name) || (is_imputed && is_new && !reused_.contains(site.name))) {
        if (site.variable.size() > 0) simulation_.drawn.insert(site.name);
        continue;
      }
      if (fitted == nullptr) {
        fail(site, "the fit has no such parameter. Declare the same sites whatever the data are.");
      }
      simulation_.fitted.quantities.push_back(*fitted);
      if (has_grown(site, fitted->variable, surveyed.trace.data)) {
        simulation_.drawn.insert(site.name);
      }
    }
  }

  /// Runs the model with the fit's statistics in place of the new data's, which must change
  /// nothing.
  void check_statistics(Experiment fresh, const Survey& surveyed, const Names& unknown) const {
    constexpr size_t kMostSuspects = 32;
    fresh.imposed = old_survey_.statistics;
    if (fresh.imposed.empty()) return;
    const auto first_affected = [&](const std::vector<CallKey>& keys) {
      Experiment altered = fresh;
      altered.imposed.clear();
      for (const CallKey& key : keys) altered.imposed[key] = fresh.imposed.at(key);
      Names wanted = simulation_.drawn;
      // The mean of the predictions is a fair thing to ask for.
      for (const Site& site : surveyed.trace.sites) {
        const bool is_shown =
            site.kind == Site::Kind::kDeterministic && !unknown.contains(site.name);
        if (is_shown && !keys.front().varies) wanted.insert(site.name);
      }
      return first_drawn(sites_changed(surveyed, altered), wanted);
    };
    for (const bool varies : {false, true}) {
      std::vector<CallKey> keys;
      for (const auto& entry : fresh.imposed) {
        if (entry.first.varies == varies) keys.push_back(entry.first);
      }
      const Site* site = keys.empty() ? nullptr : first_affected(keys);
      if (site == nullptr) continue;
      keys.resize(std::min(keys.size(), kMostSuspects));
      const auto alone = std::ranges::find_if(
          keys, [&](const CallKey& key) { return first_affected({key}) != nullptr; });
      const CallKey& culprit = alone == keys.end() ? keys.front() : *alone;
      fail(*site, "it depends on a statistic of all rows (", culprit.op, " of ",
           io::listed({culprit.columns.begin(), culprit.columns.end()}),
           "), which is not the same for these data as in the fit. ",
           varies ? "Centre and scale the predictors themselves, with constant(), and fit again."
                  : "Wrap it in constant() and fit again, or pass it in as data.");
    }
  }

  Fit finish(const Survey& surveyed, const Names& unknown, const std::string& observed_group) {
    std::vector<std::string>& notices = state_.info.notices;
    for (std::string& notice : check_drawn(surveyed, simulation_.drawn)) {
      notices.push_back(std::move(notice));
    }
    bool draws_parameters = false;
    for (const Site& site : surveyed.trace.sites) {
      const bool is_drawn = simulation_.drawn.contains(site.name);
      draws_parameters |= is_drawn && site.has_parameter();
      if (site.kind == Site::Kind::kObserve) {
        simulation_.outputs[site.name] = observed_group;
      } else if (is_drawn ||
                 (site.kind == Site::Kind::kDeterministic && !unknown.contains(site.name))) {
        simulation_.outputs[site.name] = "predictions";
      } else if (site.kind == Site::Kind::kFactor && draws_parameters) {
        notices.push_back(site.call() + " has no effect on the parameters that are drawn afresh.");
      }
    }
    simulation_.trace = surveyed.trace;
    return simulate(std::move(simulation_), {"posterior_predictive", "predictions"},
                    std::move(state_));
  }

  Names redrawn_;
  Names reused_;
  Names open_;
  FitState state_;
  Simulation simulation_;
  /// The model on the fitted data.
  Experiment old_;
  Survey old_survey_;
};

}  // namespace

Fit predict(const Fit& fit, const PredictOptions& options) {
  if (!options.new_levels.empty()) {
    io::fail("option new_levels: the fitted data have no new levels. Give new data too.");
  }
  return Prediction(fit, options).on_fitted_data();
}

Fit predict(const Fit& fit, const Data& data, const PredictOptions& options) {
  return Prediction(fit, options).on(on_host(data));
}

}  // namespace bayesgpu
