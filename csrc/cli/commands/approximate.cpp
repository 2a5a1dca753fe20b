// Four commands that differ only in a few flags.

#include <bayesgpu/approximate.h>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

/// Adds the flags that all have, after the command's own.
template <class MethodOptions>
Action run_with(Flags& flags, MethodOptions& options,
                Fit (*method)(const Model&, const Data&, const MethodOptions&)) {
  const ModelInput& model = add_model(flags);
  flags.add("--max-iterations", "N", "Of each search [what suits the method]",
            options.max_iterations);
  flags.add("--seed", "N", "[a fresh one]", options.seed);
  add_init(flags, options.init);
  add_placement(flags, options.device, options.threads);
  add_engine(flags, options.engine);
  add_output(flags, options.output, options.force);
  const SummaryOutput& output = add_summary_output(flags);
  const DataInput& data = add_data(flags);
  return [&, method] {
    return output.print_fit(model, data, [&](const Model& loaded, const Data& read) {
      return method(loaded, read, options);
    });
  };
}

template <class MethodOptions>
void add_draws(Flags& flags, MethodOptions& options) {
  flags.add("--draws", "N", "[1000]", options.draws);
  flags.add_call("--no-resample", "", "Keeps the approximation's own draws, uncorrected",
                 [&options](const std::string&) { options.resample = false; });
}

Action declare_optimize(Flags& flags) {
  auto& options = flags.variable<OptimizeOptions>();
  flags.add("--starts", "N", "Searches that run at once [8]", options.starts);
  flags.add("--algorithm", "NAME", "lbfgs, adam or nelder_mead [lbfgs]", options.algorithm);
  flags.add("--jacobian", "", "Finds the mode on the unconstrained scale", options.jacobian);
  flags.add("--tolerance", "X", "Of the log density left to gain [1e-8]", options.tolerance);
  flags.add("--learning-rate", "X", "Adam's first step [0.1]", options.learning_rate);
  flags.add("--standard-errors", "", "Takes the Hessian even beyond 4096 dimensions",
            options.standard_errors);
  flags.add_call("--no-standard-errors", "", "Takes no Hessian",
                 [&options](const std::string&) { options.standard_errors = false; });
  return run_with(flags, options, optimize);
}

Action declare_laplace(Flags& flags) {
  auto& options = flags.variable<LaplaceOptions>();
  flags.add("--starts", "N", "Searches for the mode [8]", options.starts);
  add_draws(flags, options);
  return run_with(flags, options, laplace);
}

Action declare_pathfinder(Flags& flags) {
  auto& options = flags.variable<PathfinderOptions>();
  flags.add("--paths", "N", "[8]", options.paths);
  flags.add("--history", "N", "Steps that a covariance is built from [10 to 64]", options.history);
  add_draws(flags, options);
  return run_with(flags, options, pathfinder);
}

Action declare_advi(Flags& flags) {
  auto& options = flags.variable<AdviOptions>();
  flags.add("--family", "NAME", "mean_field or full_rank [mean_field]", options.family);
  flags.add("--elbo-draws", "N", "That the bound is averaged over [128 or more]",
            options.elbo_draws);
  add_draws(flags, options);
  return run_with(flags, options, advi);
}

const Registration kOptimize({"optimize", "Finds the posterior's mode, with standard errors",
                              "bayesgpu optimize model.py --data data.csv", declare_optimize});
const Registration kLaplace({"laplace", "Approximates the posterior by a normal at its mode",
                             "bayesgpu laplace model.py --data data.csv --output fit.zarr",
                             declare_laplace});
const Registration kPathfinder({"pathfinder", "Approximates the posterior along L-BFGS paths",
                                "bayesgpu pathfinder model.py --data data.csv --output fit.zarr",
                                declare_pathfinder});
const Registration kAdvi({"advi", "Approximates the posterior by variational inference",
                          "bayesgpu advi model.py --data data.csv --family full_rank",
                          declare_advi});

}  // namespace
}  // namespace bayesgpu::cli
