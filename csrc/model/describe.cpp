#include "csrc/model/describe.h"

#include <bayesgpu/variable.h>

#include <array>
#include <charconv>
#include <cmath>

#include "csrc/distributions/axes.h"

namespace bayesgpu {
namespace {

constexpr int64_t kMostShown = 6;

std::string describe_call(const Distribution& distribution) {
  std::string arguments;
  const auto add = [&](const std::string& text) {
    arguments += (arguments.empty() ? "" : ", ") + text;
  };
  for (const Distribution& inner : distribution.arguments().inner) add(describe_call(inner));
  for (size_t i = 0; i < distribution.arguments().size(); ++i) {
    add(distribution.family().arguments[i].name + " = " +
        describe_values(distribution.arguments()[i].tensor()));
  }
  return distribution.family().name + "(" + arguments + ")";
}

}  // namespace

std::optional<int64_t> first_set(const at::Tensor& mask) {
  if (!mask.defined() || !mask.any().item<bool>()) return std::nullopt;
  return mask.flatten().nonzero()[0].item<int64_t>();
}

at::Tensor event_at(const at::Tensor& tensor, int64_t event_axes, at::IntArrayRef batch,
                    int64_t event) {
  if (tensor.dim() <= event_axes) return tensor;
  at::Tensor part = tensor.expand(joined(batch, event_of(tensor.sizes(), event_axes)));
  for (int64_t axis = std::ssize(batch) - 1; axis >= 0; event /= batch[axis--]) {
    part = part.select(axis, event % batch[axis]);
  }
  return part;
}

std::string describe_place(at::IntArrayRef shape, int64_t entry) {
  if (shape.empty()) return "";
  if (shape.size() == 1) return " in row " + std::to_string(entry) + " (0-based)";
  return " at " + Variable{.shape = shape.vec()}.key(entry) + " (0-based)";
}

std::string describe_values(const at::Tensor& values) {
  if (values.dim() > 0) {
    std::string text = "[";
    for (int64_t i = 0; i < std::min(values.size(0), kMostShown); ++i) {
      text += (i == 0 ? "" : ", ") + describe_values(values[i]);
    }
    return text + (values.size(0) > kMostShown ? ", ...]" : "]");
  }
  const auto number = values.item<double>();
  if (std::isnan(number)) return "NaN";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string describe_distribution(const Distribution& distribution, at::IntArrayRef batch,
                                  int64_t event) {
  return describe_call(distribution.map([&](const at::Tensor& tensor, int64_t event_axes) {
    return event_at(tensor, event_axes, batch, event);
  }));
}

}  // namespace bayesgpu
