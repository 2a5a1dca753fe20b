#include <bayesgpu/report.h>

#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/json.h"
#include "csrc/cli/messages.h"
#include "csrc/cli/results.h"

namespace bayesgpu::cli {
namespace {

struct Request {
  std::filesystem::path output;
  ReportOptions options;
  SummaryOutput choice;
};

Status run(const Fit& fit, Request& request) {
  request.options.variables = request.choice.choose(fit.variables());
  const std::vector<std::string> omissions = report(fit, request.output, request.options);
  print_notices(omissions);
  if (!fit.converged()) print_notices({"This fit has not converged; the report says why."});
  if (request.choice.json) {
    std::cout << json::object({{"output", json::string(request.output)},
                               {"converged", json::boolean(fit.converged())},
                               {"omissions", json::strings(omissions)}})
              << '\n';
  }
  return kSuccess;
}

Action declare(Flags& flags) {
  auto& request = flags.variable<Request>();
  ReportOptions& options = request.options;
  const FitInput& fit = add_fit(flags);
  flags.add("--output", "FILE", "The HTML file to write", request.output).count =
      Flag::Count::kRequired;
  flags.add("--force", "", "Lets --output replace an earlier report", options.force);
  flags.add("--title", "TEXT", "[the name of the model's file]", options.title);
  flags
      .add("--variables", "a,b", "Lists and plots only these; may be repeated",
           request.choice.variables)
      .count = Flag::Count::kRepeated;
  flags.add_call("--no-run-model", "",
                 "Leaves out the checks and the graph, which run the fit's model file as code",
                 [&options](const std::string&) { options.run_model = false; });
  flags.add("--json", "", "Prints the path, and what was left out", request.choice.json);
  return [&] { return run(fit.load(), request); };
}

const Registration kReport({"report", "Writes a stored fit's verdict, summary and plots as HTML",
                            "bayesgpu report fit.zarr --output fit.html", declare});

}  // namespace
}  // namespace bayesgpu::cli
