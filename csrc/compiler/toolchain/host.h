#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "kernels/generated/frame.h"

namespace bayesgpu::compiler {

/// Emitted phases, compiled for this CPU or taken from the cache, and loaded into the process.
class HostKernel {
 public:
  /// Uses $BAYESGPU_CXX, or else the first of c++, g++ and clang++ on the PATH. Throws CompileError
  /// if there is none or it fails.
  explicit HostKernel(const std::string& phases);
  ~HostKernel();
  HostKernel(const HostKernel&) = delete;
  HostKernel& operator=(const HostKernel&) = delete;

  /// Runs some of a step's tasks on one tile.
  void run(const generated::Frame& tile, const generated::Step& step, int first_task,
           int end_task) const {
    entry_(tile, step, first_task, end_task);
  }

 private:
  void unload();

  int file_ = -1;
  void* library_ = nullptr;
  void (*entry_)(const generated::Frame&, const generated::Step&, int, int) = nullptr;
};

/// The path of the compiler that HostKernel uses. Throws CompileError if there is none.
std::string host_compiler();

/// Compiles `source` with the host's compiler and returns the bytes of its output.
std::string run_host_compiler(const std::string& source, const std::vector<std::string>& flags);

}  // namespace bayesgpu::compiler
