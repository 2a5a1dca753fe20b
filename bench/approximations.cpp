#include <bayesgpu/approximate.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "bench/commands.h"
#include "bench/measure.h"
#include "bench/problems.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

bg::Fit approximate(const Problem& problem, const Arguments& arguments, uint64_t seed) {
  const auto with_shared = [&](auto options) {
    options.seed = seed;
    options.device = arguments.options.device;
    options.threads = arguments.options.threads;
    options.engine = arguments.options.engine;
    return options;
  };
  const std::string& method = arguments.method;
  if (method == "optimize") {
    // CmdStan's optimiser takes no Hessian.
    return bg::optimize(problem.model, problem.data,
                        with_shared(bg::OptimizeOptions{.standard_errors = false}));
  }
  if (method == "laplace") {
    return bg::laplace(problem.model, problem.data, with_shared(bg::LaplaceOptions{}));
  }
  if (method == "pathfinder") {
    return bg::pathfinder(problem.model, problem.data, with_shared(bg::PathfinderOptions{}));
  }
  if (method == "mean_field" || method == "full_rank") {
    return bg::advi(problem.model, problem.data, with_shared(bg::AdviOptions{.family = method}));
  }
  throw std::invalid_argument("Unknown --method. Run with no arguments for the usage.");
}

}  // namespace

Json time_approximations(const Arguments& arguments) {
  const Problem problem = make_problem(arguments.names[0], arguments);
  return for_each_seed(arguments, [&](uint64_t seed) {
    const bg::Fit fit = approximate(problem, arguments, seed);
    const bg::RunInfo& info = fit.info();
    Json run = {{"seconds", info.seconds.total - info.seconds.compile}, {"clean", fit.converged()}};
    const auto [draws, keys] = parameter_draws(fit);
    const at::Tensor means = draws.flatten(0, 1).mean(0).cpu();
    const at::Tensor sds = draws.flatten(0, 1).std(0, /*unbiased=*/false).cpu();
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      run["variables"][keys[i]] = {{"mean", means[i].item<double>()},
                                   {"sd", sds[i].item<double>()}};
    }
    return run;
  });
}

}  // namespace bench
