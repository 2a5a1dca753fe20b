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

Origin origin_of(const Model& model, const Data& data, const Options& options) {
  Origin origin{.model = model, .data = on_host(data), .options = options};
  if (const ModelFile* file = file_of(model)) {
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

Origin origin_of(const Posterior& posterior, const Options& options) {
  Origin origin = origin_of(posterior.traced().model, posterior.traced().data, options);
  origin.observed = as_data(posterior.observations());
  origin.constants = as_data(posterior.constants());
  return origin;
}

}  // namespace bayesgpu
