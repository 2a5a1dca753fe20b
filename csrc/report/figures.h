#pragma once
#include <string>
#include <vector>

#include "csrc/report/selection.h"

// The plots as the report needs them: from one selection, and in pieces that fit a printed page.

namespace bayesgpu::plots {

/// One SVG for each row, with its trace, density and ranks side by side.
std::vector<std::string> chain_figures(const Selection& selection, const std::vector<size_t>& rows);

std::string interval_figure(const Selection& selection);

std::string pair_figure(const Selection& selection);

/// `observed` may lack the site.
std::string predictive_figure(const Fit& simulations, const Data& observed,
                              const std::string& site);

}  // namespace bayesgpu::plots
