#include "csrc/compiler/record/library_call.h"

#include <algorithm>
#include <limits>

#include "csrc/scope/vmap.h"

namespace bayesgpu::compiler {

LibraryCall::LibraryCall(const AtenCall& call, std::vector<Shape> result_shapes,
                         c10::function_ref<bool(const at::Tensor&)> varies)
    : call_(call.with_tensors([&](const at::Tensor& tensor) {
        const bool is_input = varies(tensor);
        input_types_.push_back(is_input ? std::optional(tensor.scalar_type()) : std::nullopt);
        return is_input ? tensor.new_empty({0}) : tensor.detach().clone();
      })),
      result_shapes_(std::move(result_shapes)) {}

void LibraryCall::move_to(at::Device device) {
  call_ = call_.with_tensors([&](const at::Tensor& tensor) { return tensor.to(device); });
}

bool LibraryCall::capturable() const {
  constexpr std::string_view kAsynchronous[] = {"mm", "mv", "bmm", "addmm", "addmv", "cumsum"};
  return std::ranges::count(kAsynchronous, call_.name()) != 0;
}

Tensors LibraryCall::apply(const Tensors& inputs) const {
  const bool writes = !call_.written().empty();
  auto type = input_types_.begin();
  auto input = inputs.begin();
  return call_
      .with_tensors([&](const at::Tensor& constant) {
        const std::optional<at::ScalarType> input_type = *type++;
        if (!input_type) return constant;
        return (input++)->to(*input_type, /*non_blocking=*/false, /*copy=*/writes);
      })
      .run();
}

Tensors LibraryCall::run(const Tensors& inputs) const {
  try {
    return vmap([&](const Tensors& chain) { return apply(chain); }, inputs);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error&) {
    // Either vmap lacks the operator, or one chain made it throw for all.
    return run_chain_by_chain(inputs);
  }
}

Tensors LibraryCall::run_chain_by_chain(const Tensors& inputs) const {
  const int64_t chains = inputs.front().size(0);
  Tensors results;
  for (Shape shape : result_shapes_) {
    shape.insert(shape.begin(), chains);
    results.push_back(inputs.front().new_full(shape, std::numeric_limits<double>::quiet_NaN()));
  }
  for (int64_t chain = 0; chain < chains; ++chain) {
    Tensors slices;
    for (const at::Tensor& input : inputs) slices.push_back(input.select(0, chain));
    try {
      const Tensors values = apply(slices);
      for (size_t i = 0; i < results.size(); ++i) results[i].select(0, chain).copy_(values[i]);
    } catch (const c10::OutOfMemoryError&) {
      throw;
    } catch (const c10::Error&) {
      continue;
    }
  }
  return results;
}

}  // namespace bayesgpu::compiler
