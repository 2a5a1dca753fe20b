#include <bayesgpu/inspect.h>
#include <bayesgpu/mcmc.h>
#include <bayesgpu/store.h>

#include <iomanip>
#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

Status report(const Fit& fit, const SummaryOutput& output) {
  const Status status = output.print(fit);
  const RunInfo& info = fit.info();
  std::cerr << "Seed " << info.seed << "; " << std::fixed << std::setprecision(2)
            << info.seconds.total << " s on " << info.device << " with the " << info.engine
            << " engine.\n";
  return status;
}

Action declare(Flags& flags) {
  auto& options = flags.variable<Options>();
  const ModelInput& model_input = add_model(flags);
  add_output(flags, options);
  const SummaryOutput& output = add_summary_output(flags);
  add_evaluation(flags, options);
  const DataInput& data_input = add_data(flags);
  add_sampling(flags, options);
  return [&] {
    const Model model = model_input.load();
    const Data data = data_input.read();
    // A misspelt name must not cost a whole fit.
    if (!output.variables.empty()) output.choose(variables_of(model, data));
    try {
      return report(mcmc(model, data, options), output);
    } catch (const SaveError& error) {
      report(error.fit(), output);
      throw;
    }
  };
}

const Registration kMcmc({"mcmc", "Samples a model's posterior and prints its summary",
                          "bayesgpu mcmc model.py --data data.csv --seed 1 --output fit.zarr",
                          declare});

}  // namespace
}  // namespace bayesgpu::cli
