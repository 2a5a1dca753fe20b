#pragma once
#include <string>

namespace bayesgpu::compiler {

/// Emitted phases as a cubin for `sm_<architecture>`, compiled or taken from the cache. Needs no
/// GPU. A cubin, unlike PTX, also loads under a driver that is older than the toolkit.
std::string compile_cubin(const std::string& phases, int architecture);

}  // namespace bayesgpu::compiler
