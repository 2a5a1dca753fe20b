#pragma once
#include <ATen/core/Tensor.h>
#include <ATen/ops/tensor.h>

#include <vector>

namespace bayesgpu::sampling {

template <class Number>
at::Tensor to_tensor(const std::vector<Number>& numbers, at::Device device) {
  return at::tensor(c10::ArrayRef<Number>(numbers)).to(device);
}

/// A float64 tensor's entries, from any device.
inline std::vector<double> to_vector(const at::Tensor& tensor) {
  const at::Tensor host = tensor.cpu().contiguous();
  const auto* first = host.const_data_ptr<double>();
  return {first, first + host.numel()};
}

}  // namespace bayesgpu::sampling
