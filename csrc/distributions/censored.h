#pragma once
#include <bayesgpu/distribution.h>

#include <functional>

namespace bayesgpu {

/// Applies a combinator beneath any censoring, which concerns how a value was recorded and so
/// comes last. Throws std::invalid_argument, naming the combinator, unless events are numbers.
Distribution beneath_censoring(const char* name, const Distribution& distribution,
                               const std::function<Distribution(const Distribution&)>& combine);

/// Throws std::invalid_argument, naming the combinator, unless the distribution has a CDF.
void require_cdf(const char* name, const Distribution& distribution);

}  // namespace bayesgpu
