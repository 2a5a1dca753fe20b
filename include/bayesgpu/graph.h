#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/model.h>

#include <string>

// The dependencies between a model's sites and data columns, with their shapes and distributions,
// as one run of the model shows them. These throw as `mcmc` does.

namespace bayesgpu {

/// In Graphviz's DOT language.
std::string graph(const Model& model, const Data& data);

/// As SVG. Throws std::invalid_argument for more than 80 nodes or 400 edges.
std::string plot_graph(const Model& model, const Data& data);

}  // namespace bayesgpu
