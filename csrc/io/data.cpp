#include <ATen/ops/_lazy_clone_native.h>
#include <bayesgpu/data.h>
#include <c10/core/InferenceMode.h>

#include <set>

#include "csrc/io/missing_column.h"
#include "csrc/io/text.h"

namespace bayesgpu {
namespace {

[[noreturn]] void reject(std::string_view name, const std::string& problem) {
  io::fail("Data column ", io::in_quotes(name), " ", problem);
}

at::ScalarType widened(const at::Tensor& values) {
  if (values.is_floating_point()) return at::kDouble;
  return values.scalar_type() == at::kBool ? at::kBool : at::kLong;
}

at::Tensor as_codes(std::string_view name, const at::Tensor& values,
                    const std::vector<std::string>& labels) {
  std::set<std::string_view> seen;
  for (const auto& label : labels) {
    if (!seen.insert(label).second) {
      reject(name,
             c10::str("has the label ", io::in_quotes(label), " twice. Give each level once."));
    }
  }
  const auto levels = static_cast<int64_t>(labels.size());
  const at::Tensor missing = values.isnan();
  const at::Tensor known = values.to(at::kDouble).masked_fill(missing, 0);
  const at::Tensor bad = known.ne(known.floor().clamp(0, levels - 1));
  if (bad.any().item<bool>()) {
    const auto row = bad.flatten().nonzero()[0].item<int64_t>();
    reject(name,
           c10::str("has ", levels, " labels, so its codes must be whole numbers from 0 to ",
                    levels - 1, ", but entry ", row, " is ", values.flatten()[row].item<double>(),
                    ". Subtract 1 from codes that start at 1."));
  }
  return missing.any().item<bool>() ? values : values.to(at::kLong);
}

}  // namespace

std::optional<std::string>& io::last_missing_column() {
  thread_local std::optional<std::string> name;
  return name;
}

Data::Data(std::initializer_list<std::pair<std::string, at::Tensor>> columns) {
  for (const auto& [name, values] : columns) {
    if (contains(name)) reject(name, "is given twice. Rename or remove one.");
    set(name, values);
  }
}

at::Tensor Data::operator[](std::string_view name) const {
  // The native function, because the dispatcher would show the copy as a step of the model.
  return at::native::_lazy_clone(find(name).values);
}

bool Data::contains(std::string_view name) const { return columns_.contains(name); }

std::vector<std::string> Data::names() const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const auto& column : columns_) names.push_back(column.first);
  return names;
}

void Data::set(const std::string& name, const at::Tensor& values, std::vector<std::string> labels) {
  if (!values.defined()) reject(name, "is an undefined tensor. Give it values.");
  if (values.is_complex() || values.is_quantized() || values.is_meta() || values.is_nested() ||
      values.layout() != at::kStrided) {
    reject(name, c10::str("is a ", values.toString(), ". Give a dense tensor of real numbers."));
  }
  // Autograd refuses to save a tensor that was made in inference mode.
  const c10::InferenceMode normal_mode(false);
  at::Tensor copy = values.detach().to(widened(values), /*non_blocking=*/false, /*copy=*/true,
                                       at::MemoryFormat::Contiguous);
  if (!labels.empty()) copy = as_codes(name, copy, labels);
  // A storage's first lazy clone alters it, so it happens here and readers may share the Data.
  columns_[name] = {at::native::_lazy_clone(copy), std::move(labels)};
}

int64_t Data::levels(std::string_view column) const {
  const auto& found = labels(column);
  if (found.empty()) {
    reject(column,
           "holds numbers, so it has no levels. Name it in `categorical` when it is read, or in "
           "C++ give Data::set its labels.");
  }
  return static_cast<int64_t>(found.size());
}

const std::vector<std::string>& Data::labels(std::string_view column) const {
  return find(column).labels;
}

const Data::Column& Data::find(std::string_view name) const {
  const auto found = columns_.find(name);
  if (found != columns_.end()) return found->second;
  io::last_missing_column() = name;
  io::fail("The data have no column ", io::in_quotes(name), ". ",
           columns_.empty() ? "They are empty." : "They have " + io::listed(names()) + ".");
}

}  // namespace bayesgpu
