#pragma once
#include <optional>
#include <vector>

#include "csrc/compiler/ir/index_map.h"
#include "csrc/compiler/record/aten_call.h"

namespace bayesgpu::compiler {

/// A recorded call that stays with ATen, and runs for all chains at once.
class LibraryCall {
 public:
  /// Copies the constant tensors. The others become inputs, in their order.
  LibraryCall(const AtenCall& call, std::vector<Shape> result_shapes,
              c10::function_ref<bool(const at::Tensor&)> varies);

  void move_to(at::Device device);

  /// Inputs are float64. They and the results have the chain axis first. A chain for which the
  /// operator throws gets NaN.
  std::vector<at::Tensor> run(const std::vector<at::Tensor>& inputs) const;

  /// Whether the operator is known never to wait for the host.
  bool capturable() const;
  std::string_view name() const { return call_.name(); }

 private:
  std::vector<at::Tensor> run_chain_by_chain(const std::vector<at::Tensor>& inputs) const;
  std::vector<at::Tensor> apply(const std::vector<at::Tensor>& inputs) const;

  /// For each tensor of the call, its type if it is an input.
  std::vector<std::optional<at::ScalarType>> input_types_;
  AtenCall call_;
  std::vector<Shape> result_shapes_;
};

}  // namespace bayesgpu::compiler
