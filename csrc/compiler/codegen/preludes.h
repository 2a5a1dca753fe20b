#pragma once
#include <string_view>

namespace bayesgpu::compiler {

/// The headers of kernels/generated that precede the emitted phases on each target.
std::string_view cpu_prelude();
std::string_view cuda_prelude();

}  // namespace bayesgpu::compiler
