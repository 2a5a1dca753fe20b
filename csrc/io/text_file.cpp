#include "csrc/io/text_file.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "csrc/io/limits.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 16;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

iconv_t open_decoder(const std::string& encoding) {
  iconv_t decoder = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(decoder) == -1) {
    fail("the `encoding` ", in_quotes(encoding), " is unknown. `iconv --list` prints the names.");
  }
  return decoder;
}

void check_size(size_t bytes) {
  if (bytes > kMaxFileBytes) fail("it is over the limit of ", kMaxFileBytes >> 30, " GiB.");
}

}  // namespace

TextFile::TextFile(const std::filesystem::path& path, std::string encoding)
    : encoding_(std::move(encoding)), decoder_(open_decoder(encoding_), iconv_close) {
  stream_ = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (stream_->fail()) fail(std::generic_category().message(errno), ". Check the path.");
  std::error_code has_no_size;
  const auto size = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size) check_size(size);
}

TextFile::TextFile(std::string_view text)
    : stream_(std::make_unique<std::istringstream>(std::string(text))),
      encoding_("UTF-8"),
      decoder_(open_decoder(encoding_), iconv_close) {}

std::string_view TextFile::next() {
  if (!keep_blocks_ && position_ > 0) {
    blocks_.pop_front();
    --position_;
  }
  if (position_ == blocks_.size()) blocks_.push_back(decode_block());
  return blocks_[position_++];
}

void TextFile::rewind_for_good() {
  rewind();
  keep_blocks_ = false;
}

std::string TextFile::decode_block() {
  const bool first = bytes_read_ == 0;
  const size_t carried = undecoded_.size();
  undecoded_.resize(carried + kBlockBytes);
  stream_->read(&undecoded_[carried], kBlockBytes);
  if (stream_->bad()) fail(std::generic_category().message(errno), ". Give a CSV or JSON file.");
  undecoded_.resize(carried + stream_->gcount());
  check_size(bytes_read_ += stream_->gcount());

  std::string block(4 * undecoded_.size(), '\0');
  char* in = undecoded_.data();
  char* out = block.data();
  size_t in_left = undecoded_.size();
  size_t out_left = block.size();
  iconv(decoder_.get(), &in, &in_left, &out, &out_left);
  // A block may end within a character, but a file may not.
  const bool invalid = in_left > 0 && (errno != EINVAL || stream_->eof());
  undecoded_.erase(0, undecoded_.size() - in_left);
  block.resize(block.size() - out_left);

  const size_t text_end = std::min(block.find('\0'), block.size());
  lines_decoded_ += std::count(block.data(), block.data() + text_end, '\n');
  if (invalid || text_end < block.size()) {
    fail("line ", lines_decoded_ + 1, " is not ", encoding_,
         " text. Save the file as UTF-8 CSV or ",
         R"(JSON, or set `encoding`, for example to "windows-1252" or "UTF-16".)");
  }
  if (first && block.starts_with(kByteOrderMark)) block.erase(0, kByteOrderMark.size());
  return block;
}

}  // namespace bayesgpu::io
