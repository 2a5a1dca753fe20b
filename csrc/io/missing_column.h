#pragma once
#include <optional>
#include <string>

namespace bayesgpu::io {

/// The name that this thread last asked a Data for in vain. The exception cannot carry it, since a
/// model file's errors are reworded on their way out.
std::optional<std::string>& last_missing_column();

}  // namespace bayesgpu::io
