#pragma once
#include <nlohmann/json_fwd.hpp>

#include "bench/arguments.h"

namespace bench {

using Json = nlohmann::ordered_json;

Json time_fits(const Arguments& arguments);
Json time_approximations(const Arguments& arguments);
Json log_density(const Arguments& arguments);
Json time_gradients(const Arguments& arguments);
Json time_product(const Arguments& arguments);
Json export_data(const Arguments& arguments);
Json summarize_draws(const Arguments& arguments);
Json time_diagnostics(const Arguments& arguments);
Json time_summary(const Arguments& arguments);

}  // namespace bench
