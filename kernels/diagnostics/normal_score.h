#pragma once
#include <cmath>
#include <cstdint>

#include "kernels/platform.h"

namespace bayesgpu::diagnostics {

/// Coefficients from the highest power down.
template <class... Rest>
BG_HOST_DEVICE double polynomial(double x, double leading, Rest... rest) {
  ((leading = leading * x + rest), ...);
  return leading;
}

/// The standard normal's quantile to 16 digits, for p between 1.4e-11 and 1 - 1.4e-11 (Wichura,
/// 1988, algorithm AS 241). Ranks of 32 bits never reach its third region.
BG_HOST_DEVICE double normal_quantile(double p) {
  const double q = p - 0.5;
  if (std::fabs(q) <= 0.425) {
    const double r = 0.180625 - q * q;
    return q *
           polynomial(r, 2509.0809287301226727, 33430.575583588128105, 67265.770927008700853,
                      45921.953931549871457, 13731.693765509461125, 1971.5909503065514427,
                      133.14166789178437745, 3.387132872796366608) /
           polynomial(r, 5226.495278852545925, 28729.085735721942674, 39307.89580009271061,
                      21213.794301586595867, 5394.1960214247511077, 687.1870074920579083,
                      42.313330701600911252, 1.0);
  }
  const double r = std::sqrt(-std::log(q < 0 ? p : 1 - p)) - 1.6;
  const double z =
      polynomial(r, 7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
                 1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055,
                 4.6303378461565452959, 1.42343711074968357734) /
      polynomial(r, 1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
                 0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494,
                 2.05319162663775882187, 1.0);
  return q < 0 ? -z : z;
}

/// Blom's score of a 1-based rank among `count`.
BG_HOST_DEVICE double normal_score(double rank, int64_t count) {
  return normal_quantile((rank - 0.375) / (static_cast<double>(count) + 0.25));
}

}  // namespace bayesgpu::diagnostics
