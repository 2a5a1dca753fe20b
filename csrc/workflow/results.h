#pragma once
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>

#include <string>
#include <vector>

#include "csrc/fit/fit_state.h"
#include "csrc/model/trace.h"

// What all results that are computed from a fit have in common.

namespace bayesgpu::workflow {

/// Whatever comes of a fit that has not converged carries this warning. Empty for one that has.
std::vector<std::string> inherited_warnings(const Fit& fit);

/// The state of a result with the fit's origin, and as yet no draws and no output path.
FitState state_after(const Fit& fit);

/// The draws of the traced model's parameters. Throws std::invalid_argument if the posterior is of
/// another model.
DrawGroup parameters_in(const DrawGroup& posterior, const Trace& trace);

}  // namespace bayesgpu::workflow
