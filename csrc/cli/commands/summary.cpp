#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

Action declare(Flags& flags) {
  const FitInput& fit = add_fit(flags);
  const SummaryOutput& output = add_summary_output(flags);
  return [&] { return output.print(fit.load()); };
}

const Registration kSummary({"summary", "Prints a stored fit's summary and verdict",
                             "bayesgpu summary fit.zarr --variables alpha,beta", declare});

}  // namespace
}  // namespace bayesgpu::cli
