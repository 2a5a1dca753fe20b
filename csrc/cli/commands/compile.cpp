#include <bayesgpu/inspect.h>

#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/json.h"

namespace bayesgpu::cli {
namespace {

struct Request {
  std::string target = "cpu";
  std::optional<int64_t> chains;
  bool json = false;
};

Action declare(Flags& flags) {
  auto& request = flags.variable<Request>();
  const ModelInput& model = add_model(flags);
  flags.add("--target", "NAME", "cpu, or a GPU architecture such as sm_90 [cpu]", request.target);
  flags.add("--chains", "N", "As the fit will have; a GPU's kernels depend on it", request.chains);
  flags.add("--json", "", "Prints one JSON object", request.json);
  const DataInput& data = add_data(flags);
  return [&] {
    compile(model.load(), data.read(), request.target, request.chains);
    std::cout << (request.json ? json::object({{"status", json::string("finished")},
                                               {"target", json::string(request.target)}})
                               : "The model's kernels for " + request.target + " are in the cache.")
              << '\n';
    return kSuccess;
  };
}

const Registration kCompile({"compile", "Puts a model's kernels into the cache; needs no GPU",
                             "bayesgpu compile model.py --data data.csv --target sm_90", declare});

}  // namespace
}  // namespace bayesgpu::cli
