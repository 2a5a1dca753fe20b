#pragma once
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace bayesgpu::compiler {

/// Compiled kernels on disk, shared by the user's processes. It never fails: damage is a miss, and
/// a folder that is unwritable or not private is left alone.
class KernelCache {
 public:
  /// The least recently used entries go when the folder holds more than `max_bytes`.
  explicit KernelCache(std::filesystem::path folder, uintmax_t max_bytes = uintmax_t{256} << 20);

  /// In $XDG_CACHE_HOME/bayesgpu, or else ~/.cache/bayesgpu.
  static KernelCache for_user();

  /// The bytes stored under `key`, which must hold all that `build` depends on, or else `build()`.
  std::string get(const std::string& key, const std::function<std::string()>& build) const;

  /// Empty if nothing can be kept there.
  std::filesystem::path usable_folder() const { return prepare_folder() ? folder_ : ""; }

 private:
  bool prepare_folder() const;
  void publish(const std::filesystem::path& path, const std::string& entry) const;
  void evict() const;

  std::filesystem::path folder_;
  uintmax_t max_bytes_;
};

/// A file's bytes; empty if it cannot be read.
std::string read_bytes(const std::filesystem::path& path);

}  // namespace bayesgpu::compiler
