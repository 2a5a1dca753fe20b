#include <bayesgpu/variable.h>

#include <functional>
#include <numeric>

namespace bayesgpu {
namespace {

std::string entry_name(const Variable& variable, int64_t entry, bool use_labels) {
  if (variable.shape.empty()) return variable.name;
  std::string text = variable.name;
  int64_t stride = variable.size();
  for (size_t axis = 0; axis < variable.shape.size(); ++axis) {
    stride /= variable.shape[axis];
    const int64_t index = entry / stride % variable.shape[axis];
    const bool labelled =
        use_labels && axis < variable.labels.size() && !variable.labels[axis].empty();
    text += axis == 0 ? '[' : ',';
    text += labelled ? variable.labels[axis][index] : std::to_string(index);
  }
  return text + ']';
}

}  // namespace

int64_t Variable::size() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string Variable::key(int64_t entry) const { return entry_name(*this, entry, imputed); }

std::string Variable::label(int64_t entry) const { return entry_name(*this, entry, true); }

}  // namespace bayesgpu
