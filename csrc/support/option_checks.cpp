#include "csrc/support/option_checks.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace bayesgpu {

void require_between(const char* name, std::optional<int64_t> value, int64_t least, int64_t most) {
  if (!value || (*value >= least && *value <= most)) return;
  throw std::invalid_argument(c10::str("option ", name, ": got ", std::to_string(*value),
                                       ". Give a whole number from ", std::to_string(least), " to ",
                                       std::to_string(most), "."));
}

void require_positive(const char* name, std::optional<double> value) {
  if (!value || (std::isfinite(*value) && *value > 0)) return;
  throw std::invalid_argument(
      c10::str("option ", name, ": got ", *value, ". Give a positive, finite number."));
}

void require_among(const char* name, const std::string& value,
                   c10::ArrayRef<std::string_view> choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  throw std::invalid_argument(c10::str("option ", name, ": got \"", value,
                                       "\". The choices are: ", c10::Join(", ", choices), "."));
}

}  // namespace bayesgpu
