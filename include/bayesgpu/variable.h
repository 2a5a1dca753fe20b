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
  /// One name per axis, empty where the axis has none. May be empty altogether. Axes with one name
  /// have the same length and labels in all variables, and no variable has a name twice.
  std::vector<std::string> dims;
  /// Set for the missing entries of an imputed column: a vector whose labels are their 0-based
  /// places in the column, such as "17" or "17,2". Its keys use these too.
  bool imputed = false;

  int64_t size() const;
  /// "beta[1,0]": the 0-based key of an entry, counted in row-major order.
  std::string key(int64_t entry) const;
  /// "beta[pred,0]": the key with labels in place of indices, where there are any.
  std::string label(int64_t entry) const;
};

}  // namespace bayesgpu
