#pragma once
#include <bayesgpu/options.h>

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
  bool whole_fit = true;
  bool variables = false;
};

/// Throws std::invalid_argument, with the usage, for a mistake.
Arguments parse_arguments(int count, char** words);

}  // namespace bench
