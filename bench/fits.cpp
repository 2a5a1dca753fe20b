#include <bayesgpu/mcmc.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "bench/commands.h"
#include "bench/measure.h"
#include "bench/problems.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

Json time_one_fit(const Problem& problem, const Arguments& arguments, uint64_t seed) {
  bg::Options options = arguments.options;
  options.seed = seed;
  const bg::Fit fit = bg::mcmc(problem.model, problem.data, options);
  const int64_t memory = peak_bytes();
  const bg::RunInfo& info = fit.info();
  const bg::Seconds& seconds = info.seconds;
  const auto [draws, keys] = parameter_draws(fit);
  Json run = statistics(draws, keys, info.superchains);
  if (!arguments.variables) {
    run.erase("keys");
    run.erase("variables");
  }
  run.update(Json{{"seconds_to_ess", seconds.warmup + seconds.sampling * info.target_ess /
                                                          run["min_ess"].get<double>()},
                  {"seconds",
                   {{"compile", seconds.compile},
                    {"warmup", seconds.warmup},
                    {"sampling", seconds.sampling},
                    {"total", seconds.total}}},
                  {"seed", seed},
                  {"device", info.device},
                  {"engine", info.engine},
                  {"method", info.method},
                  {"metric", info.metric},
                  {"precision", info.precision},
                  {"chains", fit.chain_count()},
                  {"warmup", info.warmup},
                  {"draws", fit.draw_count()},
                  {"gradients", info.gradients},
                  {"kept_gradients", fit.stats().n_steps.sum().item<int64_t>()},
                  {"divergences", fit.stats().diverging.sum().item<int64_t>()},
                  {"peak_bytes", memory},
                  {"converged", fit.converged()},
                  {"warnings", fit.warnings()},
                  {"notices", info.notices}});
  return run;
}

}  // namespace

Json time_fits(const Arguments& arguments) {
  Json report;
  for (const auto& name : arguments.names) {
    std::optional<EmptyCache> cache;
    if (arguments.empty_cache) cache.emplace();
    const Problem problem = make_problem(name, arguments);
    report[name]["runs"] = for_each_seed(
        arguments, [&](uint64_t seed) { return time_one_fit(problem, arguments, seed); });
  }
  return report;
}

}  // namespace bench
