#pragma once
#include <bayesgpu/distribution.h>

namespace bayesgpu {

/// Whether the arguments are the same all along the last axis, so that every order of the entries
/// is as likely.
bool has_identical_entries(const Distribution& entries);

}  // namespace bayesgpu
