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

const auto kBernoulli =
    define({"Bernoulli", {probability()}, zero_or_one, [](const Variate& x, const Arguments& a) {
              return sequence(x.value, 1 - x.value, a[0].tensor());
            }});

const auto kBernoulliLogit =
    define({"BernoulliLogit", {{"logit"}}, zero_or_one, [](const Variate& x, const Arguments& a) {
              return logit_sequence(x.value, 1 - x.value, 1, a[0].tensor());
            }});

at::Tensor binomial(const Variate& x, const Arguments& a) {
  const at::Tensor failures = a[0].tensor() - x.value;
  return log_choose(a[0].tensor(), x.value, failures) + sequence(x.value, failures, a[1].tensor());
}

const auto kBinomial = define({"Binomial", {trials(), probability()}, up_to_trials, binomial});

at::Tensor binomial_logit(const Variate& x, const Arguments& a) {
  const at::Tensor failures = a[0].tensor() - x.value;
  return log_choose(a[0].tensor(), x.value, failures) +
         logit_sequence(x.value, failures, a[0], a[1].tensor());
}

const auto kBinomialLogit =
    define({"BinomialLogit", {trials(), {"logit"}}, up_to_trials, binomial_logit});

at::Tensor poisson(const Variate& x, const Arguments& a) {
  return times_log(x.value, a[0].tensor()) - a[0].tensor() - log_factorial(x.value);
}

const auto kPoisson = define({"Poisson", {{"rate", Domain::kNonNegative, true}}, counts, poisson});

at::Tensor poisson_log(const Variate& x, const Arguments& a) {
  const at::Tensor& log_rate = a[0].tensor();
  // An exposure of 0 makes the log rate -inf, which a count of 0 must not multiply.
  return x.value * at::where(x.value == 0, 0.0, log_rate) - log_rate.exp() - log_factorial(x.value);
}

const auto kPoissonLog = define({"PoissonLog", {{"log_rate"}}, counts, poisson_log});

}  // namespace

Bernoulli::Bernoulli(const Operand& prob) : Distribution(kBernoulli, {prob}) {}

BernoulliLogit::BernoulliLogit(const Operand& logit) : Distribution(kBernoulliLogit, {logit}) {}

Binomial::Binomial(const Operand& trials, const Operand& prob)
    : Distribution(kBinomial, {trials, prob}) {}

BinomialLogit::BinomialLogit(const Operand& trials, const Operand& logit)
    : Distribution(kBinomialLogit, {trials, logit}) {}

Poisson::Poisson(const Operand& rate) : Distribution(kPoisson, {rate}) {}

PoissonLog::PoissonLog(const Operand& log_rate) : Distribution(kPoissonLog, {log_rate}) {}

}  // namespace bayesgpu
