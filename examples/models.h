#pragma once
#include <bayesgpu/bayesgpu.h>

#include <string>
#include <vector>

namespace examples {

struct Example {
  std::string name;
  bayesgpu::Model model;
  bayesgpu::Data data;
};

/// "mtcars", "reedfrogs_pooled" and "reedfrogs_multilevel", with their data.
std::vector<Example> all();

}  // namespace examples
