#include "csrc/model/site.h"

#include <c10/util/accumulate.h>

#include <array>

#include "csrc/distributions/axes.h"

namespace bayesgpu {

int64_t Block::size() const { return c10::multiply_integers(shape); }

at::Tensor Block::in(const at::Tensor& flat) const {
  if (shape.empty()) return flat.select(-1, offset);
  const at::Tensor part = size() == flat.size(-1) ? flat : flat.slice(-1, offset, offset + size());
  return shape.size() == 1 ? part : part.unflatten(-1, shape);
}

at::IntArrayRef Site::batch() const { return batch_of(shape, event_axes); }

Support Site::parameter_support(Support support) const {
  if (kind != Kind::kImpute) return support;
  const auto at_missing = [&](const std::optional<Operand>& bound) -> std::optional<Operand> {
    if (!bound || bound->tensor().dim() == 0) return bound;
    return bound->tensor().expand(shape).flatten().index_select(0, imputed);
  };
  return {at_missing(support.lower), at_missing(support.upper)};
}

at::Tensor Site::filled(const at::Tensor& data, const at::Tensor& entries) const {
  if (imputed.numel() == 0) return data;
  return data.flatten().index_fill(0, imputed, 0).index_add(0, imputed, entries).view(shape);
}

std::string Site::call() const {
  constexpr std::array kVerbs{"sample", "observe", "impute", "constant", "deterministic", "factor"};
  return c10::str(kVerbs.at(static_cast<size_t>(kind)), "(\"", name, "\")");
}

Variable variable_at(const std::string& name, at::IntArrayRef shape, const at::Tensor& indices) {
  const Variable whole{.shape = shape.vec()};
  const auto entries = indices.accessor<int64_t, 1>();
  Variable variable{.name = name, .shape = {entries.size(0)}, .imputed = true};
  std::vector<std::string>& places = variable.labels.emplace_back();
  for (int64_t i = 0; i < entries.size(0); ++i) {
    const std::string key = whole.key(entries[i]);
    places.push_back(key.empty() ? "0" : key.substr(1, key.size() - 2));
  }
  return variable;
}

}  // namespace bayesgpu
