#pragma once
#include <bayesgpu/read_options.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "csrc/io/numbers.h"

namespace bayesgpu::io {

/// A variable as a file gave it. With `labels`, the values are their codes.
struct Column {
  std::string name;
  std::vector<double> values;
  std::vector<int64_t> shape;
  std::vector<std::string> labels;
};

/// What the columns of one file share.
struct FileState {
  const ReadOptions& options;
  DecimalEvidence decimals;
  size_t values = 0;
};

/// Gathers cells, and decides whether they are numbers or categories.
class ColumnBuilder {
 public:
  ColumnBuilder(std::string name, FileState& file);

  void add_text(std::string_view cell, int64_t line = 0);
  void add_number(double value);
  /// Throws if the cells mix numbers with words, or if the levels look like a mistake.
  Column finish(std::vector<int64_t> shape) &&;

 private:
  struct Kind {
    Sighting first;
    size_t count = 0;
  };

  /// Where a level first appeared.
  struct Arrival {
    int64_t line;
    size_t index;
  };

  Sighting sighting(std::string_view cell, int64_t line) const;
  void push(double value);
  void add_word(std::string_view cell, int64_t line);
  void check_is_text() const;
  Sighting arrival(size_t code) const;
  void check_spellings() const;
  void check_accents() const;
  void check_totals() const;
  void sort_levels();

  Column column_;
  FileState* file_;
  bool declared_ = false;
  bool levels_given_ = false;
  std::unordered_map<std::string, size_t> codes_;
  std::vector<Arrival> arrivals_;
  Kind numbers_;
  Kind words_;
};

}  // namespace bayesgpu::io
