#pragma once
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "csrc/support/temporary_folder.h"

// Output that appears whole or not at all.

namespace bayesgpu::store {

struct OutputKind {
  /// Such as "a fit".
  const char* noun;
  bool is_folder;
  /// Whether what is at the path is earlier output of this kind, and nothing besides.
  bool (*is_at)(const std::filesystem::path&);
};

/// A file or folder that is built in a hidden place beside its destination.
class Draft {
 public:
  /// Throws std::invalid_argument if the destination is taken, or cannot be written.
  Draft(const std::filesystem::path& destination, const OutputKind& kind, bool force);

  /// Throws std::invalid_argument if the disk has less room.
  void require_room(double bytes) const;

  /// Calls `write` with the path to fill, waits until all of it is on the disk, and only then moves
  /// it to the destination. A std::system_error becomes a std::runtime_error for the user.
  void publish(const std::function<void(const std::filesystem::path&)>& write);

 private:
  /// Whether there is something to replace. Throws if there is something that must stay.
  bool must_replace() const;
  void move_into_place(const std::filesystem::path& built) const;
  [[noreturn]] void refuse(const std::string& problem) const;

  std::string given_;
  std::filesystem::path destination_;
  OutputKind kind_;
  bool force_;
  std::unique_ptr<TemporaryFolder> folder_;
};

/// A new file. Every member throws std::system_error.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  /// Must be called, since a network file system may report a failure only here.
  void close();

 private:
  int descriptor_;
};

/// For an `OutputKind::is_at`.
bool starts_with(const std::filesystem::path& file, std::string_view bytes);

void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace bayesgpu::store
