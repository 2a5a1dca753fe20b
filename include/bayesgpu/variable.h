#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace bayesgpu {

/// A named quantity of a model that has posterior draws.
struct Variable {
  enum class Kind { kParameter, kDeterministic };

  std::string name;
  std::vector<int64_t> shape;
  Kind kind = Kind::kParameter;
  /// One list per axis, empty where the axis has no labels. May be empty altogether.
  std::vector<std::vector<std::string>> labels;

  int64_t size() const;
  /// "beta[1,0]": the 0-based key of an entry, counted in row-major order.
  std::string key(int64_t entry) const;
  /// "beta[pred,0]": the key with labels in place of indices, where there are any.
  std::string label(int64_t entry) const;
};

}  // namespace bayesgpu
