#include "csrc/fit/origin.h"

#include <bayesgpu/load_model.h>

#include "csrc/model/posterior.h"
#include "csrc/model/replay.h"
#include "csrc/scope/model_scope.h"

namespace bayesgpu {
namespace {

Data observed_values(const Posterior& posterior) {
  const at::Tensor values = posterior.constrain(posterior.log_density().example.unsqueeze(0))[0];
  std::map<std::string, at::Tensor> found;
  {
    ModelScope scope;
    replay(
        posterior.traced(),
        {.sample = [&](const Site& site, const Distribution&) { return site.entries_in(values); },
         .observe =
             [&](const Site& site, const Distribution&, const at::Tensor& value) {
               if (!site.value_varies) found[site.name] = scope.result(value).clone();
             }});
  }
  Data observed;
  for (const auto& [name, value] : found) observed.set(name, value);
  return observed;
}

}  // namespace

Origin origin_of(const Posterior& posterior, const Options& options) {
  const Trace& trace = posterior.traced();
  Origin origin{.model = trace.model,
                .data = trace.data,
                .observed = observed_values(posterior),
                .options = options};
  if (const ModelFile* file = file_of(trace.model)) {
    origin.model_file = std::make_shared<const ModelFile>(*file);
  }
  // The caller may write to its tensors later.
  const auto copy = [](at::Tensor& tensor) {
    if (tensor.defined()) tensor = tensor.detach().cpu().clone();
  };
  for (auto& start : origin.options.init) copy(start.second);
  if (origin.options.inverse_metric) copy(*origin.options.inverse_metric);
  return origin;
}

}  // namespace bayesgpu
