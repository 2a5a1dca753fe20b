#pragma once
#include <bayesgpu/data.h>

#include <string>
#include <vector>

#include "csrc/workflow/survey.h"

// Bringing the data of a simulation into the form that the model expects.

namespace bayesgpu::workflow {

/// `data` with the fit's category levels. Only the `open` columns may have others, which follow.
Data with_levels_of(const Data& fitted, const Data& data, const Names& open);

/// Whether the data have no such column, or only NaN in it.
bool lacks(const Data& data, const std::string& column);

/// Stands in for an outcome that new data lack: the fitted values, repeated to the new rows.
at::Tensor stand_in(const Data& fitted, const Data& data, const std::string& column);

/// Stands in for an outcome of which nothing is known, with an entry for each of the data's rows.
at::Tensor stand_in(const Data& data);

/// The sites that depend on the values of the experiment's stand-ins. Throws
/// std::invalid_argument if one of those is `drawn`, since the column is then needed after all.
Names sites_needing_outcome(const Experiment& experiment, const Survey& survey, const Names& drawn,
                            std::vector<std::string>& notices);

/// The parameters that have an entry for each row of the tables which have `rows` rows.
Names sites_by_row(const Experiment& experiment, const Survey& survey, int64_t rows);

/// The first deterministic, outcome or `drawn` parameter in whose rows the very number of rows
/// plays a part, as in `x / len(x)`. Null if there is none.
const Site* site_using_row_count(const Experiment& experiment, const Survey& survey, int64_t rows,
                                 const Names& drawn);

/// An observed site whose fitted rows change once the `open` columns have the levels of `data`.
const Site* site_moved_by_new_levels(const Experiment& experiment, const Survey& survey,
                                     const Data& data, const Names& open, const Names& redrawn);

}  // namespace bayesgpu::workflow
