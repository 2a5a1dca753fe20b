#include "csrc/compiler/toolchain/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

namespace bayesgpu::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "kernel-";

std::string digest(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

// An entry is the whole key, so that a collision of names is only a miss, then a checksum line,
// then the payload.
std::string make_entry(const std::string& key, const std::string& payload) {
  return key + '\n' + digest(payload) + '\n' + payload;
}

std::optional<std::string> payload_of(const std::string& entry, const std::string& key) {
  const size_t checksum_end = entry.find('\n', key.size() + 1);
  if (checksum_end == std::string::npos) return std::nullopt;
  std::string payload = entry.substr(checksum_end + 1);
  if (entry != make_entry(key, payload)) return std::nullopt;
  return payload;
}

fs::path absolute_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

}  // namespace

std::string read_bytes(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

KernelCache::KernelCache(fs::path folder, uintmax_t max_bytes)
    : folder_(std::move(folder)), max_bytes_(max_bytes) {}

KernelCache KernelCache::for_user() {
  if (const fs::path root = absolute_from_environment("XDG_CACHE_HOME"); !root.empty()) {
    return KernelCache(root / "bayesgpu");
  }
  const fs::path home = absolute_from_environment("HOME");
  return KernelCache(home.empty() ? home : home / ".cache" / "bayesgpu");
}

std::string KernelCache::get(const std::string& key,
                             const std::function<std::string()>& build) const {
  if (!prepare_folder()) return build();
  const fs::path path = folder_ / (std::string(kPrefix) + digest(key));
  if (auto payload = payload_of(read_bytes(path), key)) {
    std::error_code ignored;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return std::move(*payload);
  }
  std::string payload = build();
  publish(path, make_entry(key, payload));
  evict();
  return payload;
}

// Entries are code that we run, so nobody else may be able to put one there.
bool KernelCache::prepare_folder() const {
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void KernelCache::publish(const fs::path& path, const std::string& entry) const {
  std::string draft = (folder_ / kPrefix).string() + "draft-XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const bool written = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !written || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

void KernelCache::evict() const {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    if (!file->path().filename().string().starts_with(kPrefix)) continue;
    const uintmax_t size = file->file_size(error);
    if (!error) entries.emplace_back(file->last_write_time(error), size, file->path());
  }
  std::ranges::sort(entries, std::greater<>());
  uintmax_t kept = 0;
  for (const auto& [used, size, path] : entries) {
    kept += size;
    if (kept > max_bytes_) fs::remove(path, error);
  }
}

}  // namespace bayesgpu::compiler
