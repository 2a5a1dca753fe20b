#pragma once
#include <string>
#include <vector>

#include "csrc/compiler/codegen/schedule.h"

namespace bayesgpu::compiler {

struct Source {
  /// The phases as C++, to follow a prelude. It holds no text or data of the user's.
  std::string text;
  /// The row counts, strides and offsets that the text reads at run time.
  std::vector<int32_t> arguments;
  /// Others of the same length, with which loops over data run in float32. Empty if none can.
  std::vector<int32_t> float32_arguments;
};

Source emit(const Plan& plan, const Schedule& schedule, bool with_float32 = false);

}  // namespace bayesgpu::compiler
