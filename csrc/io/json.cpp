#include <algorithm>
#include <array>
#include <istream>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <streambuf>
#include <utility>

#include "csrc/io/limits.h"
#include "csrc/io/readers.h"
#include "csrc/io/text.h"

namespace bayesgpu::io {
namespace {

using Json = nlohmann::json;

/// The file's text with quotes around the bare NaN and Infinity that Python writes, and that JSON
/// parsers refuse.
class QuotingBuffer : public std::streambuf {
 public:
  explicit QuotingBuffer(TextFile& file) : file_(file) {}

 protected:
  int_type underflow() override {
    text_.clear();
    for (bool more = true; more && text_.empty();) {
      const std::string_view block = file_.next();
      for (const char c : block) take(c);
      more = !block.empty();
      if (!more) end_word();
    }
    setg(text_.data(), text_.data(), text_.data() + text_.size());
    return text_.empty() ? traits_type::eof() : traits_type::to_int_type(text_[0]);
  }

 private:
  void take(char c) {
    if (++token_bytes_ > kMaxCellBytes) {
      fail("it has a value over the limit of ", kMaxCellBytes, " bytes.");
    }
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c > ' ' && std::string_view(",:[]{}\"").find(c) == std::string_view::npos) {
      word_ += c;
      return;
    } else {
      end_word();
      in_string_ = c == '"';
    }
    text_ += c;
  }

  void end_word() {
    constexpr auto kNonFinite = std::to_array<std::string_view>(
        {"NaN", "Inf", "+Inf", "-Inf", "Infinity", "+Infinity", "-Infinity"});
    const bool quote = std::ranges::find(kNonFinite, word_) != kNonFinite.end();
    text_ += quote ? '"' + word_ + '"' : word_;
    word_.clear();
    token_bytes_ = 0;
  }

  TextFile& file_;
  std::string text_;
  std::string word_;
  size_t token_bytes_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// Builds columns from the parser's events, with no tree of the whole file.
class Reader : public nlohmann::json_sax<Json> {
 public:
  explicit Reader(const ReadOptions& options) : state_{options} {}

  std::vector<Column> columns() && { return std::move(columns_); }

  bool null() override { return number(std::numeric_limits<double>::quiet_NaN()); }
  bool boolean(bool value) override { return number(value ? 1 : 0); }
  bool number_integer(int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string&) override { return number(value); }
  bool binary(Json::binary_t&) override { return false; }

  bool string(std::string& text) override {
    column().add_text(text);
    return end_scalar();
  }

  bool start_object(size_t) override {
    if (column_) {
      fail(place(), " is an object. Give each variable its own top-level name, with a number or a ",
           "rectangular array.");
    }
    return true;
  }

  bool key(std::string& name) override {
    if (!names_.insert(name).second) fail("it has ", in_quotes(name), " twice. Remove one.");
    if (names_.size() > kMaxColumns) fail("it is over the limit of ", kMaxColumns, " variables.");
    name_ = name;
    column_.emplace(name, state_);
    shape_.clear();
    rank_.reset();
    return true;
  }

  bool end_object() override { return true; }

  bool start_array(size_t) override {
    column();
    if (index_.size() == kMaxNesting) {
      fail(in_quotes(name_), " is nested deeper than the limit of ", kMaxNesting, " arrays.");
    }
    if (rank_ == index_.size()) reject_ragged("is an array, but its neighbours are not");
    index_.push_back(0);
    if (shape_.size() < index_.size()) shape_.push_back(kUnknown);
    return true;
  }

  bool end_array() override {
    const int64_t length = index_.back();
    index_.pop_back();
    int64_t& expected = shape_[index_.size()];
    if (expected != kUnknown && expected != length) {
      reject_ragged("has length " + std::to_string(length) + ", but its neighbours have " +
                    std::to_string(expected));
    }
    expected = length;
    return end_value();
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    // The library's message starts with its own error code and can end with a whole token.
    const std::string_view message = error.what();
    const std::string_view reason = message.substr(message.find(']') + 2, 200);
    fail("it is not valid JSON: ", reason.substr(0, reason.find("; last read")),
         ". Correct it there, and check that it was saved whole.");
  }

 private:
  static constexpr int64_t kUnknown = -1;

  ColumnBuilder& column() {
    if (!column_) fail(R"(it is not one JSON object. Write it as {"N": 2, "y": [0.5, 1.5]}.)");
    return *column_;
  }

  std::string place() const {
    std::string place = in_quotes(name_);
    for (const int64_t i : index_) place.append("[").append(std::to_string(i)).append("]");
    return place;
  }

  [[noreturn]] void reject_ragged(const std::string& problem) const {
    fail(place(), " ", problem, ". Arrays must be rectangular: pad them with null.");
  }

  bool number(double value) {
    column().add_number(value);
    return end_scalar();
  }

  bool end_scalar() {
    if (index_.size() != shape_.size()) reject_ragged("is a single value among arrays");
    rank_ = index_.size();
    return end_value();
  }

  bool end_value() {
    if (index_.empty()) {
      columns_.push_back(std::move(column()).finish(shape_));
    } else {
      ++index_.back();
    }
    return true;
  }

  FileState state_;
  std::vector<Column> columns_;
  std::set<std::string> names_;

  std::string name_;
  std::optional<ColumnBuilder> column_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> index_;  ///< Of the next value, in each open array.
  std::optional<size_t> rank_;  ///< Known from the first single value.
};

}  // namespace

std::vector<Column> read_json(TextFile& file, const ReadOptions& options) {
  file.rewind_for_good();
  QuotingBuffer buffer(file);
  std::istream stream(&buffer);
  ReadOptions with_points = options;
  with_points.decimal = '.';
  Reader reader(with_points);
  Json::sax_parse(stream, &reader);
  return std::move(reader).columns();
}

}  // namespace bayesgpu::io
