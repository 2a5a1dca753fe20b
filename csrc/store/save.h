#pragma once
#include <bayesgpu/fit.h>
#include <bayesgpu/options.h>

namespace bayesgpu::store {

/// Throws std::invalid_argument if a fit of this many bytes could not be saved to `options.output`.
/// Does nothing without an output.
void check_output(const Options& options, double bytes = 0);

/// Saves the fit if its options ask for that. Any failure is a SaveError.
void save_to_output(const Fit& fit);

}  // namespace bayesgpu::store
