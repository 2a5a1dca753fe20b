#pragma once
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// Users' names, in formats that cannot hold every name.

namespace bayesgpu::store {

/// Gives the nearest name that a format can hold. Leaves its own results as they are.
using Spelling = std::string (*)(std::string_view);

/// For a Zarr array or dimension, which is also a folder's name.
std::string zarr_spelling(std::string_view name);
/// For the header of a Stan CSV file, which has no quoting.
std::string stan_spelling(std::string_view name);
/// For the quoted header of a table that a spreadsheet may open.
std::string table_spelling(std::string_view name);

/// Adds `wanted` to `taken`, with a suffix such as "_2" if it was there, and returns what it added.
std::string claim(const std::string& wanted, std::set<std::string>& taken);

/// A distinct spelling of each name. A name that needs no change never gets one for another's sake.
std::map<std::string, std::string> spell_all(const std::vector<std::string>& names,
                                             Spelling spelling, std::set<std::string> reserved);

/// `text` with U+FFFD in place of what is not UTF-8.
std::string valid_utf8(std::string_view text);

}  // namespace bayesgpu::store
