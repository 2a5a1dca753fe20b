#pragma once
#include <bayesgpu/model.h>

#include <optional>
#include <string>
#include <vector>

#include "csrc/fit/draw_group.h"
#include "csrc/model/trace.h"
#include "csrc/workflow/lineage.h"

// What a simulation must know of a model comes from watched runs of one draw. Whether something
// matters to a site is settled by experiment: change it, run again, and compare.

namespace bayesgpu::workflow {

/// What follows the fitted entries of a parameter whose one vector or matrix has grown by a row.
enum class Padding { kZero, kMean };

/// How to run a model once.
struct Experiment {
  Model model;
  Data data;
  /// Parameters take the first of these draws as far as it fits them, and trial values otherwise.
  DrawGroup fitted;
  /// If set, what the `constant` sites return.
  std::optional<Data> constants;
  /// Columns of `data` that only stand in for an outcome which was not given.
  Names stand_ins;
  /// If set, rows without an outcome are to be simulated, so their predictors may not be missing.
  bool needs_every_row = false;
  Statistics imposed;
  /// Unless set, such a parameter takes trial values throughout.
  std::optional<Padding> padding;
};

/// What one site was given.
struct Sighting {
  /// The arguments that its draws depend on, or its value if it has no distribution.
  Tensors inputs;
  /// The columns that those come from.
  Names reads;
  /// The columns that an observed value comes from, and those that only censor it.
  Names outcome;
  Names censoring;
  std::string family;
  bool can_draw = false;
};

struct Survey {
  /// An observed site's `variable` describes its draws.
  Trace trace;
  /// One for each site.
  std::vector<Sighting> sightings;
  Statistics statistics;
  std::map<std::string, Loop> loops;

  /// The columns that are observed or that censor.
  Names outcomes() const;
};

/// Throws std::invalid_argument for a mistake in the model or data.
Survey survey(const Experiment& experiment);

/// The part of `grown` that has the shape of `original`. Undefined if it is shorter on some axis.
at::Tensor leading_part(at::Tensor grown, const at::Tensor& original);

/// Empty where `survey` would throw that.
std::optional<Survey> try_survey(const Experiment& experiment);

/// The sites of `base` whose inputs or shapes are different in an `altered` run. All of them, if
/// that fails.
std::vector<const Site*> sites_changed(const Survey& base, const Experiment& altered);

/// A site's distribution in a form that can be drawn from, if it is flat on a bounded support.
Distribution as_proper(const Site& site, const Distribution& distribution);

}  // namespace bayesgpu::workflow
