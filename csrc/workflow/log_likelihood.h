#pragma once
#include <bayesgpu/criteria.h>

#include "csrc/fit/draw_group.h"

namespace bayesgpu::workflow {

/// The pointwise log-likelihood of the one site that a criterion is about: stored, if the fit has
/// it, and otherwise computed when it is read.
DrawGroup site_likelihood(const Fit& fit, const LikelihoodOptions& options, const char* caller);

}  // namespace bayesgpu::workflow
