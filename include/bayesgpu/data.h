#pragma once
#include <ATen/core/Tensor.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bayesgpu {

/// Named tensors: what a model reads.
class Data {
 public:
  Data() = default;
  Data(std::initializer_list<std::pair<std::string, at::Tensor>> columns);

  /// A copy-on-write copy of the column: it costs nothing, and writing to it leaves this Data as it
  /// was. Unwritten copies of one column share their `const_data_ptr()`.
  /// Throws std::invalid_argument, listing the names that exist, if there is no such column.
  at::Tensor operator[](std::string_view name) const;
  bool contains(std::string_view name) const;
  std::vector<std::string> names() const;

  /// Adds or replaces a column with a copy of `values`, widened to float64 or int64 unless it is a
  /// mask. With `labels`, it holds codes of those categories: int64, or float64 if some are NaN.
  void set(const std::string& name, const at::Tensor& values, std::vector<std::string> labels = {});

  /// The number of categories in a category column.
  int64_t levels(std::string_view column) const;
  /// The categories of a column in the order of their codes; empty for a column of numbers.
  const std::vector<std::string>& labels(std::string_view column) const;

 private:
  struct Column {
    at::Tensor values;
    std::vector<std::string> labels;
  };
  const Column& find(std::string_view name) const;

  std::map<std::string, Column, std::less<>> columns_;
};

}  // namespace bayesgpu
