#pragma once
#include <bayesgpu/model.h>

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "csrc/model/site.h"

namespace bayesgpu {

/// A model, its data, and what one watched run of it showed.
struct Trace {
  Model model;
  Data data;
  std::vector<Site> sites;
  std::vector<std::string> notices;
  int64_t dim = 0;
  int64_t value_count = 0;
  bool writes_in_place = false;
  /// A bound on the tensor entries that a run of one chain holds, its log densities aside.
  int64_t working_entries = 0;
  /// Names a NaN of the data that the model combines with a parameter, perhaps on purpose.
  std::optional<std::string> missing_predictor;
};

/// Seeded positions at which to try a model: in (-2, 2) at first, and then ever closer to 0.
class TrialPoints {
 public:
  static constexpr int kCount = 40;

  /// More coordinates of the point with the given number.
  at::Tensor draw(int trial, at::IntArrayRef shape);

 private:
  std::mt19937_64 generator_;
};

/// Runs the model and makes every check that has to read a tensor, so that later runs need none.
/// Throws std::invalid_argument for a mistake in the model or data.
Trace trace(Model model, const Data& data);

}  // namespace bayesgpu
