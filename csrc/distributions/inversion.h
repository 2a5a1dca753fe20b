#pragma once
#include <bayesgpu/distribution.h>

namespace bayesgpu {

/// `count` draws of a distribution given that `below < X <= upper`, by inverting its smaller tail
/// in logarithms, so the range may be any distance out. The bounds may be infinite. They and the
/// arguments are scalars or have `count` entries. Throws std::invalid_argument if a range has no
/// probability.
at::Tensor draw_by_inversion(const Distribution& distribution, const at::Tensor& below,
                             const at::Tensor& upper, int64_t count,
                             const at::Generator& generator);

}  // namespace bayesgpu
