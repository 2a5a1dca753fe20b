#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/model.h>

#include <string>

namespace bench {

struct Problem {
  /// What the peers call the model. Problems that differ only in their data share it.
  std::string model_name;
  bayesgpu::Model model;
  bayesgpu::Data data;
  /// The observed column, whose length peers need as N.
  std::string outcome;
};

/// Throws std::invalid_argument, listing the names, for an unknown one.
Problem make_problem(const std::string& name);

}  // namespace bench
