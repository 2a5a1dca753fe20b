#include <algorithm>

#include "csrc/distributions/censored.h"
#include "csrc/distributions/scalar_family.h"
#include "csrc/distributions/support.h"

namespace bayesgpu {
namespace {

Support inflated_support(const Arguments& a) {
  Support support = a.inner[0].support();
  support.mixed = !support.integer;
  if (auto& lower = support.lower) {
    const auto number = lower->number();
    lower = number ? Operand(std::min(*number, 0.0)) : lower->tensor().clamp_max(0);
  }
  if (auto& upper = support.upper) {
    const auto number = upper->number();
    upper = number ? Operand(std::max(*number, 0.0)) : upper->tensor().clamp_min(0);
  }
  return support;
}

// The log probability of a set, from that under the inner distribution.
at::Tensor mix(const at::Tensor& prob, const at::Tensor& holds_zero, const at::Tensor& inner) {
  return log_add_exp(at::where(holds_zero, safe_log(prob), -kInfinity),
                     safe_log_complement(prob) + inner);
}

at::Tensor zero_inflated(const Variate& x, const Arguments& a) {
  const at::Tensor& prob = a[0].tensor();
  const Distribution& inner = a.inner[0];
  const Support own = inner.support();
  const at::Tensor zero = x.value == 0;
  if (own.integer) return mix(prob, zero, inner.log_prob(x.value));
  // A density at 0 counts for nothing beside a point mass, and may not be finite.
  const at::Tensor density = inner.log_prob(at::where(zero, interior(own, x.value), x.value));
  at::Tensor log_zero = safe_log(prob);
  if (own.mixed) {
    const at::Tensor own_zero =
        log_sub_exp(inner.log_cdf(0), inner.log_cdf(-std::numeric_limits<double>::min()));
    log_zero = mix(prob, zero, own_zero);
  }
  return at::where(zero, log_zero, safe_log_complement(prob) + density);
}

at::Tensor draw_zero_inflated(const Arguments& a, Sizes shape, const at::Generator& generator) {
  const at::Tensor extra = random::uniform(shape, generator) < a[0].tensor();
  return a.inner[0].draw(shape, generator).masked_fill(extra, 0);
}

const auto kZeroInflated = std::make_shared<const Family>(
    with_tails({"ZeroInflated",
                {{"prob", Domain::kProbability}},
                inflated_support,
                zero_inflated,
                draw_zero_inflated},
               [](const at::Tensor& x, const Arguments& a, Tail tail) {
                 return mix(a[0].tensor(), tail == Tail::kLower ? x >= 0 : x < 0,
                            log_tail(a.inner[0], x, tail));
               }));

const bool kOffered =
    offer({"ZeroInflated",
           {{"prob"}, {"dist", Constructor::Kind::kDistribution}},
           [](const Constructor::Arguments& a) {
             return ZeroInflated(std::get<Operand>(a[0]), std::get<Distribution>(a[1]));
           }});

}  // namespace

ZeroInflated::ZeroInflated(const Operand& prob, const Distribution& dist)
    : Distribution(beneath_censoring("ZeroInflated", dist, [&](const Distribution& inner) {
        return Distribution(kZeroInflated, {prob}, {inner});
      })) {}

}  // namespace bayesgpu
