#include "csrc/compiler/toolchain/cuda/nvrtc.h"

#include <nvrtc.h>

#include <memory>
#include <type_traits>

#include "csrc/compiler/codegen/preludes.h"
#include "csrc/compiler/error.h"
#include "csrc/compiler/toolchain/cache.h"

namespace bayesgpu::compiler {
namespace {

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) throw CompileError(nvrtcGetErrorString(status));
}

std::string compile(const std::string& source, const std::string& target) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  const char* const options[] = {target.c_str(), "--std=c++17", "-w",
                                 "--device-as-default-execution-space"};
  size_t size = 0;
  if (nvrtcCompileProgram(program, std::size(options), options) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    throw CompileError("NVRTC failed: " + log.substr(0, std::min<size_t>(size - 1, 600)));
  }
  check(nvrtcGetCUBINSize(program, &size));
  std::string cubin(size, '\0');
  check(nvrtcGetCUBIN(program, cubin.data()));
  return cubin;
}

}  // namespace

std::string compile_cubin(const std::string& phases, int architecture) {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const std::string source = std::string(cuda_prelude()) + phases;
  const std::string key =
      "nvrtc " + std::to_string(major) + '.' + std::to_string(minor) + ' ' + target + '\n' + source;
  return KernelCache::for_user().get(key, [&] { return compile(source, target); });
}

}  // namespace bayesgpu::compiler
