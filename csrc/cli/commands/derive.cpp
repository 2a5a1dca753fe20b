#include <bayesgpu/predict.h>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

Action declare(Flags& flags) {
  auto& definitions = flags.variable<std::vector<std::string>>();
  auto& saving = flags.variable<Options>();
  const FitInput& fit = add_fit(flags);
  flags.add("DEFINITION", "", "NAME = EXPRESSION, of one draw, as in a model file", definitions)
      .count = Flag::Count::kAtLeastOne;
  add_output(flags, saving);
  const SummaryOutput& output = add_summary_output(flags);
  return [&] {
    const Fit result = derive(fit.load(), definitions);
    const Status status = output.print(result);
    if (!saving.output.empty()) result.save(saving.output, {.force = saving.force});
    return status;
  };
}

const Registration kDerive({"derive", "Summarises contrasts and other functions of a fit's draws",
                            "bayesgpu derive fit.zarr 'gap = beta[1] - beta[0]'", declare});

}  // namespace
}  // namespace bayesgpu::cli
