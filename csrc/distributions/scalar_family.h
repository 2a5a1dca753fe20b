#pragma once
#include <bayesgpu/distributions.h>

#include <array>
#include <utility>

#include "csrc/distributions/constants.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/random.h"
#include "csrc/distributions/special.h"
#include "csrc/distributions/tails.h"

// What the files of families whose events are numbers share.

namespace bayesgpu {

using Sizes = at::IntArrayRef;
using TailFormula = at::Tensor (*)(const at::Tensor& x, const Arguments&, Tail);

/// Gives a family `log_cdf` and `log_sf` from one formula.
inline Family with_tails(Family family, TailFormula formula) {
  family.log_cdf = [formula](const at::Tensor& x, const Arguments& a) {
    return formula(x, a, Tail::kLower);
  };
  family.log_sf = [formula](const at::Tensor& x, const Arguments& a) {
    return formula(x, a, Tail::kUpper);
  };
  return family;
}

inline std::shared_ptr<const Family> define(Family family, TailFormula formula) {
  return define(with_tails(std::move(family), formula));
}

inline at::Tensor log_tail(const Distribution& distribution, const Operand& x, Tail tail) {
  return tail == Tail::kLower ? distribution.log_cdf(x) : distribution.log_sf(x);
}

/// The first arguments, for a structured binding.
template <size_t Count>
std::array<at::Tensor, Count> tensors(const Arguments& arguments) {
  std::array<at::Tensor, Count> result;
  for (size_t i = 0; i < Count; ++i) result[i] = arguments[i].tensor();
  return result;
}

/// A positive argument whose logarithm the density takes, and so rejects a bad one by itself.
inline Family::Argument logged(const char* name) { return {name, Domain::kPositive, true}; }
inline Family::Argument positive(const char* name) { return {name, Domain::kPositive}; }

inline Support real_line(const Arguments& /*arguments*/) { return {}; }
inline Support half_line(const Arguments& /*arguments*/) { return {.lower = 0}; }

/// Multiplies, because the backward pass of a division divides twice more for every row.
inline at::Tensor divided(const at::Tensor& x, const at::Tensor& scale) {
  return x * scale.reciprocal();
}

/// weight * log(x), for a support that starts at 0.
inline at::Tensor times_log(const at::Tensor& weight, const Variate& x) {
  return x.log_above_lower.defined() ? weight * x.log_above_lower : times_log(weight, x.value);
}

/// formula(x, log x) for a support that starts at 0, and `at_zero` there.
template <class Formula>
at::Tensor with_log(const Variate& x, const Operand& at_zero, const Formula& formula) {
  if (x.log_above_lower.defined()) return formula(x.value, x.log_above_lower);
  const at::Tensor zero = x.value == 0;
  const at::Tensor inside = at::where(zero, 1.0, x.value);
  return at::where(zero, at_zero.tensor(), formula(inside, inside.log()));
}

/// A positive draw from its logarithm, kept from rounding to 0 or infinity, where it would have no
/// finite density and be no valid scale.
inline at::Tensor positive_from_log(const at::Tensor& log_x) {
  return log_x.exp().clamp_(std::numeric_limits<double>::min(), std::numeric_limits<double>::max());
}

/// The log probability of one particular sequence of outcomes, in one exp and one log1p, whose
/// backward pass adds one division.
inline at::Tensor logit_sequence(const at::Tensor& successes, const at::Tensor& failures,
                                 const Operand& trials, const at::Tensor& logit) {
  const FoldedLogit folded(logit);
  const at::Tensor unlikely = at::where(folded.positive, failures, successes);
  const at::Tensor normaliser = folded.odds.log1p();
  return unlikely * folded.log_odds - (trials.is(1) ? normaliser : trials.tensor() * normaliser);
}

}  // namespace bayesgpu
