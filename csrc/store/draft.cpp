#include "csrc/store/draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "csrc/fit/wording.h"
#include "csrc/io/text.h"

namespace bayesgpu::store {
namespace {

namespace fs = std::filesystem;

template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

void flush(const fs::path& path) {
  const int descriptor = checked(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  // Some file systems have nothing to flush for a folder.
  if (error != 0 && error != EINVAL) throw std::system_error(error, std::generic_category());
}

void flush_all(const fs::path& path) {
  if (fs::is_directory(path)) {
    for (const auto& entry : fs::recursive_directory_iterator(path)) flush(entry.path());
  }
  flush(path);
}

/// False where the file system lacks the flag, as NFS and Lustre do.
bool rename_with(unsigned flag, const fs::path& from, const fs::path& to) {
  const int result = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flag);
  if (result < 0 && (errno == EINVAL || errno == ENOSYS)) return false;
  return checked(result) == 0;
}

/// Neither a mount point nor the working folder can be swapped for another.
bool is_movable(const fs::path& folder) {
  struct stat inner{};
  struct stat outer{};
  checked(stat(folder.c_str(), &inner));
  checked(stat(folder.parent_path().c_str(), &outer));
  return inner.st_dev == outer.st_dev && !fs::equivalent(folder, ".");
}

}  // namespace

Draft::Draft(const fs::path& destination, const OutputKind& kind, bool force)
    : given_('"' + destination.string() + '"'), kind_(kind), force_(force) {
  try {
    destination_ = fs::weakly_canonical(fs::absolute(destination));
    if (!destination_.has_filename()) destination_ = destination_.parent_path();
    must_replace();
    folder_ =
        std::make_unique<TemporaryFolder>(destination_.parent_path(), ".bayesgpu-unfinished-");
  } catch (const std::system_error& error) {
    refuse(error.code().message() + ". Give a path in a folder that exists and can be written.");
  }
}

void Draft::require_room(double bytes) const {
  std::error_code unknown;
  const fs::space_info space = fs::space(destination_.parent_path(), unknown);
  // A file system that does not know its size reports 0.
  if (unknown || space.capacity == 0 || static_cast<double>(space.available) >= bytes) return;
  const auto megabytes = [](double count) { return wording::fixed(count / 1e6, 1) + " MB"; };
  refuse("it needs at least " + megabytes(bytes) + ", but its disk has " +
         megabytes(static_cast<double>(space.available)) + " free. Make room or keep fewer draws.");
}

void Draft::publish(const std::function<void(const fs::path&)>& write) try {
  const fs::path built = *folder_ / "new";
  if (kind_.is_folder) fs::create_directory(built);
  write(built);
  flush_all(built);
  move_into_place(built);
  flush(destination_.parent_path());
} catch (const std::system_error& error) {
  throw std::runtime_error("Cannot write " + given_ + ": " + error.code().message() + ".");
}

bool Draft::must_replace() const {
  const fs::file_status status = fs::symlink_status(destination_);
  if (!fs::exists(status)) return false;
  const bool is_folder = fs::is_directory(status);
  if (is_folder && kind_.is_folder && !is_movable(destination_)) {
    refuse("it is the working folder or a mount point. Give a new path inside it.");
  }
  const bool is_alike = kind_.is_folder ? is_folder : fs::is_regular_file(status);
  const bool is_empty = is_alike && fs::is_empty(destination_);
  if (is_empty && is_folder) return false;
  if (!is_empty && !(is_alike && kind_.is_at(destination_))) {
    refuse(std::string("it exists, and is not just ") + kind_.noun +
           ", so `force` would not replace it either. Give another path.");
  }
  if (!force_) refuse("it exists. Give another path, or set `force` to replace it.");
  return true;
}

void Draft::move_into_place(const fs::path& built) const {
  const auto held = TemporaryFolder::hold_all();
  if (!must_replace()) {
    // A folder can only ever take the place of an empty one.
    if (kind_.is_folder || !rename_with(RENAME_NOREPLACE, built, destination_)) {
      fs::rename(built, destination_);
    }
  } else if (!kind_.is_folder) {
    fs::rename(built, destination_);
  } else if (!rename_with(RENAME_EXCHANGE, built, destination_)) {
    // Outside the temporary folder, so that the old output outlives any failure.
    const fs::path old = built.parent_path().string() + "-replaced";
    fs::rename(destination_, old);
    std::error_code error;
    fs::rename(built, destination_, error);
    fs::rename(old, error ? destination_ : built);
    if (error) throw std::system_error(error);
  }
}

void Draft::refuse(const std::string& problem) const {
  io::fail("Cannot write ", given_, ": ", problem);
}

OutputFile::OutputFile(const fs::path& path)
    : descriptor_(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0 || errno != EINTR) bytes.remove_prefix(checked(written));
  }
  // Only a hint: the disk starts now, while the next bytes are being made.
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void OutputFile::close() { checked(::close(std::exchange(descriptor_, -1))); }

bool starts_with(const fs::path& file, std::string_view bytes) {
  std::string start(bytes.size(), '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.close();
}

}  // namespace bayesgpu::store
