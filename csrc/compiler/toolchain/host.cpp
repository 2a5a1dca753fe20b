#include "csrc/compiler/toolchain/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "csrc/compiler/codegen/preludes.h"
#include "csrc/compiler/error.h"
#include "csrc/compiler/toolchain/cache.h"
#include "csrc/support/temporary_folder.h"

namespace bayesgpu::compiler {
namespace {

namespace fs = std::filesystem;

CompileError system_failure(const std::string& what, int code = errno) {
  return CompileError(what + ": " + std::generic_category().message(code));
}

fs::path find_program(const std::string& name) {
  const auto runnable = [](const fs::path& path) {
    return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path);
  };
  if (name.find('/') != std::string::npos) return runnable(name) ? name : "";
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && runnable(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return {};
}

fs::path find_compiler() {
  if (const char* chosen = std::getenv("BAYESGPU_CXX"); chosen != nullptr && *chosen != '\0') {
    if (fs::path path = find_program(chosen); !path.empty()) return path;
    throw CompileError(std::string("the C++ compiler in BAYESGPU_CXX was not found: ") + chosen);
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (fs::path path = find_program(name); !path.empty()) return path;
  }
  throw CompileError("no C++ compiler was found; install g++ or name one in BAYESGPU_CXX");
}

// Changes with the compiler's version, without the cost of running it.
std::string compiler_identity() {
  const fs::path path = fs::canonical(find_compiler());
  return path.string() + ' ' + std::to_string(fs::file_size(path)) + ' ' +
         std::to_string(fs::last_write_time(path).time_since_epoch().count());
}

std::vector<std::string> kernel_flags() {
  std::vector<std::string> flags = {"-std=c++17",
                                    "-O2",
                                    "-fPIC",
                                    "-shared",
                                    "-nostdlib",
                                    "-w",
                                    "-fno-exceptions",
                                    "-fno-trapping-math",
                                    "-fno-math-errno",
                                    "-pipe",
                                    "-ffp-contract=fast"};
#ifdef __x86_64__
  // Named features, not -march=native: the flags are part of the key of a cache that different
  // machines may share.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    flags.insert(flags.end(), {"-mavx2", "-mfma"});
  }
  if (__builtin_cpu_supports("avx512dq")) {
    flags.insert(flags.end(), {"-mavx512f", "-mavx512dq", "-mprefer-vector-width=512"});
  }
  // libmvec has had all that we call since glibc 2.35.
  static void* const libmvec = dlopen("libmvec.so.1", RTLD_LAZY);
  if (libmvec != nullptr && dlsym(libmvec, "_ZGVbN2v_expm1") != nullptr) {
    flags.insert(flags.end(), {"-DBG_HAS_LIBMVEC", "-l:libmvec.so.1"});
  }
#endif
  flags.insert(flags.end(), {"-lm", "-lc"});
  return flags;
}

// No shell is involved. Returns whether the program succeeded, as far as can be told.
bool run_program(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw system_failure("cannot run " + words[0], error);

  // A host program that ignores SIGCHLD leaves us no status; the output file then decides.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

std::string run_host_compiler(const std::string& source,
                              const std::vector<std::string>& flags) try {
  const TemporaryFolder folder(fs::temp_directory_path(), "bayesgpu-");
  std::vector<std::string> command = {find_compiler(), folder / "kernel.cpp", "-o", folder / "out"};
  command.insert(command.end(), flags.begin(), flags.end());
  if (!(std::ofstream(folder / "kernel.cpp") << source << std::flush)) {
    throw system_failure("cannot write " + folder / "kernel.cpp");
  }
  const bool succeeded = run_program(command, folder / "log");
  std::string output = read_bytes(folder / "out");
  if (!succeeded || output.empty()) {
    throw CompileError(command[0] + " failed: " + read_bytes(folder / "log").substr(0, 600));
  }
  return output;
} catch (const std::system_error& error) {
  throw system_failure("there is no temporary folder to compile in", error.code().value());
}

std::string host_compiler() { return find_compiler(); }

HostKernel::HostKernel(const std::string& phases) {
  const std::string source = std::string(cpu_prelude()) + phases;
  const std::vector<std::string> flags = kernel_flags();
  std::string key = compiler_identity();
  for (const std::string& flag : flags) key += ' ' + flag;
  const std::string image = KernelCache::for_user().get(
      key + '\n' + source, [&] { return run_host_compiler(source, flags); });

  // Loading from memory runs exactly the bytes that were checked, also where /tmp is noexec. The
  // file stays open because the loader knows a library by its path.
  file_ = memfd_create("bayesgpu-kernel", MFD_CLOEXEC);
  if (file_ < 0 || write(file_, image.data(), image.size()) != std::ssize(image)) {
    const int code = errno;
    unload();
    throw system_failure("cannot load the kernel", code);
  }
  library_ = dlopen(("/proc/self/fd/" + std::to_string(file_)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ != nullptr) {
    entry_ = reinterpret_cast<decltype(entry_)>(dlsym(library_, "bayesgpu_step"));
  }
  if (entry_ == nullptr) {
    const std::string reason = dlerror();
    unload();
    throw CompileError("cannot load the kernel: " + reason);
  }
}

HostKernel::~HostKernel() { unload(); }

void HostKernel::unload() {
  if (library_ != nullptr) dlclose(library_);
  if (file_ >= 0) close(file_);
}

}  // namespace bayesgpu::compiler
