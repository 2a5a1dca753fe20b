#include <bayesgpu/distributions.h>

#include "csrc/distributions/formulas.h"

namespace bayesgpu {
namespace {

// The formulas take the logarithms of both a probability and its complement, and of a rate.
Family::Argument probability() { return {"prob", Domain::kProbability, true}; }
Family::Argument trials() { return {"trials", Domain::kCount}; }

Support zero_or_one(const Arguments& /*arguments*/) { return {0, 1, true}; }
Support up_to_trials(const Arguments& arguments) { return {0, arguments[0], true}; }
Support counts(const Arguments& /*arguments*/) { return {.lower = 0, .integer = true}; }

at::Tensor log_factorial(const at::Tensor& n) { return (n + 1).lgamma(); }

// The log probability of one particular sequence of outcomes.
at::Tensor sequence(const at::Tensor& successes, const at::Tensor& failures, const at::Tensor& p) {
  return times_log(successes, p) + times_log_complement(failures, p);
}

// The same from a logit, in one exp and one log1p, whose backward pass adds one division.
at::Tensor logit_sequence(const at::Tensor& successes, const at::Tensor& failures,
                          const Operand& trials, const at::Tensor& logit) {
  const FoldedLogit folded(logit);
  const at::Tensor unlikely = at::where(folded.positive, failures, successes);
  const at::Tensor normaliser = folded.odds.log1p();
  return unlikely * folded.log_odds - (trials.is(1) ? normaliser : trials.tensor() * normaliser);
}

at::Tensor log_choose(const at::Tensor& n, const at::Tensor& k, const at::Tensor& rest) {
  return log_factorial(n) - log_factorial(k) - log_factorial(rest);
}

auto bernoulli_family() {
  static const auto family =
      define({"Bernoulli", {probability()}, zero_or_one, [](const Variate& x, const Arguments& a) {
                return sequence(x.value, 1 - x.value, a[0].tensor());
              }});
  return family;
}

auto bernoulli_logit_family() {
  static const auto family =
      define({"BernoulliLogit", {{"logit"}}, zero_or_one, [](const Variate& x, const Arguments& a) {
                return logit_sequence(x.value, 1 - x.value, 1, a[0].tensor());
              }});
  return family;
}

at::Tensor binomial(const Variate& x, const Arguments& a) {
  const at::Tensor failures = a[0].tensor() - x.value;
  return log_choose(a[0].tensor(), x.value, failures) + sequence(x.value, failures, a[1].tensor());
}

auto binomial_family() {
  static const auto family =
      define({"Binomial", {trials(), probability()}, up_to_trials, binomial});
  return family;
}

at::Tensor binomial_logit(const Variate& x, const Arguments& a) {
  const at::Tensor failures = a[0].tensor() - x.value;
  return log_choose(a[0].tensor(), x.value, failures) +
         logit_sequence(x.value, failures, a[0], a[1].tensor());
}

auto binomial_logit_family() {
  static const auto family =
      define({"BinomialLogit", {trials(), {"logit"}}, up_to_trials, binomial_logit});
  return family;
}

at::Tensor poisson(const Variate& x, const Arguments& a) {
  return times_log(x.value, a[0].tensor()) - a[0].tensor() - log_factorial(x.value);
}

auto poisson_family() {
  static const auto family =
      define({"Poisson", {{"rate", Domain::kNonNegative, true}}, counts, poisson});
  return family;
}

at::Tensor poisson_log(const Variate& x, const Arguments& a) {
  const at::Tensor& log_rate = a[0].tensor();
  // An exposure of 0 makes the log rate -inf, which a count of 0 must not multiply.
  return x.value * at::where(x.value == 0, 0.0, log_rate) - log_rate.exp() - log_factorial(x.value);
}

auto poisson_log_family() {
  static const auto family = define({"PoissonLog", {{"log_rate"}}, counts, poisson_log});
  return family;
}

}  // namespace

Bernoulli::Bernoulli(const Operand& prob) : Distribution(bernoulli_family(), {prob}) {}

BernoulliLogit::BernoulliLogit(const Operand& logit)
    : Distribution(bernoulli_logit_family(), {logit}) {}

Binomial::Binomial(const Operand& trials, const Operand& prob)
    : Distribution(binomial_family(), {trials, prob}) {}

BinomialLogit::BinomialLogit(const Operand& trials, const Operand& logit)
    : Distribution(binomial_logit_family(), {trials, logit}) {}

Poisson::Poisson(const Operand& rate) : Distribution(poisson_family(), {rate}) {}

PoissonLog::PoissonLog(const Operand& log_rate) : Distribution(poisson_log_family(), {log_rate}) {}

}  // namespace bayesgpu
