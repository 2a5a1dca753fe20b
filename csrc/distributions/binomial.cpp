// Counts of successes in a given number of trials.

#include <ATen/ops/arange.h>

#include <stdexcept>

#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

// The formulas take the logarithms of both a probability and its complement.
Family::Argument probability() { return {"prob", Domain::kProbability, true}; }
Family::Argument count(const char* name) { return {name, Domain::kCount}; }

Support zero_or_one(const Arguments& /*arguments*/) { return {0, 1, true}; }
Support up_to_trials(const Arguments& arguments) { return {0, arguments[0], true}; }

// The log probability of one particular sequence of outcomes.
at::Tensor sequence(const at::Tensor& successes, const at::Tensor& failures, const at::Tensor& p) {
  return times_log(successes, p) + times_log_complement(failures, p);
}

const auto kBernoulli = define(
    {"Bernoulli",
     {probability()},
     zero_or_one,
     [](const Variate& x, const Arguments& a) {
       return sequence(x.value, 1 - x.value, a[0].tensor());
     },
     [](const Arguments& a, Sizes shape, const at::Generator& generator) {
       return random::uniform(shape, generator).lt_(a[0].tensor());
     }},
    [](const at::Tensor& /*zero*/, const Arguments& a, Tail tail) {
      return tail == Tail::kLower ? safe_log_complement(a[0].tensor()) : safe_log(a[0].tensor());
    });

at::Tensor bernoulli_logit(const Variate& x, const Arguments& a) {
  return logit_sequence(x.value, 1 - x.value, 1, a[0].tensor());
}

const auto kBernoulliLogit =
    define({"BernoulliLogit",
            {{"logit"}},
            zero_or_one,
            bernoulli_logit,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::uniform(shape, generator).lt_(a[0].tensor().sigmoid());
            }},
           [](const at::Tensor& zero, const Arguments& a, Tail tail) {
             return bernoulli_logit({tail == Tail::kLower ? zero : zero + 1}, a);
           });

at::Tensor binomial_tail(const at::Tensor& x, const at::Tensor& trials, const at::Tensor& logit,
                         Tail tail) {
  // With no trials the result is not used, but must be finite.
  return log_beta_tail(x + 1, (trials - x).clamp_min(1), logit, opposite(tail));
}

const auto kBinomial =
    define({"Binomial",
            {count("trials"), probability()},
            up_to_trials,
            [](const Variate& x, const Arguments& a) {
              const at::Tensor failures = a[0].tensor() - x.value;
              return log_choose(x.value, failures) + sequence(x.value, failures, a[1].tensor());
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::binomial(a[0].tensor(), a[1].tensor(), shape, generator);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             const auto [trials, p] = tensors<2>(a);
             return binomial_tail(x, trials, safe_log(p) - safe_log_complement(p), tail);
           });

const auto kBinomialLogit =
    define({"BinomialLogit",
            {count("trials"), {"logit"}},
            up_to_trials,
            [](const Variate& x, const Arguments& a) {
              const at::Tensor failures = a[0].tensor() - x.value;
              return log_choose(x.value, failures) +
                     logit_sequence(x.value, failures, a[0], a[1].tensor());
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::binomial_logit(a[0].tensor(), a[1].tensor(), shape, generator);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return binomial_tail(x, a[0].tensor(), a[1].tensor(), tail);
           });

// For families without a closed form: adds up the support along a new axis, whose length comes from
// counts, which are data.
template <auto SupportOf, auto LogProb>
at::Tensor summed_tail(const at::Tensor& x, const Arguments& arguments, Tail tail) {
  constexpr int64_t kMaxTerms = 10'000;
  // Not -inf, whose logsumexp has no gradient.
  constexpr double kNothing = -1e300;
  at::Tensor like = x;
  for (const Operand& argument : arguments) like = like + argument.tensor().detach();
  Arguments a;
  for (const Operand& argument : arguments) {
    a.emplace_back(argument.tensor().to(like.device()).unsqueeze(-1));
  }
  const Support support = SupportOf(a);
  const at::Tensor lower = support.lower.value_or(0).tensor();
  const at::Tensor upper = support.upper.value_or(0).tensor();
  const double widest = upper.numel() == 0 ? 0 : (upper - lower).max().template item<double>();
  if (widest > kMaxTerms) {
    throw std::invalid_argument(c10::str(
        "The cumulative probabilities of BetaBinomial and Hypergeometric are sums, limited to ",
        kMaxTerms, " trials, but this one has ", widest, ". Truncate or censor a Binomial."));
  }
  const at::Tensor values = lower + at::arange(widest > 0 ? widest + 1 : 1, like.options());
  const at::Tensor terms = at::where(values > upper, kNothing, LogProb({values.minimum(upper)}, a));
  const at::Tensor beyond = values > x.to(like.device()).unsqueeze(-1);
  const at::Tensor below = at::where(beyond, kNothing, terms).logsumexp(-1);
  const at::Tensor above = at::where(beyond, terms, kNothing).logsumexp(-1);
  const at::Tensor upper_is_less = above < below;
  return log_tail_from(at::where(upper_is_less, above, below), upper_is_less, tail);
}

at::Tensor beta_binomial(const Variate& x, const Arguments& a) {
  const auto [trials, alpha, beta] = tensors<3>(a);
  const at::Tensor failures = trials - x.value;
  return log_choose(x.value, failures) + log_rising(alpha, x.value) + log_rising(beta, failures) -
         log_rising(alpha + beta, trials);
}

const auto kBetaBinomial =
    define({"BetaBinomial",
            {count("trials"), positive("alpha"), positive("beta")},
            up_to_trials,
            beta_binomial,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              const auto [trials, alpha, beta] = tensors<3>(a);
              const at::Tensor logit = random::logit_beta(alpha, beta, shape, generator);
              return random::binomial_logit(trials, logit, shape, generator);
            }},
           summed_tail<up_to_trials, beta_binomial>);

Support hypergeometric_support(const Arguments& a) {
  const auto [draws, successes, failures] = tensors<3>(a);
  return {(draws - failures).clamp_min(0), draws.minimum(successes), true};
}

at::Tensor hypergeometric(const Variate& x, const Arguments& a) {
  const auto [draws, successes, failures] = tensors<3>(a);
  const at::Tensor misses = draws - x.value;
  return log_choose(x.value, successes - x.value) + log_choose(misses, failures - misses) -
         log_choose(draws, successes + failures - draws);
}

at::Tensor draw_hypergeometric(const Arguments& a, Sizes shape, const at::Generator& generator) {
  const auto [draws, successes, failures] = tensors<3>(a);
  if ((draws > successes + failures).any().item<bool>()) {
    throw std::invalid_argument("Hypergeometric: draws must be at most successes + failures.");
  }
  return random::hypergeometric(draws, successes, failures, shape, generator);
}

const auto kHypergeometric = define({"Hypergeometric",
                                     {count("draws"), count("successes"), count("failures")},
                                     hypergeometric_support,
                                     hypergeometric,
                                     draw_hypergeometric},
                                    summed_tail<hypergeometric_support, hypergeometric>);

}  // namespace

Bernoulli::Bernoulli(const Operand& prob) : Distribution(kBernoulli, {prob}) {}

BernoulliLogit::BernoulliLogit(const Operand& logit) : Distribution(kBernoulliLogit, {logit}) {}

Binomial::Binomial(const Operand& trials, const Operand& prob)
    : Distribution(kBinomial, {trials, prob}) {}

BinomialLogit::BinomialLogit(const Operand& trials, const Operand& logit)
    : Distribution(kBinomialLogit, {trials, logit}) {}

BetaBinomial::BetaBinomial(const Operand& trials, const Operand& alpha, const Operand& beta)
    : Distribution(kBetaBinomial, {trials, alpha, beta}) {}

Hypergeometric::Hypergeometric(const Operand& draws, const Operand& successes,
                               const Operand& failures)
    : Distribution(kHypergeometric, {draws, successes, failures}) {}

}  // namespace bayesgpu
