#include "csrc/fit/origin.h"

#include <bayesgpu/load_model.h>

#include "csrc/model/posterior.h"
#include "csrc/model/trace.h"

namespace bayesgpu {
namespace {

Data as_data(const std::vector<NamedTensor>& tensors) {
  Data data;
  for (const auto& [name, value] : tensors) data.set(name, value);
  return data;
}

}  // namespace

Origin origin_of(const Posterior& posterior, const Options& options) {
  const Trace& trace = posterior.traced();
  Origin origin{.model = trace.model,
                .data = trace.data,
                .observed = as_data(posterior.observations()),
                .constants = as_data(posterior.constants()),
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
