#include <bayesgpu/predict.h>

#include <limits>
#include <stdexcept>
#include <utility>

#include "csrc/io/missing_column.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/device.h"
#include "csrc/mcmc/settings.h"
#include "csrc/model/checks.h"
#include "csrc/support/parallel.h"
#include "csrc/workflow/new_data.h"
#include "csrc/workflow/simulation.h"

namespace bayesgpu {
namespace {

using namespace workflow;

constexpr int64_t kChains = 4;
constexpr int64_t kDraws = 1000;

/// Surveys the model, and gives the experiment a stand-in for each outcome that it lacks. Only a
/// run can tell which columns the model reads, and which of those it observes.
Survey survey_with_stand_ins(Experiment& experiment) {
  const at::Tensor filler = stand_in(experiment.data);
  std::map<std::string, std::string> complaints;
  for (;;) {
    io::last_missing_column().reset();
    std::optional<Survey> found;
    try {
      found = survey(experiment);
    } catch (const std::invalid_argument& error) {
      const std::optional<std::string> column = io::last_missing_column();
      if (column && complaints.emplace(*column, error.what()).second) {
        experiment.data.set(*column, filler);
        experiment.stand_ins.insert(*column);
        continue;
      }
      if (complaints.empty()) throw;
      io::fail(complaints.begin()->second, " With made-up values for it: ", error.what());
    }
    const Names outcomes = found->outcomes();
    for (const auto& [column, complaint] : complaints) {
      if (!outcomes.contains(column)) throw std::invalid_argument(complaint);
    }
    return std::move(*found);
  }
}

Placement place_prior(const Options& options, const Trace& trace, int64_t draws) {
  // In the sampler's terms: one evaluation of each draw is about a thousandth of a chain's work.
  const sampling::ModelSize size{0, trace.value_count, trace.working_entries};
  return {sampling::choose_device(options.device, draws / 1000, size),
          static_cast<int>(options.threads.value_or(thread_count()))};
}

}  // namespace

Fit prior(const Model& model, const Data& data, const Options& options) {
  sampling::validate(options);
  const DrawGroup extent{"", options.chains.value_or(kChains), options.draws.value_or(kDraws)};
  if (extent.chains * extent.draws > std::numeric_limits<int32_t>::max()) {
    io::fail("options chains and draws: together they must give under 2^31 draws. Ask for fewer.");
  }
  Experiment experiment{model, data};
  const Survey surveyed = survey_with_stand_ins(experiment);

  Simulation simulation{.trace = surveyed.trace, .fitted = extent, .is_prior = true};
  for (const Site& site : surveyed.trace.sites) {
    if (site.kind == Site::Kind::kFactor) {
      fail(site,
           "a factor changes the prior in a way that cannot be drawn from directly. Write it as "
           "the distribution of a sample() or an observe(), or leave it out.");
    }
    const bool is_complete = site.kind == Site::Kind::kImpute && site.imputed.numel() == 0;
    if (site.kind == Site::Kind::kObserve || (site.has_parameter() && !is_complete)) {
      simulation.drawn.insert(site.name);
    }
  }
  FitState state{.origin = origin_of(model, data, options)};
  const Names unknown =
      sites_needing_outcome(experiment, surveyed, simulation.drawn, state.info.notices);
  for (std::string& notice : check_drawn(surveyed, simulation.drawn)) {
    state.info.notices.push_back(std::move(notice));
  }
  for (const Site& site : surveyed.trace.sites) {
    if (unknown.contains(site.name)) continue;
    if (site.kind == Site::Kind::kObserve) {
      simulation.outputs[site.name] = "prior_predictive";
      if (site.value.defined()) state.origin.observed.set(site.name, site.value);
    } else if (site.kind == Site::Kind::kConstant) {
      state.origin.constants.set(site.name, site.value);
    } else if (site.kind == Site::Kind::kDeterministic || simulation.drawn.contains(site.name)) {
      simulation.outputs[site.name] = "prior";
    }
  }
  simulation.placement = place_prior(options, surveyed.trace, extent.chains * extent.draws);
  return simulate(std::move(simulation), {"prior", "prior_predictive"}, std::move(state));
}

}  // namespace bayesgpu
