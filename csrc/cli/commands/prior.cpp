#include <bayesgpu/predict.h>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

Action declare(Flags& flags) {
  auto& options = flags.variable<Options>();
  const ModelInput& model = add_model(flags);
  flags.add("--chains", "N", "[4]", options.chains);
  flags.add("--draws", "N", "Of each chain [1000]", options.draws);
  flags.add("--seed", "N", "[a fresh one]", options.seed);
  add_placement(flags, options.device, options.threads);
  add_output(flags, options);
  const SummaryOutput& output = add_summary_output(flags);
  const DataInput& data = add_data(flags);
  return [&] {
    return output.print_simulation([&] { return prior(model.load(), data.read(), options); });
  };
}

const Registration kPrior({"prior", "Simulates parameters and outcomes from a model's prior",
                           "bayesgpu prior model.py --data data.csv --output prior.zarr", declare});

}  // namespace
}  // namespace bayesgpu::cli
