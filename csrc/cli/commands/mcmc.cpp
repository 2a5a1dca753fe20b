#include <bayesgpu/mcmc.h>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

Action declare(Flags& flags) {
  auto& options = flags.variable<Options>();
  const ModelInput& model_input = add_model(flags);
  add_output(flags, options);
  const SummaryOutput& output = add_summary_output(flags);
  add_evaluation(flags, options);
  const DataInput& data_input = add_data(flags);
  add_sampling(flags, options);
  return [&] {
    return output.print_fit(model_input, data_input, [&](const Model& model, const Data& data) {
      return mcmc(model, data, options);
    });
  };
}

const Registration kMcmc({"mcmc", "Samples a model's posterior and prints its summary",
                          "bayesgpu mcmc model.py --data data.csv --seed 1 --output fit.zarr",
                          declare});

}  // namespace
}  // namespace bayesgpu::cli
