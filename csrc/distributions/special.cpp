#include "csrc/distributions/special.h"

#include "csrc/distributions/constants.h"
#include "csrc/distributions/formulas.h"

namespace bayesgpu {
namespace {

// From here up, the first term that `stirling_series` omits is below 1e-15.
constexpr double kSeriesFrom = 8;

at::Tensor stirling_series(const at::Tensor& x) {
  const at::Tensor r = x.reciprocal();
  const at::Tensor r2 = r * r;
  at::Tensor sum = r2 * (1.0 / 156) - 691.0 / 360360;
  for (const double term : {1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12}) {
    sum = sum * r2 + term;
  }
  return sum * r;
}

// log(x (x + 1) ... (x + 7)), with the factors paired from both ends.
at::Tensor log_rising_by_eight(const at::Tensor& x) {
  const at::Tensor pair = x * (x + 7);
  return (pair * (pair + 6) * (pair + 10) * (pair + 12)).log();
}

// log(1 - p) from `rest`, which is 1 - p rounded, and what that rounding lost.
at::Tensor log_with_residual(const at::Tensor& rest, const at::Tensor& p, const at::Tensor& mask) {
  return rest.log() + at::where(mask, (1 - rest) - p, 0.0);
}

}  // namespace

at::Tensor safe_log(const at::Tensor& x) {
  const at::Tensor zero = x == 0;
  return at::where(zero, -kInfinity, at::where(zero, 1.0, x).log());
}

at::Tensor safe_log_complement(const at::Tensor& x) {
  const at::Tensor one = x == 1;
  return at::where(one, -kInfinity, (-at::where(one, 0.0, x)).log1p());
}

at::Tensor log_probability(const at::Tensor& p, const at::Tensor& complement) {
  return log_with_residual(at::where(complement, 1 - p, p), p, complement);
}

at::Tensor log1mexp(const at::Tensor& x) {
  const at::Tensor nothing = x >= 0;
  const at::Tensor negative = at::where(nothing, -1.0, x);
  return at::where(nothing, -kInfinity,
                   log_with_residual(-negative.expm1(), negative.exp(), negative < -1));
}

at::Tensor log_add_exp(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor first = a > b;
  const at::Tensor larger = at::where(first, a, b);
  const at::Tensor gap = at::where(first, b, a) - larger;
  return larger + at::where(larger == -kInfinity, -kInfinity, gap).exp().log1p();
}

at::Tensor log_sub_exp(const at::Tensor& a, const at::Tensor& b) {
  return a + log1mexp(at::where(b == -kInfinity, -kInfinity, b - a));
}

at::Tensor stirling_error(const at::Tensor& x) {
  const at::Tensor small = x < kSeriesFrom;
  const at::Tensor low = at::where(small, x, 1.0);
  return at::where(small, low.lgamma() - (low - 0.5) * low.log() + low - kLogRoot2Pi,
                   stirling_series(at::where(small, kSeriesFrom, x)));
}

// The difference of two Stirling series, after lifting a small `a` into their range. This also
// costs fewer logarithms for each k than lgamma and digamma would.
at::Tensor log_rising(const at::Tensor& a, const at::Tensor& k) {
  const at::Tensor small = a < kSeriesFrom;
  const at::Tensor low = at::where(small, a, 1.0);
  const at::Tensor lift = log_rising_by_eight(low) - log_rising_by_eight(low + k);
  const at::Tensor z = at::where(small, a + kSeriesFrom, a);
  const at::Tensor end = z + k;
  const at::Tensor rising = (end - 0.5) * (k * z.reciprocal()).log1p() + k * (z.log() - 1) +
                            (stirling_series(end) - stirling_series(z));
  // Exact, since the probability of a count above 0 is found from that of 0.
  return at::where(k == 0, 0.0, rising + at::where(small, lift, 0.0));
}

at::Tensor log_beta(const at::Tensor& a, const at::Tensor& b) {
  const at::Tensor first = a > b;
  const at::Tensor smaller = at::where(first, b, a);
  return smaller.lgamma() - log_rising(at::where(first, a, b), smaller);
}

at::Tensor log_choose(const at::Tensor& k, const at::Tensor& rest) {
  const at::Tensor fewer = k.minimum(rest);
  return log_rising(k.maximum(rest) + 1, fewer) - (fewer + 1).lgamma();
}

// Loader's (2000) saddle-point form, in which no large terms cancel.
at::Tensor log_beta_kernel(const at::Tensor& a, const at::Tensor& b, const at::Tensor& logit) {
  const FoldedLogit folded(logit);
  const at::Tensor normaliser = folded.odds.log1p();
  const at::Tensor u =
      at::where(folded.positive, 0.0, folded.log_odds) - normaliser + (b / a).log1p();
  const at::Tensor v =
      at::where(folded.positive, folded.log_odds, 0.0) - normaliser + (a / b).log1p();
  const at::Tensor peak = 0.5 * (a * (b / (a + b))).log() - kLogRoot2Pi + stirling_error(a + b) -
                          stirling_error(a) - stirling_error(b);
  return peak + a * (u - u.expm1()) + b * (v - v.expm1());
}

}  // namespace bayesgpu
