#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace bayesgpu {

/// Of this library, such as "0.1.0".
std::string version();

/// What the library finds on this machine.
struct SystemInfo {
  std::string libtorch_version;
  int threads = 0;
  /// The C++ compiler of the CPU's kernels. If it is empty, `why_no_compiler` is not.
  std::string compiler;
  std::string why_no_compiler;
  /// Where compiled kernels are kept. Empty if they cannot be.
  std::filesystem::path cache;
  /// The CUDA version of this build. Empty in one without CUDA.
  std::string cuda_version;
  /// Describes "cuda:0", "cuda:1" and so on. If there are none, `why_no_gpu` says why.
  std::vector<std::string> gpus;
  std::string why_no_gpu;
};

SystemInfo system_info();

/// For a program that is about to call `_exit`, as on an interrupt: removes the files that are half
/// written, and blocks for good any thread that goes on to write or publish one. Call it from a
/// thread, not from a signal handler.
void discard_unfinished_files();

}  // namespace bayesgpu
