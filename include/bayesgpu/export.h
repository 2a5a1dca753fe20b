#pragma once
#include <bayesgpu/fit.h>

#include <filesystem>
#include <map>
#include <string>

// A fit's draws as text, with 1-based indices and numbers that read back to the same bits. Pass
// `fit.group(name)` for another group than the first.
//
// The output appears whole or not at all, and `force` replaces only an earlier export. These throw
// as `Fit::save` does.

namespace bayesgpu {

/// The variables whose names a format cannot hold, and what they are called instead.
using Renamed = std::map<std::string, std::string>;

/// One table with a row for each draw, which R's `posterior::as_draws_df` takes.
Renamed export_csv(const Fit& fit, const std::filesystem::path& file,
                   const SaveOptions& options = {});

/// A folder with one file for each chain, as CmdStan writes them.
Renamed export_stan_csv(const Fit& fit, const std::filesystem::path& folder,
                        const SaveOptions& options = {});

}  // namespace bayesgpu
