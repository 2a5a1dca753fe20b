// Counts without an upper limit: the Poisson distribution and its gamma mixtures.

#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

// The formulas take the logarithm of a mean, even for a count of 0.
Family::Argument mean_named(const char* name) { return {name, Domain::kNonNegative, true}; }

Support counts(const Arguments& /*arguments*/) { return {.lower = 0, .integer = true}; }

at::Tensor log_factorial(const at::Tensor& n) { return (n + 1).lgamma(); }

// In terms of the rate's ratio to the count, whose rounding cancels between the two terms that hold
// it. That costs one product more than the textbook form, and keeps the digits of a large count.
at::Tensor poisson(const Variate& x, const Arguments& a) {
  const at::Tensor count = x.value.clamp_min(1);
  const at::Tensor peak = -kLogRoot2Pi - 0.5 * count.log() - stirling_error(count);
  const at::Tensor ratio = divided(a[0].tensor(), count);
  return at::where(x.value == 0, 0.0, peak) +
         (times_log(x.value, ratio) - count * (ratio - x.value.clamp_max(1)));
}

const auto kPoisson =
    define({"Poisson",
            {mean_named("rate")},
            counts,
            poisson,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::poisson(a[0].tensor(), shape, generator);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_gamma_tail(x + 1, safe_log(a[0].tensor()), opposite(tail));
           });

at::Tensor poisson_log(const Variate& x, const Arguments& a) {
  const at::Tensor& log_rate = a[0].tensor();
  // An exposure of 0 makes the log rate -inf, which a count of 0 must not multiply.
  return x.value * at::where(x.value == 0, 0.0, log_rate) - log_rate.exp() - log_factorial(x.value);
}

const auto kPoissonLog =
    define({"PoissonLog",
            {{"log_rate"}},
            counts,
            poisson_log,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::poisson(a[0].tensor().exp(), shape, generator);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_gamma_tail(x + 1, a[0].tensor(), opposite(tail));
           });

// Every form of the negative binomial, as a Poisson whose rate is Gamma(shape, 1) times a scale.
struct GammaMixture {
  at::Tensor shape;
  at::Tensor log_scale;
};

at::Tensor log_coefficient(const at::Tensor& x, const at::Tensor& shape) {
  return log_rising(shape, x) - log_factorial(x);
}

at::Tensor negative_binomial(const at::Tensor& x, const at::Tensor& shape,
                             const at::Tensor& scale) {
  return log_coefficient(x, shape) + times_log(x, scale) - (x + shape) * scale.log1p();
}

template <GammaMixture (*kMixture)(const Arguments&)>
std::shared_ptr<const Family> define_gamma_mixture(Family family) {
  family.draw = [](const Arguments& a, Sizes sizes, const at::Generator& generator) {
    const auto [shape, log_scale] = kMixture(a);
    const at::Tensor log_rate = random::log_gamma(shape, sizes, generator) + log_scale;
    return random::poisson(log_rate.exp(), sizes, generator);
  };
  return define(std::move(family), [](const at::Tensor& x, const Arguments& a, Tail tail) {
    const auto [shape, log_scale] = kMixture(a);
    return log_beta_tail(x + 1, shape, log_scale, opposite(tail));
  });
}

GammaMixture from_rate(const Arguments& a) { return {a[0].tensor(), -a[1].tensor().log()}; }

GammaMixture from_mean(const Arguments& a) {
  return {a[1].tensor(), safe_log(a[0].tensor()) - a[1].tensor().log()};
}

GammaMixture from_log_mean(const Arguments& a) {
  return {a[1].tensor(), a[0].tensor() - a[1].tensor().log()};
}

const auto kNegativeBinomial = define_gamma_mixture<from_rate>(
    {"NegativeBinomial",
     {positive("alpha"), logged("beta")},
     counts,
     [](const Variate& x, const Arguments& a) {
       return negative_binomial(x.value, a[0].tensor(), a[1].tensor().reciprocal());
     }});

const auto kNegativeBinomial2 = define_gamma_mixture<from_mean>(
    {"NegativeBinomial2",
     {mean_named("mean"), positive("phi")},
     counts,
     [](const Variate& x, const Arguments& a) {
       return negative_binomial(x.value, a[1].tensor(), divided(a[0].tensor(), a[1].tensor()));
     }});

const auto kNegativeBinomial2Log = define_gamma_mixture<from_log_mean>(
    {"NegativeBinomial2Log",
     {{"log_mean"}, logged("phi")},
     counts,
     [](const Variate& x, const Arguments& a) {
       const auto [phi, log_scale] = from_log_mean(a);
       // An exposure of 0 makes the log mean -inf, which a count of 0 must not multiply.
       const at::Tensor logit = at::where(x.value == 0, log_scale.clamp_min(-1e300), log_scale);
       return log_coefficient(x.value, phi) + logit_sequence(x.value, phi, x.value + phi, logit);
     }});

const auto kGeometric =
    define({"Geometric",
            {{"prob", Domain::kProbability, true}},
            counts,
            [](const Variate& x, const Arguments& a) {
              return a[0].tensor().log() + times_log_complement(x.value, a[0].tensor());
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return (random::exponential(shape, generator) / -(-a[0].tensor()).log1p()).floor_();
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_tail_from_sf((x + 1) * safe_log_complement(a[0].tensor()), tail);
           });

}  // namespace

Poisson::Poisson(const Operand& rate) : Distribution(kPoisson, {rate}) {}

PoissonLog::PoissonLog(const Operand& log_rate) : Distribution(kPoissonLog, {log_rate}) {}

NegativeBinomial::NegativeBinomial(const Operand& alpha, const Operand& beta)
    : Distribution(kNegativeBinomial, {alpha, beta}) {}

NegativeBinomial2::NegativeBinomial2(const Operand& mean, const Operand& phi)
    : Distribution(kNegativeBinomial2, {mean, phi}) {}

NegativeBinomial2Log::NegativeBinomial2Log(const Operand& log_mean, const Operand& phi)
    : Distribution(kNegativeBinomial2Log, {log_mean, phi}) {}

Geometric::Geometric(const Operand& prob) : Distribution(kGeometric, {prob}) {}

}  // namespace bayesgpu
