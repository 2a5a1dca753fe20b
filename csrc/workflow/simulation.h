#pragma once
#include <bayesgpu/fit.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "csrc/fit/fit_state.h"
#include "csrc/workflow/chunks.h"
#include "csrc/workflow/survey.h"

namespace bayesgpu::workflow {

/// Runs of a model in which each parameter takes fitted values, random ones, or some of each.
struct Simulation {
  Trace trace;
  /// Gives the chains and draws too. A parameter that is in it and is also `drawn` has grown, and
  /// keeps the fitted values in its first entries along each axis.
  DrawGroup fitted;
  /// Parameters and observed sites.
  Names drawn;
  /// The group of each site whose draws are wanted.
  std::map<std::string, std::string> outputs;
  Placement placement;
  /// Whether the parameters are drawn jointly, rather than each given those before it.
  bool is_prior = false;
};

/// Throws std::invalid_argument for a site that is to be `drawn` but cannot be, and gives notices
/// about those whose draws could be misread.
std::vector<std::string> check_drawn(const Survey& survey, const Names& drawn);

/// Of the sites that an experiment changed, the first whose draws would change. Null if none.
const Site* first_drawn(const std::vector<const Site*>& changed, const Names& drawn);

/// Adds the simulation's outputs to `state`, in the order of `groups`. Takes the seed and the
/// output path from the options of its origin.
Fit simulate(Simulation simulation, const std::vector<std::string>& groups, FitState state);

}  // namespace bayesgpu::workflow
