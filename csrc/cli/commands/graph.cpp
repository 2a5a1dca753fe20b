#include <bayesgpu/graph.h>

#include <iostream>

#include "csrc/cli/inputs.h"
#include "csrc/cli/json.h"

namespace bayesgpu::cli {
namespace {

struct Request {
  bool svg = false;
  bool json = false;
};

Action declare(Flags& flags) {
  auto& request = flags.variable<Request>();
  const ModelInput& model = add_model(flags);
  flags.add("--svg", "", "Prints a drawing in place of DOT, with no need for Graphviz",
            request.svg);
  flags.add("--json", "", "Prints the text in one JSON object", request.json);
  const DataInput& data = add_data(flags);
  return [&] {
    const std::string text = (request.svg ? plot_graph : graph)(model.load(), data.read());
    std::cout << (request.json
                      ? json::object({{request.svg ? "svg" : "dot", json::string(text)}}) + '\n'
                      : text);
    return kSuccess;
  };
}

const Registration kGraph({"graph", "Prints how a model's sites and data depend on each other",
                           "bayesgpu graph model.py --data data.csv | dot -Tpdf > model.pdf",
                           declare});

}  // namespace
}  // namespace bayesgpu::cli
