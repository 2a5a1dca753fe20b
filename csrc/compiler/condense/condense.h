#pragma once
#include "csrc/compiler/ir/plan.h"

namespace bayesgpu::compiler {

/// Gives a phase that only takes totals far fewer, weighted rows with the same totals, if its data
/// allow that.
///
/// Data that enter as a polynomial of at most the second degree count only through their means and
/// covariances. So rows that agree in everything else are replaced by the fewest that have those:
/// a Gaussian regression on k predictors needs k + 2 rows, and one on categories a row for each
/// combination. This is what sufficient statistics are written by hand for.
void condense_rows(Phase& phase, Expressions& expressions, Graph& graph);

}  // namespace bayesgpu::compiler
