#pragma once
#include <bayesgpu/system.h>

namespace bayesgpu {

/// Fills in the fields about CUDA.
void add_gpus(SystemInfo& info);

}  // namespace bayesgpu
