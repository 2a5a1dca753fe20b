#include "csrc/compiler/record/memory.h"

#include <algorithm>
#include <numeric>

#include "csrc/scope/operands.h"

namespace bayesgpu::compiler {
namespace {

int64_t storage_size(const at::Tensor& tensor) {
  return static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
}

bool fills_storage(const at::Tensor& tensor) {
  return tensor.numel() == storage_size(tensor) && tensor.is_non_overlapping_and_dense();
}

IndexMap view_of(const at::Tensor& tensor) {
  return {tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset()};
}

// The axes from the slowest to the fastest in memory.
Shape memory_order(const at::Tensor& tensor) {
  Shape order(tensor.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](int64_t i) { return tensor.stride(i); });
  return order;
}

}  // namespace

bool Memory::varies(const at::Tensor& tensor) const {
  return tensor.numel() > 0 && contents_.contains(storage_of(tensor));
}

NodeId Memory::read(const at::Tensor& tensor) {
  if (tensor.is_complex()) throw CompileError("it uses complex numbers");
  if (!varies(tensor)) return constant(tensor);
  const Contents& contents = contents_.at(storage_of(tensor));
  if (contents.type != tensor.scalar_type()) throw CompileError("it reinterprets a tensor's bits");
  return graph_.read(contents.node, view_of(tensor));
}

// Keeps the tensor's order in memory and drops its broadcasts, so that a matrix, its transpose and
// its expansions are stored once.
NodeId Memory::constant(const at::Tensor& tensor) {
  if (tensor._is_zerotensor() || tensor.numel() == 0)
    return graph_.uniform(0, tensor.sizes().vec());
  at::Tensor compact = tensor.detach();
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.stride(axis) == 0) compact = compact.narrow(axis, 0, 1);
  }
  const Shape order = memory_order(compact);
  compact = compact.permute(order).to(at::kCPU, at::kDouble).contiguous();

  IndexMap view{tensor.sizes().vec(), Shape(order.size())};
  const Shape layout = contiguous_strides(compact.sizes().vec());
  for (int64_t i = 0; i < compact.dim(); ++i) {
    view.strides[order[i]] = compact.size(i) == 1 ? 0 : layout[i];
  }
  const std::span values(compact.const_data_ptr<double>(), compact.numel());
  return graph_.read(graph_.constant(values, {compact.numel()}), view);
}

void Memory::set(const at::Tensor& tensor, NodeId node) {
  contents_.insert_or_assign(storage_of(tensor), Contents{tensor.storage().getWeakStorageImpl(),
                                                          tensor.scalar_type(), node});
}

void Memory::prepare_write(const at::Tensor& tensor, bool reads_old_values) {
  if (!reads_old_values && fills_storage(tensor)) return;
  if (tensor.numel() == 0 || varies(tensor)) return;
  set(tensor, constant(tensor.detach().as_strided({storage_size(tensor)}, {1}, 0)));
}

void Memory::write(const at::Tensor& tensor, NodeId value) {
  if (tensor.numel() == 0) return;
  if (tensor.is_complex()) throw CompileError("it uses complex numbers");
  if (fills_storage(tensor)) {
    set(tensor, tensor.is_contiguous() ? value : graph_.permute(value, memory_order(tensor)));
    return;
  }
  const NodeId base = varies(tensor) ? contents_.at(storage_of(tensor)).node
                                     : graph_.uniform(0, {storage_size(tensor)});
  set(tensor, graph_.place(base, {{value, view_of(tensor)}}));
}

}  // namespace bayesgpu::compiler
