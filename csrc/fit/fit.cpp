#include <bayesgpu/fit.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "csrc/diagnostics/statistics.h"
#include "csrc/fit/evidence.h"
#include "csrc/fit/verdict.h"
#include "csrc/fit/wording.h"

namespace bayesgpu {
namespace {

constexpr double kLowEnergyFraction = 0.3;

at::Tensor copy(const at::Tensor& tensor) { return tensor.clone(at::MemoryFormat::Contiguous); }

/// Adds a variable's entries from its rows of a table for a `summary_request`.
void add_entries(const Variable& variable, const at::Tensor& table, int64_t first_row,
                 Summary& summary) {
  const auto rows = table.accessor<double, 2>();
  for (int64_t i = 0, size = variable.size(); i < size; ++i) {
    const double* row = rows[first_row + i].data();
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
  summary.e_bfmi = median_e_bfmi(stats.energy);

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

}  // namespace

struct Fit::Shared {
  FitState state;
  Assessment assessment;
  Variable lp{.name = "lp"};

  /// A variable and, unless it is a deterministic, its first row of the evidence.
  struct Place {
    const Variable* variable;
    int64_t row;
  };

  std::vector<Place> places() const {
    std::vector<Place> all;
    int64_t row = 0;
    for (const Variable& variable : state.variables) {
      all.push_back({&variable, row});
      if (variable.kind == Variable::Kind::kParameter) row += variable.size();
    }
    all.push_back({&lp, row});
    return all;
  }

  Place find(std::string_view name) const {
    std::vector<std::string> names;
    for (const Place& place : places()) {
      if (place.variable->name == name) return place;
      names.push_back(place.variable->name);
    }
    throw std::invalid_argument("this fit has no variable \"" + std::string(name) + "\". It has " +
                                wording::list_of(names) + ".");
  }

  /// `[chain, draw, entry]`, which may alias the state.
  at::Tensor entries(const Place& place) const {
    const Variable& variable = *place.variable;
    const at::Tensor& values = state.values;
    if (&variable == &lp) return state.stats.lp.unsqueeze(2);
    if (variable.kind == Variable::Kind::kParameter) {
      return values.narrow(2, place.row, variable.size());
    }
    return state.derive(variable.name, values.flatten(0, 1))
        .reshape({values.size(0), values.size(1), variable.size()});
  }

  Summary summarise(const std::vector<Place>& chosen) const {
    Summary summary{.chains = state.values.size(0),
                    .draws = state.values.size(1),
                    .superchains = state.info.superchains,
                    .divergences = assessment.evidence->divergences,
                    .converged = assessment.converged,
                    .warnings = assessment.warnings,
                    .notices = state.info.notices};
    for (const Place& place : chosen) {
      if (place.variable->kind == Variable::Kind::kParameter) {
        add_entries(*place.variable, assessment.evidence->table, place.row, summary);
      } else {
        const auto statistics =
            diagnostics::compute_statistics({entries(place)}, summary_request(summary.superchains));
        add_entries(*place.variable, statistics.table.cpu(), 0, summary);
      }
    }
    add_sampler_statistics(state, summary);
    return summary;
  }
};

Fit::Fit(FitState state) {
  Assessment assessment = assess(state);
  shared_ = std::make_shared<const Shared>(Shared{std::move(state), std::move(assessment)});
}

Fit::Fit(FitState state, Assessment assessment) {
  // The sampler may have added to `info` since.
  assessment = judge(state, std::move(assessment.evidence));
  shared_ = std::make_shared<const Shared>(Shared{std::move(state), std::move(assessment)});
}

Summary Fit::summary() const { return shared_->summarise(shared_->places()); }

Summary Fit::summary(const std::vector<std::string>& names) const {
  std::vector<Shared::Place> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) chosen.push_back(shared_->find(name));
  return shared_->summarise(chosen);
}

at::Tensor Fit::draws(std::string_view name) const {
  const Shared::Place place = shared_->find(name);
  std::vector<int64_t> shape = place.variable->shape;
  shape.insert(shape.begin(), {chain_count(), draw_count()});
  return copy(shared_->entries(place)).view(shape);
}

SampleStats Fit::stats() const {
  const SampleStats& stats = shared_->state.stats;
  return {.lp = copy(stats.lp),
          .acceptance_rate = copy(stats.acceptance_rate),
          .step_size = copy(stats.step_size),
          .energy = copy(stats.energy),
          .tree_depth = copy(stats.tree_depth),
          .n_steps = copy(stats.n_steps),
          .diverging = copy(stats.diverging),
          .reached_max_treedepth = copy(stats.reached_max_treedepth)};
}

bool Fit::converged() const { return shared_->assessment.converged; }

const std::vector<std::string>& Fit::warnings() const { return shared_->assessment.warnings; }

int64_t Fit::chain_count() const { return shared_->state.values.size(0); }

int64_t Fit::draw_count() const { return shared_->state.values.size(1); }

const std::vector<Variable>& Fit::variables() const { return shared_->state.variables; }

const RunInfo& Fit::info() const { return shared_->state.info; }

}  // namespace bayesgpu
