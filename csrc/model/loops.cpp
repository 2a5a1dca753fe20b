#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <bayesgpu/loops.h>

#include <stdexcept>

// These are plain loops. Every step makes the same calls, so the compiler writes their code once.

namespace bayesgpu {
namespace {

using Tensors = std::vector<at::Tensor>;
using Function = std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>;

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) throw std::invalid_argument(c10::str(parts...));
}

int64_t common_length(const Tensors& inputs) {
  require(!inputs.empty(), "scan: there are no inputs. For n steps without any, give arange(n).");
  for (const at::Tensor& input : inputs) {
    require(input.defined() && input.dim() > 0,
            "scan: an input has no axis to step along. Give it one entry for each step.");
    require(input.size(0) == inputs[0].size(0), "scan: the inputs have ", inputs[0].size(0),
            " and ", input.size(0), " steps. Give them one length.");
  }
  return inputs[0].size(0);
}

void require_shape(const char* caller, const at::Tensor& result, const at::Tensor& state) {
  require(result.defined(), caller, ": the function returned an undefined tensor.");
  require(result.sizes() == state.sizes(), caller, ": the state has shape ", state.sizes(),
          " but the function returned shape ", result.sizes(),
          ". Give the initial state the shape of the result.");
}

}  // namespace

Tensors scan(const std::function<Tensors(const Tensors&, const Tensors&)>& step,
             const Tensors& initial, const Tensors& inputs) {
  const int64_t length = common_length(inputs);
  for (const at::Tensor& part : initial) {
    require(part.defined(), "scan: the initial state is an undefined tensor. Assign it a value.");
  }
  // Unbinding has one backward call, where each select would have its own full-length gradient.
  std::vector<Tensors> slices;
  for (const at::Tensor& input : inputs) slices.push_back(input.unbind());

  std::vector<Tensors> history(initial.size());
  Tensors state = initial;
  for (int64_t t = 0; t < length; ++t) {
    Tensors input;
    for (const Tensors& all : slices) input.push_back(all[t]);
    // Copies, since a step that writes into its state would otherwise rewrite the history.
    for (at::Tensor& part : state) part = part.clone();
    state = step(state, input);
    require(state.size() == initial.size(), "scan: the state has ", initial.size(),
            " tensors but the function returned ", state.size(), ".");
    for (size_t i = 0; i < state.size(); ++i) {
      require_shape("scan", state[i], initial[i]);
      history[i].push_back(state[i]);
    }
  }
  Tensors stacked;
  for (size_t i = 0; i < initial.size(); ++i) {
    stacked.push_back(length > 0 ? at::stack(history[i]) : initial[i].unsqueeze(0).narrow(0, 0, 0));
  }
  return stacked;
}

at::Tensor scan(const Function& step, const at::Tensor& initial, const at::Tensor& inputs) {
  const auto on_lists = [&](const Tensors& state, const Tensors& input) {
    return Tensors{step(state[0], input[0])};
  };
  return scan(on_lists, Tensors{initial}, Tensors{inputs})[0];
}

at::Tensor ode(const Function& slope, const at::Tensor& initial, const at::Tensor& times,
               const OdeOptions& options) {
  require(options.steps >= 1, "ode: steps is ", options.steps, ". Give 1 or more.");
  require(times.defined() && times.dim() == 1, "ode: the times must be a vector.");
  require(!times.requires_grad(),
          "ode: the times depend on a parameter. Keep them fixed, and scale the slope instead.");
  const at::Tensor ends = times.to(at::kDouble);
  const at::Tensor starts =
      at::cat({at::full({1}, options.start, ends.options()), ends}).slice(0, 0, -1);
  const at::Tensor widths = (ends - starts) / options.steps;
  require((widths >= 0).logical_and(widths.isfinite()).all().item<bool>(),
          "ode: the times must be finite, and must not decrease from the start at ", options.start,
          ". Sort them, or set an earlier start.");

  const auto checked = [&](const at::Tensor& time, const at::Tensor& state) {
    at::Tensor result = slope(time, state);
    require_shape("ode", result, state);
    return result;
  };
  const auto interval = [&](const Tensors& state, const Tensors& input) {
    const at::Tensor& h = input[1];
    const at::Tensor half = h / 2;
    const at::Tensor sixth = h / 6;
    at::Tensor y = state[0];
    for (int64_t i = 0; i < options.steps; ++i) {
      const at::Tensor t = input[0] + h * i;
      const at::Tensor k1 = checked(t, y);
      const at::Tensor k2 = checked(t + half, y + half * k1);
      const at::Tensor k3 = checked(t + half, y + half * k2);
      const at::Tensor k4 = checked(t + h, y + h * k3);
      y = y + sixth * (k1 + k4).add(k2 + k3, 2);
    }
    return Tensors{y};
  };
  return scan(interval, Tensors{initial}, Tensors{starts, widths})[0];
}

}  // namespace bayesgpu
