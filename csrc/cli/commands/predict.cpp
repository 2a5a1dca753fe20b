#include <bayesgpu/predict.h>
#include <bayesgpu/store.h>

#include "csrc/cli/inputs.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

void add_names(Flags& flags, const char* flag, const char* placeholder, const std::string& help,
               std::vector<std::string>& names) {
  flags.add(flag, placeholder, help + "; may be repeated", names).count = Flag::Count::kRepeated;
}

Fit run(const Fit& fit, const DataInput& data, PredictOptions options, bool with_fit) {
  if (with_fit && (options.output.empty() || options.draws)) {
    throw std::invalid_argument("--with-fit saves all draws. Give --output, and no --draws.");
  }
  const std::filesystem::path both = with_fit ? std::exchange(options.output, {}) : "";
  Fit result = data.paths.empty() ? predict(fit, options) : predict(fit, data.read(), options);
  if (with_fit) combine(fit, {result}).save(both, {.force = options.force});
  return result;
}

Action declare(Flags& flags) {
  auto& options = flags.variable<PredictOptions>();
  auto& with_fit = flags.variable<bool>();
  const std::filesystem::path& path = add_fit_to_run(flags);
  add_names(flags, "--new-levels", "COLUMN", "Draws its unknown levels from their population",
            options.new_levels);
  add_names(flags, "--redraw", "SITE", "Draws a whole site afresh", options.redraw);
  add_names(flags, "--reuse", "SITE", "Keeps a per-row site, since the rows are the fitted ones",
            options.reuse);
  flags.add("--draws", "N", "Uses at most this many draws of each chain [all]", options.draws);
  flags.add("--seed", "N", "[a fresh one]", options.seed);
  add_placement(flags, options.device, options.threads);
  flags.add("--output", "FIT", "Saves the predictions as a Zarr store", options.output);
  flags.add("--with-fit", "", "Saves the fit's own groups there too", with_fit);
  flags.add("--force", "", "Lets --output replace an earlier fit", options.force);
  const SummaryOutput& output = add_summary_output(flags);
  const DataInput& data = add_data(flags);
  return [&] {
    return output.print_simulation([&] { return run(load_fit(path), data, options, with_fit); });
  };
}

const Registration kPredict({"predict",
                             "Simulates outcomes from a fit, on its own data or new ones",
                             "bayesgpu predict fit.zarr --data new.csv --new-levels county",
                             declare});

}  // namespace
}  // namespace bayesgpu::cli
