#include "csrc/distributions/censored.h"

#include <stdexcept>

#include "csrc/distributions/scalar_family.h"
#include "csrc/distributions/support.h"

namespace bayesgpu {
namespace {

Support censored_support(const Arguments& a) {
  Support support = a.inner[0].support();
  support.mixed = true;
  // "Above x" is true of every value when a bound has moved past x, and so is no error.
  const auto release = [](std::optional<Operand>& bound, const Operand& mask, double absent) {
    if (!bound || bound->number() || mask.is(0)) return;
    bound = at::where(mask.tensor() != 0, absent, bound->tensor());
  };
  release(support.lower, a[0], -kInfinity);
  release(support.upper, a[1], kInfinity);
  return support;
}

at::Tensor censored(const Variate& x, const Arguments& a) {
  const Distribution& inner = a.inner[0];
  // A censored value may lie where the density is not finite.
  const at::Tensor exact =
      at::where(a[2].tensor() != 0, interior(inner.support(), x.value), x.value);
  at::Tensor result = inner.unchecked_log_prob({exact});
  for (const auto& [mask, tail] : {std::pair(a[0], Tail::kUpper), std::pair(a[1], Tail::kLower)}) {
    if (!mask.is(0)) result = at::where(mask.tensor() != 0, log_tail(inner, x.value, tail), result);
  }
  return result;
}

// The domains make each mask 0 or 1, and allow a row only one of them.
const auto kCensored = std::make_shared<const Family>(with_tails(
    {"Censored",
     {{"right", Domain::kCount}, {"left", Domain::kCount}, {"right + left", Domain::kProbability}},
     censored_support,
     censored,
     [](const Arguments& a, Sizes shape, const at::Generator& generator) {
       return a.inner[0].draw(shape, generator);
     }},
    [](const at::Tensor& x, const Arguments& a, Tail tail) {
      return log_tail(a.inner[0], x, tail);
    }));

Distribution censor(const Distribution& distribution, const Operand& right, const Operand& left) {
  require_cdf("Censored", distribution);
  // Made twice, so that masks which do not broadcast get the usual message.
  const Distribution checked(kCensored, {right, left, 0}, {distribution});
  return {kCensored, {right, left, right.tensor() + left.tensor()}, checked.arguments().inner};
}

const bool kOffered =
    offer({"Censored",
           {{"dist", Constructor::Kind::kDistribution},
            {"right", Constructor::Kind::kOptionalOperand},
            {"left", Constructor::Kind::kOptionalOperand}},
           [](const Constructor::Arguments& a) {
             return Censored(std::get<Distribution>(a[0]), if_given(a[1]), if_given(a[2]));
           }});

}  // namespace

Censored::Censored(const Distribution& dist, const std::optional<Operand>& right,
                   const std::optional<Operand>& left)
    : Distribution(censor(dist, right.value_or(0), left.value_or(0))) {}

Distribution beneath_censoring(const char* name, const Distribution& distribution,
                               const std::function<Distribution(const Distribution&)>& combine) {
  if (distribution.event_axes() > 0) {
    throw std::invalid_argument(c10::str(name, " takes a distribution of single numbers, but ",
                                         distribution.family().name, " is one of arrays."));
  }
  if (&distribution.family() != kCensored.get()) return combine(distribution);
  const Arguments& a = distribution.arguments();
  return censor(beneath_censoring(name, a.inner[0], combine), a[0], a[1]);
}

void require_cdf(const char* name, const Distribution& distribution) {
  if (distribution.has_cdf() && distribution.event_axes() == 0) return;
  throw std::invalid_argument(
      c10::str(name, " needs the log_cdf and log_sf of a distribution of single numbers, which ",
               distribution.family().name,
               " lacks. For bounds without normalisation, sample from Flat(lower, upper) and add "
               "the density with factor()."));
}

}  // namespace bayesgpu
