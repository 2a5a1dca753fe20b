#pragma once
#include <bayesgpu/export.h>

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "csrc/fit/draw_group.h"
#include "csrc/store/names.h"

// What both exports share: draws as rows of text, in which a variable's first index runs fastest.

namespace bayesgpu::store {

/// Gives the quantities names that the format can hold, and returns those that changed.
Renamed respell(std::vector<Quantity>& quantities, Spelling spelling,
                std::set<std::string> reserved);

/// Each column's variable and 1-based indices, such as "B[2,1]" for "[", "," and "]".
std::vector<std::string> column_names(const std::vector<Quantity>& quantities,
                                      std::string_view open, std::string_view between,
                                      std::string_view close);

/// The shortest text that reads back as `number`, whatever the locale. Whole numbers have no
/// exponent, so that they can be read as integers.
void append_number(double number, std::string_view infinity, std::string& text);

/// Gives `write` all rows in order, some of one chain at a time, in bounded memory.
void write_rows(const DrawGroup& group, std::string_view infinity,
                const std::function<void(int64_t chain, std::string_view rows)>& write);

}  // namespace bayesgpu::store
