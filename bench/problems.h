#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/model.h>

#include <string>

#include "bench/arguments.h"

namespace bench {

struct Problem {
  /// What the peers call the model. Problems that differ only in their data share it.
  std::string model_name;
  bayesgpu::Model model;
  bayesgpu::Data data;
  /// The observed column, whose length peers need as N. Empty if the data have their sizes.
  std::string outcome;
};

/// A built-in problem, or a model of bench/models with the data in `folder/NAME/data.json`.
/// Throws std::invalid_argument, listing the names, for an unknown one.
Problem make_problem(const std::string& name, const Arguments& arguments);

}  // namespace bench
