#pragma once
#include <bayesgpu/criteria.h>

#include "csrc/cli/command.h"
#include "csrc/cli/json.h"

// What `waic`, `loo` and `compare` share.

namespace bayesgpu::cli {

/// --site, --device and --threads.
const LikelihoodOptions& add_likelihood(Flags& flags);

/// The totals and warnings.
json::Members members_of(const Criterion& criterion);

/// Declares `waic` or `loo`.
Action declare_criterion(Flags& flags, Criterion (*assess)(const Fit&, const LikelihoodOptions&));

}  // namespace bayesgpu::cli
