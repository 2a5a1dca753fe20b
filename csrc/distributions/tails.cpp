#include "csrc/distributions/tails.h"

#include <cmath>

#include "csrc/distributions/constants.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/quadrature.h"
#include "csrc/distributions/special.h"

namespace bayesgpu {
namespace {

// exp() of this is finite, with room for a factor.
constexpr double kLogHuge = 690;

// The integral over s > 0 of exp(-rate s) (1 + odds (1 - exp(-s)))^power, which must fall from the
// start. It is an incomplete beta integral in t = x exp(-s), relative to its integrand at x.
at::Tensor beta_integral(const at::Tensor& rate, const at::Tensor& power, const at::Tensor& odds) {
  const at::Tensor rise = power.clamp_min(0) * odds;
  return integrate_tail(rate - rise, rise * (odds + 1), [&](const at::Tensor& s) {
    const at::Tensor growth = (odds.unsqueeze(-1) * -(-s).expm1()).log1p();
    return (power.unsqueeze(-1) * growth - rate.unsqueeze(-1) * s).exp();
  });
}

// Replaces the result where the variate is at an end of its range, the upper if it is positive.
at::Tensor with_ends(const at::Tensor& result, const at::Tensor& at_end, const at::Tensor& variate,
                     Tail tail) {
  const at::Tensor everything = is_complement(tail, variate > 0);
  return at::where(at_end, at::where(everything, Operand(0).tensor(), -kInfinity), result);
}

}  // namespace

at::Tensor log_tail_from(const at::Tensor& known, const at::Tensor& upper_is_known, Tail wanted) {
  return at::where(is_complement(wanted, upper_is_known), log1mexp(known), known);
}

at::Tensor log_tail_from_sf(const at::Tensor& log_sf, Tail wanted) {
  return wanted == Tail::kUpper ? log_sf : log1mexp(log_sf);
}

// erfc underflows at 38. From 35 the asymptotic series of Mills' ratio is exact.
at::Tensor log_normal_tail(const at::Tensor& z, Tail tail) {
  const at::Tensor positive = z > 0;
  const at::Tensor complement = is_complement(tail, positive);
  const at::Tensor distance = at::where(positive, z, -z);
  const at::Tensor far = (distance > 35).logical_and(complement.logical_not());
  const at::Tensor r = at::where(far, distance, 1.0).reciprocal();
  const at::Tensor r2 = r * r;
  at::Tensor series = 1 - 11 * r2;
  for (const int odd : {9, 7, 5, 3, 1}) series = 1 - odd * r2 * series;
  const at::Tensor p =
      at::where(far, series * r * std::exp(-kLogRoot2Pi), 0.5 * (distance * kRootHalf).erfc());
  return log_probability(p, complement) - 0.5 * at::where(far, distance, 0.0).square();
}

at::Tensor log_half_normal_tail(const at::Tensor& z, Tail tail) {
  const at::Tensor near = z < 1;
  const at::Tensor within = (at::where(near, z, 0.0) * kRootHalf).erf();
  return log_tail_from_sf(
      at::where(near, (-within).log1p(), log_normal_tail(z, Tail::kUpper) + kLog2), tail);
}

at::Tensor log_exponential_tail(const at::Tensor& log_x, Tail tail) {
  if (tail == Tail::kUpper) return -log_x.exp();
  // Below this, 1 - exp(-x) is x to the last digit.
  constexpr double kLogTiny = -40;
  return at::where(log_x < kLogTiny, log_x, log1mexp(-log_x.clamp(kLogTiny, kLogHuge).exp()));
}

// Each tail is the limit of the beta integral as one of its shapes grows. The lower is taken for
// shape + 1, by one integration by parts, so that a tiny shape does not stretch the integrand.
at::Tensor log_gamma_tail(const at::Tensor& shape, const at::Tensor& log_x, Tail tail) {
  // Large enough for the last digit, yet powers of its inverse do not underflow, which is slow.
  constexpr double kLimit = 0x1p80;
  const at::Tensor log_shape = shape.log();
  const at::Tensor at_end = (log_x == -kInfinity).logical_or(log_x - log_shape > kLogHuge);
  const at::Tensor t = at::where(at_end, 0.0, log_x);
  const at::Tensor upper = t > shape.log1p();
  const at::Tensor x_or_inverse = at::where(upper, -t, t).exp();
  const at::Tensor integral =
      beta_integral(at::where(upper, kLimit, shape + 1), at::where(upper, shape - 1, kLimit),
                    at::where(upper, x_or_inverse * kLimit, x_or_inverse / kLimit));
  const at::Tensor u = t - log_shape;
  const at::Tensor kernel =
      0.5 * log_shape - kLogRoot2Pi - stirling_error(shape) + shape * (u - u.expm1());
  const at::Tensor known = kernel - at::where(upper, t, log_shape) +
                           at::where(upper, integral * kLimit, 1 + x_or_inverse * integral).log();
  return with_ends(log_tail_from(known, upper, tail), at_end, log_x, tail);
}

// An upper tail is the lower tail of Beta(b, a) at 1 - x. That is taken for a first shape 1 larger,
// as above.
at::Tensor log_beta_tail(const at::Tensor& a, const at::Tensor& b, const at::Tensor& logit,
                         Tail tail) {
  const at::Tensor at_end = logit.isinf();
  const at::Tensor t = at::where(at_end, 0.0, logit);
  const at::Tensor upper = t > a.log1p() - b.log1p();
  const at::Tensor first = at::where(upper, b, a);
  const at::Tensor odds = at::where(upper, -t, t).exp();
  const at::Tensor integral = beta_integral(first + 1, at::where(upper, a, b) - 1, odds);
  const at::Tensor known =
      log_beta_kernel(a, b, t) + ((1 + odds * integral * (a + b)) / first).log();
  return with_ends(log_tail_from(known, upper, tail), at_end, logit, tail);
}

}  // namespace bayesgpu
