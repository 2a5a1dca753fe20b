#pragma once
#include <c10/util/ArrayRef.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Each throws std::invalid_argument, naming the option, for a value that it cannot have.

namespace bayesgpu {

void require_between(const char* name, std::optional<int64_t> value, int64_t least, int64_t most);
void require_positive(const char* name, std::optional<double> value);
void require_among(const char* name, const std::string& value,
                   c10::ArrayRef<std::string_view> choices);

}  // namespace bayesgpu
