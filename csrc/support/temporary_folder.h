#pragma once
#include <filesystem>
#include <mutex>
#include <string>

namespace bayesgpu {

/// A private folder that goes, with all that is in it, when this is destroyed or when the program
/// calls `discard_unfinished_files`.
class TemporaryFolder {
 public:
  /// Throws std::system_error if it cannot be made.
  TemporaryFolder(const std::filesystem::path& parent, const std::string& prefix);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const char* name) const { return path_ / name; }

  /// Makes `discard_unfinished_files` wait for as long as the result lives.
  static std::unique_lock<std::mutex> hold_all();

 private:
  std::filesystem::path path_;
};

}  // namespace bayesgpu
