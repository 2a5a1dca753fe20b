#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "csrc/distributions/censored.h"
#include "csrc/distributions/inversion.h"
#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

using Bound = std::optional<Operand>;

// The tighter of a distribution's own bound and a given one. Numbers stay numbers, which later
// spares work.
Bound tighter(const Bound& own, Operand given, Tail side, bool integer) {
  const bool lower = side == Tail::kLower;
  if (const auto number = given.number()) {
    if (*number == (lower ? -kInfinity : kInfinity)) return own;
    const double bound = !integer ? *number : lower ? std::ceil(*number) : std::floor(*number);
    if (const auto other = own ? own->number() : std::nullopt) {
      return lower ? std::max(bound, *other) : std::min(bound, *other);
    }
    given = bound;
  } else if (integer) {
    given = lower ? given.tensor().ceil() : given.tensor().floor();
  }
  if (!own) return given;
  return lower ? given.tensor().maximum(own->tensor()) : given.tensor().minimum(own->tensor());
}

Support truncated_support(const Arguments& a) {
  Support support = a.inner[0].support();
  support.lower = tighter(support.lower, a[0], Tail::kLower, support.integer);
  support.upper = tighter(support.upper, a[1], Tail::kUpper, support.integer);
  support.periodic = false;
  return support;
}

// An x for which X > x means X >= lower. A continuous distribution may have a point mass at 0.
at::Tensor just_below(const at::Tensor& lower, const Support& support) {
  if (support.integer) return lower.ceil() - 1;
  return support.mixed ? at::where(lower == 0, -std::numeric_limits<double>::min(), lower) : lower;
}

// log P(from < X <= to), as the difference of the two smaller tails.
at::Tensor log_mass(const Distribution& inner, const Operand& from, const Operand& to) {
  if (from.is(-kInfinity)) return inner.log_cdf(to);
  if (to.is(kInfinity)) return inner.log_sf(from);
  const at::Tensor above = inner.log_sf(from);
  const at::Tensor within = inner.log_cdf(to);
  const at::Tensor upper = above < within;
  return log_sub_exp(at::where(upper, above, within),
                     at::where(upper, inner.log_sf(to), inner.log_cdf(from)));
}

Operand start_of(const Arguments& a) {
  return a[0].is(-kInfinity) ? a[0] : just_below(a[0].tensor(), a.inner[0].support());
}

at::Tensor log_retained(const Arguments& a) {
  const Distribution& inner = a.inner[0];
  const Support own = inner.support();
  // Counts without their zeros, the common case, need no incomplete gamma or beta function.
  const bool drops_zero = own.integer && own.lower && own.lower->is(0) && a[0].is(1);
  if (drops_zero && a[1].is(kInfinity)) return log1mexp(inner.log_prob(0));
  return log_mass(inner, start_of(a), a[1]);
}

at::Tensor truncated(const Variate& x, const Arguments& a) {
  // A parameter's distances from the bounds serve the inner formula only where it has those bounds.
  Variate inner{x.value};
  if (a[0].is(-kInfinity)) inner.log_above_lower = x.log_above_lower;
  if (a[1].is(kInfinity)) inner.log_below_upper = x.log_below_upper;
  return a.inner[0].unchecked_log_prob(inner) - log_retained(a);
}

at::Tensor truncated_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  const Distribution& inner = a.inner[0];
  return (tail == Tail::kLower ? log_mass(inner, start_of(a), x) : log_mass(inner, x, a[1])) -
         log_retained(a);
}

// Draws again what falls outside for as long as that pays, and inverts the CDF for the rest. Each
// way is exact, and which one an entry takes says nothing of its value.
at::Tensor draw_truncated(const Arguments& a, Sizes shape, const at::Generator& generator) {
  // Keeps the quadrature's extra axis small in memory.
  constexpr int64_t kBlock = 8192;
  const Distribution& inner = a.inner[0];
  const Support support = truncated_support(a);
  const at::Tensor lower = support.lower.value_or(-kInfinity).tensor();
  const at::Tensor upper = support.upper.value_or(kInfinity).tensor();
  const auto at_rows = [&](const at::Tensor& bound, const at::Tensor& rows) {
    return bound.dim() == 0 ? bound : bound.expand(shape).take(rows);
  };

  at::Tensor draws = inner.draw(shape, generator).contiguous();
  at::Tensor rows = random::indices_of(((draws < lower) | (draws > upper)).flatten());
  for (int64_t tried = draws.numel(); rows.numel() > 0 && rows.numel() < 0.9 * tried;) {
    tried = rows.numel();
    const at::Tensor again = inner.take(shape, rows).draw({tried}, generator);
    draws.put_(rows, again);
    rows = rows.masked_select((again < at_rows(lower, rows)) | (again > at_rows(upper, rows)));
  }
  if (rows.numel() == 0) return draws;

  const Distribution rest = inner.take(shape, rows);
  for (int64_t start = 0; start < rows.numel(); start += kBlock) {
    const at::Tensor block = rows.slice(0, start, start + kBlock);
    const Distribution part = rest.map([&](const at::Tensor& tensor, int64_t event_axes) {
      return tensor.dim() == event_axes ? tensor : tensor.slice(0, start, start + kBlock);
    });
    const at::Tensor from = at_rows(lower, block);
    const at::Tensor found = draw_by_inversion(part, just_below(from, support),
                                               at_rows(upper, block), block.numel(), generator);
    draws.put_(block, found.maximum(from));
  }
  return draws;
}

const auto kTruncated = std::make_shared<const Family>(
    with_tails({"Truncated", {{"lower"}, {"upper"}}, truncated_support, truncated, draw_truncated},
               truncated_tail));

Distribution truncate(const Distribution& distribution, const Operand& lower,
                      const Operand& upper) {
  if (lower.number().value_or(-kInfinity) > upper.number().value_or(kInfinity)) {
    throw std::invalid_argument("Truncated: lower must be less than upper. Swap them.");
  }
  return beneath_censoring("Truncated", distribution, [&](const Distribution& inner) {
    require_cdf("Truncated", inner);
    // A bound that cuts nothing off is dropped.
    const Support own = inner.support();
    const double least = own.lower.value_or(-kInfinity).number().value_or(-kInfinity);
    const double most = own.upper.value_or(kInfinity).number().value_or(kInfinity);
    return Distribution(kTruncated,
                        {lower.number().value_or(kInfinity) <= least ? -kInfinity : lower,
                         upper.number().value_or(-kInfinity) >= most ? kInfinity : upper},
                        {inner});
  });
}

const bool kOffered =
    offer({"Truncated",
           {{"dist", Constructor::Kind::kDistribution},
            {"lower", Constructor::Kind::kOptionalOperand},
            {"upper", Constructor::Kind::kOptionalOperand}},
           [](const Constructor::Arguments& a) {
             return Truncated(std::get<Distribution>(a[0]), if_given(a[1]), if_given(a[2]));
           }});

}  // namespace

Truncated::Truncated(const Distribution& dist, const std::optional<Operand>& lower,
                     const std::optional<Operand>& upper)
    : Distribution(truncate(dist, lower.value_or(-kInfinity), upper.value_or(kInfinity))) {}

}  // namespace bayesgpu
