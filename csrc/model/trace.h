#pragma once
#include <bayesgpu/model.h>
#include <c10/util/FunctionRef.h>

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

/// A ModelScope moves to the device only what it needs there.
Data on_host(Data data);

/// One run at a trial point. Sets `branches` if the model has branched on a parameter.
using Attempt = c10::function_ref<void(TrialPoints&, int trial, bool& branches)>;

/// Makes attempts, each on a blank `result`, until the model accepts a point. Throws
/// std::invalid_argument for a mistake in the model or data.
void at_trial_points(Model model, const Data& data, Trace& result, Attempt attempt);

/// Runs the model and makes every check that has to read a tensor, so that later runs need none.
/// Throws std::invalid_argument for a mistake in the model or data.
Trace trace(Model model, const Data& data);

}  // namespace bayesgpu
