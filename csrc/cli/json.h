#pragma once
#include <ATen/core/Tensor.h>

#include <string>
#include <utility>
#include <vector>

// JSON as text, in the order given. A tree would take seconds for a large summary.

namespace bayesgpu::cli::json {

using Members = std::vector<std::pair<std::string, std::string>>;

/// Reads back to the same bits. What is not finite is "NaN", "Inf" or "-Inf", in quotes.
std::string number(double value);
std::string boolean(bool value);
std::string string(const std::string& text);
std::string strings(const std::vector<std::string>& texts);
/// Nested arrays, row by row.
std::string tensor(const at::Tensor& values);
/// Each item is JSON already.
std::string array(const std::vector<std::string>& items);
/// Each value is JSON already.
std::string object(const Members& members);

}  // namespace bayesgpu::cli::json
