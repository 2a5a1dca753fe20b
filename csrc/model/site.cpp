#include "csrc/model/site.h"

#include <bayesgpu/variable.h>
#include <c10/util/accumulate.h>

#include <array>
#include <charconv>
#include <cmath>

namespace bayesgpu {

int64_t Site::size() const { return c10::multiply_integers(shape); }

at::Tensor Site::entries_in(const at::Tensor& flat) const {
  if (shape.empty()) return flat.select(-1, offset);
  const at::Tensor part = size() == flat.size(-1) ? flat : flat.slice(-1, offset, offset + size());
  return shape.size() == 1 ? part : part.unflatten(-1, shape);
}

std::string Site::call() const {
  constexpr std::array kVerbs{"sample", "observe", "deterministic", "factor"};
  return c10::str(kVerbs.at(static_cast<size_t>(kind)), "(\"", name, "\")");
}

std::string describe_place(at::IntArrayRef shape, int64_t entry) {
  if (shape.empty()) return "";
  if (shape.size() == 1) return " in row " + std::to_string(entry) + " (0-based)";
  return " at " + Variable{.shape = shape.vec()}.key(entry) + " (0-based)";
}

std::optional<int64_t> first_set(const at::Tensor& mask) {
  if (!mask.defined() || !mask.any().item<bool>()) return std::nullopt;
  return mask.flatten().nonzero()[0].item<int64_t>();
}

std::string describe_entry(const at::Tensor& tensor, at::IntArrayRef shape, int64_t entry) {
  const auto number = tensor.expand(shape).flatten()[entry].item<double>();
  if (std::isnan(number)) return "NaN";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string describe_distribution(const Distribution& distribution, at::IntArrayRef shape,
                                  int64_t entry) {
  std::string text = distribution.family().name + "(";
  for (size_t i = 0; i < distribution.arguments().size(); ++i) {
    text += c10::str(i == 0 ? "" : ", ", distribution.family().arguments[i].name, " = ",
                     describe_entry(distribution.arguments()[i].tensor(), shape, entry));
  }
  return text + ")";
}

}  // namespace bayesgpu
