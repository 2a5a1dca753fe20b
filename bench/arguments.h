#pragma once
#include <bayesgpu/options.h>

#include <optional>
#include <string>
#include <vector>

namespace bench {

struct Arguments {
  std::string command;
  std::vector<std::string> names;
  bayesgpu::Options options;
  std::string folder;
  int64_t seeds = 3;
  int64_t entries = 100;
  std::string output;
  std::string method;
  std::optional<int64_t> rows;
  std::optional<int64_t> columns;
  /// For each timing of `gradient` and `product`; for `fit`, after which no further seed starts.
  std::optional<double> seconds;
  bool from_source = false;
  bool empty_cache = false;
  bool variables = false;
};

/// Throws std::invalid_argument, with the usage, for a mistake.
Arguments parse_arguments(int count, char** words);

}  // namespace bench
