#pragma once
#include <bayesgpu/criteria.h>
#include <bayesgpu/fit.h>

#include <string>
#include <vector>

// The report's plots, each as the text of an SVG file.
//
// `variables` holds names such as "beta", or entries such as "beta[0]"; if empty, all count. Where
// there are too many for a plot, it shows those with the worst diagnostics and the first few of
// each variable. These throw std::invalid_argument for an unknown name.

namespace bayesgpu {

/// Each chain's draws in order.
std::string plot_traces(const Fit& fit, const std::vector<std::string>& variables = {});

/// The density of each chain, and of all together.
std::string plot_densities(const Fit& fit, const std::vector<std::string>& variables = {});

/// How far each chain's ranks are from uniform, as a difference of distribution functions.
std::string plot_ranks(const Fit& fit, const std::vector<std::string>& variables = {});

/// Medians, with central 50% and 95% intervals.
std::string plot_intervals(const Fit& fit, const std::vector<std::string>& variables = {});

/// Scatter plots with the divergences marked, of the entries in which those cluster most. Needs two
/// entries that vary.
std::string plot_pairs(const Fit& fit, const std::vector<std::string>& variables = {});

/// The distributions of the energy and of its changes. Needs a fit from `mcmc`.
std::string plot_energy(const Fit& fit);

/// An observed site's values against their simulations, which `prior` or `predict` made.
std::string plot_predictive(const Fit& simulations, const std::string& site);

/// Needs a result of `loo`.
std::string plot_pareto_k(const Criterion& loo);

}  // namespace bayesgpu
