#include <bayesgpu/system.h>
#include <torch/version.h>

#include "csrc/compiler/error.h"
#include "csrc/compiler/toolchain/cache.h"
#include "csrc/compiler/toolchain/host.h"
#include "csrc/support/parallel.h"

#ifdef BAYESGPU_HAS_CUDA
#include "csrc/inspect/cuda/gpus.h"
#endif

namespace bayesgpu {

SystemInfo system_info() {
  SystemInfo info{.libtorch_version = TORCH_VERSION,
                  .threads = thread_count(),
                  .cache = compiler::KernelCache::for_user().usable_folder()};
  try {
    info.compiler = compiler::host_compiler();
  } catch (const CompileError& error) {
    info.why_no_compiler = error.what();
  }
#ifdef BAYESGPU_HAS_CUDA
  add_gpus(info);
#else
  info.why_no_gpu = "this libbayesgpu was built without CUDA";
#endif
  return info;
}

}  // namespace bayesgpu
