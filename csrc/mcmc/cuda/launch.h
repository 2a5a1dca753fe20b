#pragma once
#include <cuda_runtime_api.h>

#include "kernels/sampling/grid.h"

namespace bayesgpu::sampling {

/// What the kernel reads from device memory, so that one captured launch serves every window.
struct DeviceWindow {
  TickArguments arguments;
  EngineBuffers engine;
  /// Units of work so far, in the type that atomicAdd takes.
  unsigned long long completed;
};

void launch_tick(TeamSize team, int64_t width, unsigned stages, DeviceWindow* window,
                 cudaStream_t stream);

/// Throws std::runtime_error if this build has no code for the current device.
void check_tick_supported();

}  // namespace bayesgpu::sampling
