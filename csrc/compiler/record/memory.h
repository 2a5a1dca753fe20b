#pragma once
#include <ATen/core/Tensor.h>

#include <unordered_map>

#include "csrc/compiler/ir/graph.h"

namespace bayesgpu::compiler {

/// Which node each storage holds as the model runs. A view needs no rule of its own: its sizes,
/// strides and offset say which part of the node it reads or writes.
class Memory {
 public:
  explicit Memory(Graph& graph) : graph_(graph) {}

  /// Whether the tensor may depend on the parameters. Any other is a constant.
  bool varies(const at::Tensor& tensor) const;
  NodeId read(const at::Tensor& tensor);
  /// Call before an in-place write, while a constant's old values still exist.
  void prepare_write(const at::Tensor& tensor, bool reads_old_values);
  /// `value` has the tensor's shape.
  void write(const at::Tensor& tensor, NodeId value);

 private:
  struct Contents {
    /// Keeps the address from being used again, but not the data alive.
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    at::ScalarType type;
    NodeId node;
  };

  NodeId constant(const at::Tensor& tensor);
  void set(const at::Tensor& tensor, NodeId node);

  Graph& graph_;
  std::unordered_map<const c10::StorageImpl*, Contents> contents_;
};

}  // namespace bayesgpu::compiler
