#include "csrc/report/model_checks.h"

#include <bayesgpu/predict.h>

#include <algorithm>
#include <stdexcept>

#include "csrc/fit/fit_state.h"
#include "csrc/report/reduce.h"

namespace bayesgpu::plots {
namespace {

constexpr double kSimulatedValues = 1e7;
constexpr int64_t kFewestSimulations = 50;
constexpr int64_t kMostSimulations = 1000;
constexpr double kLikelihoodValues = 4e7;
constexpr int64_t kFewestLooDraws = 1000;
constexpr int64_t kMostLooDraws = 50000;

}  // namespace

const Model& ModelChecks::model() {
  if (!options_.run_model) throw std::invalid_argument("The model was not to be run.");
  if (model_) return model_;
  if (!options_.model && !fit_.state().origin.model && fit_.model_file() == nullptr) {
    throw std::invalid_argument(
        "This needs the model, but the fit was stored without a model file. In C++, pass the model "
        "in the report's options.");
  }
  return model_ = options_.model ? options_.model : fit_.model();
}

std::vector<std::string> ModelChecks::sites() const {
  std::vector<std::string> names = fit_.state().origin.observed.names();
  if (names.empty()) throw std::invalid_argument("The model observes no data.");
  return names;
}

bool ModelChecks::holds(const std::string& group) const {
  return std::ranges::count(fit_.groups(), group) > 0;
}

int64_t ModelChecks::draws_within(double budget, int64_t fewest, int64_t most) const {
  int64_t rows = 1;
  for (const std::string& site : sites()) rows += fit_.state().origin.observed[site].numel();
  return std::clamp(static_cast<int64_t>(budget / rows), fewest, most);
}

Fit ModelChecks::thinned(int64_t most) const {
  FitState state = fit_.state();
  if (!state.was_sampled() || state.stats.lp.numel() <= most) return fit_;
  const DrawGroup posterior = state.all_groups().front();
  const Thinning thinning(posterior, most);
  const auto thin = [&](at::Tensor& draws) {
    draws = take(take(draws, 1, thinning.draws), 0, thinning.chains);
  };
  thin(state.values);
  for (const SampleStatistic& statistic : kSampleStatistics) {
    if ((state.stats.*statistic.member).defined()) thin(state.stats.*statistic.member);
  }
  for (const Quantity& quantity : posterior.quantities) {
    const auto stored = state.stored.find(quantity.variable.name);
    if (stored == state.stored.end()) continue;
    stored->second = [posterior, quantity, thinning](const DrawBlock& block) {
      const auto part = [](const Indices& all, int64_t first, int64_t count) {
        return Indices(all.begin() + first, all.begin() + first + count);
      };
      const int64_t size = quantity.variable.size();
      return pick(posterior, quantity, part(thinning.chains, block.first_chain, block.chains),
                  part(thinning.draws, block.first_draw, block.draws), drawing::evenly(size, size));
    };
  }
  state.info.superchains = 0;
  state.groups.clear();
  return Fit(std::move(state));
}

Fit ModelChecks::prior_simulations() {
  if (holds("prior_predictive")) return fit_.group("prior_predictive");
  const at::Tensor& values = fit_.state().values;
  const int64_t draws = draws_within(kSimulatedValues, kFewestSimulations, kMostSimulations);
  return prior(model(), fit_.data(),
               {.chains = 1,
                .draws = draws,
                .seed = fit_.info().seed,
                .device = values.defined() ? values.device().str() : "cpu"})
      .group("prior_predictive");
}

Fit ModelChecks::posterior_simulations() {
  if (holds("posterior_predictive")) return fit_.group("posterior_predictive");
  const int64_t draws = draws_within(kSimulatedValues, kFewestSimulations, kMostSimulations);
  const PredictOptions options{.seed = fit_.info().seed, .model = model()};
  return predict(thinned(draws), options).group("posterior_predictive");
}

Criterion ModelChecks::cross_validate(const std::string& site) {
  if (holds("log_likelihood")) return loo(fit_, {.site = site});
  const LikelihoodOptions options{.site = site, .model = model()};
  return loo(thinned(draws_within(kLikelihoodValues, kFewestLooDraws, kMostLooDraws)), options);
}

}  // namespace bayesgpu::plots
