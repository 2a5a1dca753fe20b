#include "csrc/support/temporary_folder.h"

#include <bayesgpu/system.h>

#include <cerrno>
#include <cstdlib>
#include <set>
#include <system_error>

namespace bayesgpu {
namespace {

namespace fs = std::filesystem;

std::mutex folders_mutex;
std::set<fs::path> folders;

}  // namespace

TemporaryFolder::TemporaryFolder(const fs::path& parent, const std::string& prefix) {
  const auto held = hold_all();
  std::string name = parent / (prefix + "XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = name;
  folders.insert(path_);
}

TemporaryFolder::~TemporaryFolder() {
  const auto held = hold_all();
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  folders.erase(path_);
}

std::unique_lock<std::mutex> TemporaryFolder::hold_all() { return std::unique_lock(folders_mutex); }

void discard_unfinished_files() {
  folders_mutex.lock();
  for (const fs::path& folder : folders) {
    // Under another name, a thread that is still writing cannot add to it.
    const fs::path doomed = folder.string() + "-discarded";
    std::error_code error;
    fs::rename(folder, doomed, error);
    fs::remove_all(error ? folder : doomed, error);
  }
}

}  // namespace bayesgpu
