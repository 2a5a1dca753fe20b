// The gamma distribution, and those made from gamma and exponential variates.

#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

// The log density at 0, of one that starts like x^power and is `level` if the power is 0.
at::Tensor limit_at_zero(const at::Tensor& power, const at::Tensor& level) {
  return at::where(power == 0, level, power.detach() * -kInfinity);
}

const auto kExponential =
    define({"Exponential",
            {logged("rate")},
            half_line,
            [](const Variate& x, const Arguments& a) {
              return a[0].tensor().log() - a[0].tensor() * x.value;
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return random::exponential(shape, generator) / a[0].tensor();
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_tail_from_sf(-a[0].tensor() * x, tail);
           });

at::Tensor gamma(const Variate& x, const Arguments& a) {
  const auto [shape, rate] = tensors<2>(a);
  return shape * rate.log() - shape.lgamma() + times_log(shape - 1, x) - rate * x.value;
}

at::Tensor draw_gamma(const Arguments& a, Sizes shape, const at::Generator& generator) {
  return positive_from_log(random::log_gamma(a[0].tensor(), shape, generator) -
                           a[1].tensor().log());
}

at::Tensor gamma_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  return log_gamma_tail(a[0].tensor(), x.log() + a[1].tensor().log(), tail);
}

const auto kGamma = define(
    {"Gamma", {positive("shape"), logged("rate")}, half_line, gamma, draw_gamma}, gamma_tail);

Arguments as_gamma(const Arguments& chi_squared) { return {chi_squared[0].tensor() * 0.5, 0.5}; }

const auto kChiSquared =
    define({"ChiSquared",
            {positive("df")},
            half_line,
            [](const Variate& x, const Arguments& a) { return gamma(x, as_gamma(a)); },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return draw_gamma(as_gamma(a), shape, generator);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return gamma_tail(x, as_gamma(a), tail);
           });

at::Tensor inverse_gamma(const Variate& variate, const Arguments& a) {
  return with_log(variate, -kInfinity, [&](const at::Tensor& x, const at::Tensor& log_x) {
    const auto [shape, scale] = tensors<2>(a);
    return shape * scale.log() - shape.lgamma() - (shape + 1) * log_x - divided(scale, x);
  });
}

const auto kInverseGamma =
    define({"InverseGamma",
            {positive("shape"), logged("scale")},
            half_line,
            inverse_gamma,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return positive_from_log(a[1].tensor().log() -
                                       random::log_gamma(a[0].tensor(), shape, generator));
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_gamma_tail(a[0].tensor(), a[1].tensor().log() - x.log(), opposite(tail));
           });

// log(df1 X / df2) is the logit of a Beta(df1 / 2, df2 / 2) variate.
struct RatioAsBeta {
  explicit RatioAsBeta(const Arguments& df)
      : a(df[0].tensor() * 0.5), b(df[1].tensor() * 0.5), shift((a / b).log()) {}

  at::Tensor a;
  at::Tensor b;
  at::Tensor shift;
};

at::Tensor f_ratio(const Variate& x, const Arguments& df) {
  const RatioAsBeta beta(df);
  return with_log(x, limit_at_zero(beta.a - 1, Operand(0).tensor()),
                  [&](const at::Tensor& /*x*/, const at::Tensor& log_x) {
                    return log_beta_kernel(beta.a, beta.b, log_x + beta.shift) - log_x;
                  });
}

const auto kF = define(
    {"F",
     {positive("df1"), positive("df2")},
     half_line,
     f_ratio,
     [](const Arguments& df, Sizes shape, const at::Generator& generator) {
       const RatioAsBeta beta(df);
       return positive_from_log(random::logit_beta(beta.a, beta.b, shape, generator) - beta.shift);
     }},
    [](const at::Tensor& x, const Arguments& df, Tail tail) {
      const RatioAsBeta beta(df);
      return log_beta_tail(beta.a, beta.b, x.log() + beta.shift, tail);
    });

at::Tensor weibull_log_hazard(const at::Tensor& log_x, const Arguments& a) {
  return a[0].tensor() * (log_x - a[1].tensor().log());
}

at::Tensor weibull(const Variate& x, const Arguments& a) {
  return with_log(x, limit_at_zero(a[0].tensor() - 1, -a[1].tensor().log()),
                  [&](const at::Tensor& /*x*/, const at::Tensor& log_x) {
                    const at::Tensor log_hazard = weibull_log_hazard(log_x, a);
                    return a[0].tensor().log() - log_x + log_hazard - log_hazard.exp();
                  });
}

const auto kWeibull = define(
    {"Weibull",
     {logged("shape"), logged("scale")},
     half_line,
     weibull,
     [](const Arguments& a, Sizes shape, const at::Generator& generator) {
       return positive_from_log(a[1].tensor().log() +
                                random::exponential(shape, generator).log_() / a[0].tensor());
     }},
    [](const at::Tensor& x, const Arguments& a, Tail tail) {
      return log_exponential_tail(weibull_log_hazard(x.log(), a), tail);
    });

at::Tensor pareto_log_sf(const at::Tensor& x, const Arguments& a) {
  const auto [minimum, shape] = tensors<2>(a);
  return -shape * divided(x - minimum, minimum).log1p();
}

const auto kPareto = define(
    {"Pareto",
     {positive("minimum"), logged("shape")},
     [](const Arguments& a) { return Support{.lower = a[0]}; },
     [](const Variate& x, const Arguments& a) {
       return a[1].tensor().log() - x.value.log() + pareto_log_sf(x.value, a);
     },
     [](const Arguments& a, Sizes shape, const at::Generator& generator) {
       const at::Tensor ratio = (random::exponential(shape, generator) / a[1].tensor()).exp_();
       return (a[0].tensor() * ratio).clamp_max_(std::numeric_limits<double>::max());
     }},
    [](const at::Tensor& x, const Arguments& a, Tail tail) {
      return log_tail_from_sf(pareto_log_sf(x, a), tail);
    });

}  // namespace

Exponential::Exponential(const Operand& rate) : Distribution(kExponential, {rate}) {}

Gamma::Gamma(const Operand& shape, const Operand& rate) : Distribution(kGamma, {shape, rate}) {}

ChiSquared::ChiSquared(const Operand& df) : Distribution(kChiSquared, {df}) {}

InverseGamma::InverseGamma(const Operand& shape, const Operand& scale)
    : Distribution(kInverseGamma, {shape, scale}) {}

F::F(const Operand& df1, const Operand& df2) : Distribution(kF, {df1, df2}) {}

Weibull::Weibull(const Operand& shape, const Operand& scale)
    : Distribution(kWeibull, {shape, scale}) {}

Pareto::Pareto(const Operand& minimum, const Operand& shape)
    : Distribution(kPareto, {minimum, shape}) {}

}  // namespace bayesgpu
