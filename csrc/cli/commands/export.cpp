#include <bayesgpu/export.h>

#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/json.h"
#include "csrc/cli/messages.h"

namespace bayesgpu::cli {
namespace {

struct Request {
  decltype(&export_csv) write = nullptr;
  std::filesystem::path output;
  SaveOptions options;
  bool json = false;
};

Status run(const Fit& fit, const Request& request) {
  json::Members renamed;
  for (const auto& [name, spelled] : request.write(fit, request.output, request.options)) {
    renamed.emplace_back(name, json::string(spelled));
    print_notices({json::string(name) + " is exported as " + json::string(spelled) + "."});
  }
  if (!fit.converged()) print_notices({"This fit has not converged; bayesgpu summary says why."});
  if (request.json) {
    std::cout << json::object(
                     {{"output", json::string(request.output)}, {"renamed", json::object(renamed)}})
              << '\n';
  }
  return kSuccess;
}

Action declare(Flags& flags) {
  auto& request = flags.variable<Request>();
  const FitInput& fit = add_fit(flags);
  const auto set_format = [&request](const std::string& format) {
    if (format != "csv" && format != "stan-csv") {
      throw std::invalid_argument("got \"" + format + "\". The choices are: csv, stan-csv.");
    }
    request.write = format == "csv" ? export_csv : export_stan_csv;
  };
  flags
      .add_call("--format", "NAME", "csv for one table, or stan-csv for a file a chain", set_format)
      .count = Flag::Count::kRequired;
  flags.add("--output", "PATH", "The file for csv, or the folder for stan-csv", request.output)
      .count = Flag::Count::kRequired;
  flags.add("--force", "", "Lets --output replace an earlier export", request.options.force);
  flags.add("--json", "", "Prints the path, and the names that had to change", request.json);
  return [&] { return run(fit.load(), request); };
}

const Registration kExport({"export", "Writes a stored fit's draws for R, CmdStanPy or pandas",
                            "bayesgpu export fit.zarr --format csv --output draws.csv", declare});

}  // namespace
}  // namespace bayesgpu::cli
