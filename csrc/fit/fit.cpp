#include <ATen/ops/full.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/load_model.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <utility>

#include "csrc/diagnostics/statistics.h"
#include "csrc/fit/evidence.h"
#include "csrc/fit/summary_table.h"
#include "csrc/fit/verdict.h"
#include "csrc/fit/wording.h"
#include "csrc/script/stored_model.h"

namespace bayesgpu {
namespace {

constexpr double kLowEnergyFraction = 0.3;
/// A larger variable is summarised in several passes over its draws, so as to stay within 1 GiB.
constexpr int64_t kEntriesPerPass = int64_t{1} << 27;

/// Adds a variable's entries from `first` on, one for each row of a table for a `summary_request`.
void add_entries(const Variable& variable, int64_t first, const at::Tensor& table,
                 Summary& summary) {
  const auto rows = table.accessor<double, 2>();
  for (int64_t i = first; i < first + rows.size(0); ++i) {
    const double* row = rows[i - first].data();
    const double* quantiles = row + diagnostics::kColumnCount;
    summary.entries.push_back({.key = variable.key(i),
                               .label = variable.label(i),
                               .mean = row[diagnostics::kMean],
                               .sd = row[diagnostics::kSd],
                               .mcse_mean = row[diagnostics::kMcseMean],
                               .q2_5 = quantiles[0],
                               .q25 = quantiles[1],
                               .q50 = quantiles[2],
                               .q75 = quantiles[3],
                               .q97_5 = quantiles[4],
                               .ess_bulk = row[diagnostics::kEssBulk],
                               .ess_tail = row[diagnostics::kEssTail],
                               .rhat = row[diagnostics::kRhat],
                               .nested_rhat = row[diagnostics::kNestedRhat]});
  }
}

void summarise_draws(const DrawGroup& group, const Quantity& quantity, Summary& summary) {
  const int64_t size = quantity.variable.size();
  const int64_t step = 1 + kEntriesPerPass / std::max<int64_t>(group.chains * group.draws, 1);
  for (int64_t first = 0; first < size; first += step) {
    const auto statistics = diagnostics::compute_statistics(
        {group.gather(quantity, first, std::min(step, size - first))},
        summary_request(summary.superchains));
    add_entries(quantity.variable, first, statistics.table.cpu(), summary);
  }
}

/// One point has no statistics but its own value, and what `optimize` gave it.
void add_estimates(const FitState& state, const DrawGroup& posterior, const Quantity& quantity,
                   Summary& summary) {
  const Variable& variable = quantity.variable;
  const int64_t size = variable.size();
  add_entries(variable, 0,
              at::full({size, summary_request(0).columns()}, diagnostics::kNaN, at::kDouble),
              summary);
  const auto fill = [&](double EntrySummary::* member, const DrawGroup& group,
                        const Quantity& from) {
    const at::Tensor numbers = group.gather(from, 0, size).to(at::kCPU, at::kDouble);
    const auto* number = numbers.const_data_ptr<double>();
    for (EntrySummary& entry : std::span(summary.entries).last(size)) entry.*member = *number++;
  };
  fill(&EntrySummary::estimate, posterior, quantity);
  for (const DrawGroup& group : state.groups) {
    for (const Quantity& errors : group.quantities) {
      if (group.name == kStandardErrorGroup && errors.variable.name == variable.name) {
        fill(&EntrySummary::se, group, errors);
      }
    }
  }
}

/// The median over chains, since one short chain's is mostly noise.
double median_e_bfmi(const at::Tensor& energy) {
  if (energy.size(1) < 2) return diagnostics::kNaN;
  return energy.diff(1, 1).square().mean(1).div(energy.var(1)).nanmedian().item<double>();
}

void add_sampler_statistics(const FitState& state, Summary& summary) {
  const SampleStats& stats = state.stats;
  const int64_t total = stats.lp.numel();
  summary.mean_depth = stats.tree_depth.sum().item<double>() / static_cast<double>(total);
  summary.max_depth = total > 0 ? stats.tree_depth.max().item<int64_t>() : 0;
  summary.depth_limit_hits = stats.reached_max_treedepth.count_nonzero().item<int64_t>();
  summary.method = state.info.method;
  summary.mean_steps = stats.n_steps.sum().item<double>() / static_cast<double>(total);
  summary.e_bfmi = is_gradient_free(state.info) ? diagnostics::kNaN : median_e_bfmi(stats.energy);

  if (summary.depth_limit_hits > 0) {
    summary.notices.push_back(
        wording::grouped(summary.depth_limit_hits) + " of " + wording::count_of(total, "draw") +
        " reached the depth limit of " + std::to_string(state.info.max_depth) +
        ", which costs time but does not bias them. Reparameterise, or raise max_depth.");
  }
  if (summary.e_bfmi < kLowEnergyFraction) {
    summary.notices.push_back("E-BFMI is " + wording::fixed(summary.e_bfmi, 2) +
                              ", below 0.3: the chains change energy slowly, as in a funnel or a "
                              "heavy tail. Reparameterising would make them mix faster.");
  }
}

/// Groups that are parts of one simulation, such as "prior" and "prior_predictive", as one.
std::optional<DrawGroup> merged(const std::vector<DrawGroup>& groups) {
  DrawGroup all{groups[0].name, groups[0].chains, groups[0].draws};
  std::set<std::string> names;
  for (const DrawGroup& group : groups) {
    if (group.chains != all.chains || group.draws != all.draws) return std::nullopt;
    for (const Quantity& quantity : group.quantities) {
      if (!names.insert(quantity.variable.name).second) return std::nullopt;
      all.quantities.push_back(quantity);
    }
  }
  return all;
}

}  // namespace

struct Fit::Shared {
  /// A group as a Fit shows it. The sampler's posterior has lp as its last quantity.
  struct View {
    DrawGroup group;
    std::vector<Variable> variables;
    /// Null unless this is the sampler's posterior.
    const Assessment* assessment = nullptr;
    /// For each quantity, its first row of the assessment's evidence, if it is there.
    std::vector<std::optional<int64_t>> evidence_rows;

    size_t find(std::string_view name) const {
      std::vector<std::string> names;
      for (const Quantity& quantity : group.quantities) {
        if (quantity.variable.name == name) return names.size();
        names.push_back(quantity.variable.name);
      }
      throw std::invalid_argument("this fit has no variable \"" + std::string(name) +
                                  "\". It has " + wording::list_of(names) + ".");
    }
  };

  FitState state;
  Assessment assessment;
  /// One for each group, and then one of all groups if they are `merged`.
  std::vector<View> views;
  size_t group_count = 0;

  Shared(FitState given, std::shared_ptr<const Evidence> evidence) : state(std::move(given)) {
    std::vector<DrawGroup> groups = state.all_groups();
    group_count = groups.size();
    if (!state.was_sampled() && group_count > 1) {
      if (auto all = merged(groups)) groups.push_back(std::move(*all));
    }
    for (DrawGroup& group : groups) {
      View& view = views.emplace_back(View{std::move(group)});
      for (const Quantity& quantity : view.group.quantities) {
        view.variables.push_back(quantity.variable);
      }
      view.evidence_rows.resize(view.variables.size());
    }
    TORCH_INTERNAL_ASSERT(!views.empty());
    if (!state.was_sampled()) return;

    View& posterior = views.front();
    posterior.group.quantities.push_back({{"lp"}, source_of(state.stats.lp.unsqueeze(2))});
    posterior.evidence_rows.emplace_back();
    if (!state.has_chains()) return;

    // The sampler may have added to `info` since it gathered the evidence.
    assessment = evidence ? judge(state, std::move(evidence)) : assess(state);
    posterior.assessment = &assessment;
    int64_t row = 0;
    for (size_t i = 0; i < posterior.variables.size(); ++i) {
      if (posterior.variables[i].kind != Variable::Kind::kParameter) continue;
      posterior.evidence_rows[i] = row;
      row += posterior.variables[i].size();
    }
    posterior.evidence_rows.back() = row;
  }

  const std::vector<std::string>& warnings() const {
    return state.has_chains() ? assessment.warnings : state.info.warnings;
  }

  Summary summarise(const View& view, const std::vector<size_t>& chosen) const {
    Summary summary{.chains = view.group.chains,
                    .draws = view.group.draws,
                    .has_verdict = view.assessment != nullptr,
                    .converged = warnings().empty(),
                    .warnings = warnings(),
                    .notices = state.info.notices};
    if (view.assessment != nullptr) {
      summary.superchains = state.info.superchains;
      summary.divergences = assessment.evidence->divergences;
      add_sampler_statistics(state, summary);
    }
    const bool is_approximate = &view == views.data() && state.was_sampled() && !state.has_chains();
    if (is_approximate) {
      summary.method = state.info.method;
      summary.pareto_k = state.info.pareto_k;
    }
    for (const size_t index : chosen) {
      const Quantity& quantity = view.group.quantities[index];
      if (const std::optional<int64_t> row = view.evidence_rows[index]) {
        add_entries(quantity.variable, 0,
                    assessment.evidence->table.narrow(0, *row, quantity.variable.size()), summary);
      } else if (is_optimum(summary)) {
        add_estimates(state, view.group, quantity, summary);
      } else {
        summarise_draws(view.group, quantity, summary);
      }
    }
    if (is_approximate) {
      for (EntrySummary& entry : summary.entries) entry.rhat = diagnostics::kNaN;
    }
    return summary;
  }
};

Fit::Fit(FitState state) : shared_(std::make_shared<const Shared>(std::move(state), nullptr)) {
  if (shared_->views.size() > shared_->group_count) shown_ = shared_->group_count;
}

Fit::Fit(FitState state, Assessment assessment)
    : shared_(std::make_shared<const Shared>(std::move(state), std::move(assessment.evidence))) {}

Summary Fit::summary() const {
  std::vector<size_t> all(shown_group().quantities.size());
  std::iota(all.begin(), all.end(), 0);
  return shared_->summarise(shared_->views[shown_], all);
}

Summary Fit::summary(const std::vector<std::string>& names) const {
  const Shared::View& view = shared_->views[shown_];
  std::vector<size_t> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) chosen.push_back(view.find(name));
  return shared_->summarise(view, chosen);
}

at::Tensor Fit::draws(std::string_view name) const {
  const Shared::View& view = shared_->views[shown_];
  const Quantity& quantity = view.group.quantities[view.find(name)];
  std::vector<int64_t> shape = quantity.variable.shape;
  shape.insert(shape.begin(), {chain_count(), draw_count()});
  return view.group.gather(quantity, 0, quantity.variable.size()).view(shape);
}

SampleStats Fit::stats() const {
  if (!state().has_chains()) {
    throw std::invalid_argument("this fit has no sample statistics, because mcmc did not make it.");
  }
  SampleStats stats = state().stats;
  for (const SampleStatistic& statistic : kSampleStatistics) {
    stats.*statistic.member = (stats.*statistic.member).clone(at::MemoryFormat::Contiguous);
  }
  return stats;
}

bool Fit::converged() const { return warnings().empty(); }

const std::vector<std::string>& Fit::warnings() const { return shared_->warnings(); }

int64_t Fit::chain_count() const { return shown_group().chains; }

int64_t Fit::draw_count() const { return shown_group().draws; }

const std::vector<Variable>& Fit::variables() const { return shared_->views[shown_].variables; }

const RunInfo& Fit::info() const { return state().info; }

std::vector<std::string> Fit::groups() const {
  std::vector<std::string> names;
  names.reserve(shared_->views.size());
  for (const Shared::View& view : shared_->views) names.push_back(view.group.name);
  names.resize(shared_->group_count);
  return names;
}

Fit Fit::group(std::string_view name) const {
  const std::vector<std::string> names = groups();
  Fit other = *this;
  other.shown_ = std::ranges::find(names, name) - names.begin();
  if (other.shown_ < names.size()) return other;
  throw std::invalid_argument("this fit has no group of draws \"" + std::string(name) +
                              "\". It has " + wording::list_of(names) + ".");
}

const Data& Fit::data() const { return state().origin.data; }

const Data& Fit::constants() const { return state().origin.constants; }

const Options& Fit::options() const { return state().origin.options; }

const ModelFile* Fit::model_file() const { return state().origin.model_file.get(); }

Model Fit::model() const {
  if (state().origin.model) return state().origin.model;
  if (const ModelFile* file = model_file()) return script::load_stored_model(*file);
  throw std::invalid_argument(
      "this fit holds no model, because its model came from no file. Pass the model with it.");
}

const FitState& Fit::state() const { return shared_->state; }

const DrawGroup& Fit::shown_group() const { return shared_->views[shown_].group; }

}  // namespace bayesgpu
