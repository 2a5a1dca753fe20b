#pragma once
#include <iconv.h>

#include <deque>
#include <filesystem>
#include <istream>
#include <memory>
#include <string>
#include <string_view>

namespace bayesgpu::io {

/// A file or pipe as blocks of UTF-8, without a byte-order mark.
///
/// Blocks are kept, so that a reader can look ahead and start again, until `rewind_for_good`.
class TextFile {
 public:
  TextFile(const std::filesystem::path& path, std::string encoding);
  /// UTF-8 text that is in memory.
  explicit TextFile(std::string_view text);

  /// The next block, valid until the next call. Empty at the end.
  std::string_view next();
  void rewind() { position_ = 0; }
  void rewind_for_good();

 private:
  std::string decode_block();

  std::unique_ptr<std::istream> stream_;
  std::string encoding_;
  std::unique_ptr<void, int (*)(iconv_t)> decoder_;
  std::string undecoded_;
  size_t bytes_read_ = 0;
  size_t lines_decoded_ = 0;
  std::deque<std::string> blocks_;
  size_t position_ = 0;
  bool keep_blocks_ = true;
};

}  // namespace bayesgpu::io
