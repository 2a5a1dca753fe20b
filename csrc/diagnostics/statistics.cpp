#include "csrc/diagnostics/statistics.h"

#include <ATen/ops/empty.h>

#include <limits>
#include <stdexcept>

namespace bayesgpu::diagnostics {
namespace {

void run(const Job& job, at::Device device) {
  if (device.is_cpu()) {
    run_on_cpu(job);
    return;
  }
#ifdef BAYESGPU_HAS_CUDA
  if (device.is_cuda()) {
    run_on_cuda(job, device.index());
    return;
  }
#endif
  throw std::invalid_argument(c10::str("this build of bayesgpu has no diagnostics for draws on ",
                                       device, ". Move them to the CPU with .cpu()."));
}

}  // namespace

Statistics compute_statistics(const std::vector<at::Tensor>& blocks, const Request& request,
                              const at::Tensor& marks) {
  const at::Device device = blocks.front().device();
  Job job{.layout = {blocks.front().size(0), blocks.front().size(1)}, .request = request};
  if (job.layout.total > std::numeric_limits<int32_t>::max()) {
    throw std::invalid_argument(
        c10::str("diagnostics take fewer than 2^31 draws of a variable, but got ",
                 job.layout.chains, " chains of ", job.layout.draws, ". Thin the draws."));
  }

  std::vector<at::Tensor> converted;
  const auto view = [&](const at::Tensor& draws) {
    TORCH_INTERNAL_ASSERT(draws.device() == device && draws.size(0) == job.layout.chains &&
                          draws.size(1) == job.layout.draws);
    const at::Tensor& plain = converted.emplace_back(draws.to(at::kDouble).resolve_neg());
    return DrawsView{plain.const_data_ptr<double>(), plain.size(2), plain.stride(0),
                     plain.stride(1), plain.stride(2)};
  };
  for (const at::Tensor& block : blocks) job.blocks.push_back(view(block));
  const int64_t variables = job.variables();
  if (marks.defined()) job.marks = view(marks.unsqueeze(2));

  const at::TensorOptions options(device);
  Statistics result{.table = at::empty({variables, request.columns()}, options.dtype(at::kDouble))};
  job.table = result.table.data_ptr<double>();
  if (request.faults) {
    result.faults = at::empty({variables, job.layout.chains}, options.dtype(at::kByte));
    job.faults = result.faults.data_ptr<uint8_t>();
  }
  if (job.layout.total == 0) {
    result.table.fill_(kNaN);
    if (request.faults) result.faults.zero_();
  } else if (variables > 0) {
    run(job, device);
  }
  return result;
}

}  // namespace bayesgpu::diagnostics
