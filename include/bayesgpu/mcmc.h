#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <bayesgpu/options.h>

namespace bayesgpu {

/// Draws from the model's posterior with the No-U-Turn sampler, on many chains at once.
///
/// A run that does not converge still returns; its summary says so, and what to try.
/// Throws std::invalid_argument for a mistake in the model, data or options, and
/// std::runtime_error if the machine cannot do what they ask. If the fit cannot be saved to
/// `options.output` after all, that error is a SaveError, which holds the fit.
Fit mcmc(const Model& model, const Data& data, const Options& options = {});

Fit mcmc(const Density& density, const Options& options = {});

}  // namespace bayesgpu
