// The normal distribution and those made from it.

#include "csrc/distributions/quadrature.h"
#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

at::Tensor normal(const at::Tensor& deviation, const at::Tensor& sd, double log_constant) {
  return (log_constant - sd.log()).sub(divided(deviation, sd).square(), 0.5);
}

at::Tensor draw_normal(const Arguments& a, Sizes shape, const at::Generator& generator) {
  return a[0].tensor() + a[1].tensor() * random::normal(shape, generator);
}

at::Tensor normal_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  return log_normal_tail(divided(x - a[0].tensor(), a[1].tensor()), tail);
}

const auto kNormal = define({"Normal",
                             {{"mean"}, logged("sd")},
                             real_line,
                             [](const Variate& x, const Arguments& a) {
                               return normal(x.value - a[0].tensor(), a[1].tensor(), -kLogRoot2Pi);
                             },
                             draw_normal},
                            normal_tail);

const auto kHalfNormal =
    define({"HalfNormal",
            {logged("scale")},
            half_line,
            [](const Variate& x, const Arguments& a) {
              return normal(x.value, a[0].tensor(), kLog2 - kLogRoot2Pi);
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return a[0].tensor() * random::normal(shape, generator).abs_();
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_half_normal_tail(divided(x, a[0].tensor()), tail);
           });

at::Tensor log_normal(const Variate& x, const Arguments& a) {
  return with_log(x, -kInfinity, [&](const at::Tensor& /*x*/, const at::Tensor& log_x) {
    return normal(log_x - a[0].tensor(), a[1].tensor(), -kLogRoot2Pi) - log_x;
  });
}

const auto kLogNormal =
    define({"LogNormal",
            {{"log_mean"}, logged("log_sd")},
            half_line,
            log_normal,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return positive_from_log(draw_normal(a, shape, generator));
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return normal_tail(x.log(), a, tail);
           });

at::Tensor skew_normal(const Variate& x, const Arguments& a) {
  const auto [loc, scale, slant] = tensors<3>(a);
  const at::Tensor deviation = x.value - loc;
  return normal(deviation, scale, kLog2 - kLogRoot2Pi) +
         log_normal_tail(slant * divided(deviation, scale), Tail::kLower);
}

at::Tensor draw_skew_normal(const Arguments& a, Sizes shape, const at::Generator& generator) {
  const auto [loc, scale, slant] = tensors<3>(a);
  const at::Tensor folded = slant * random::normal(shape, generator).abs_();
  return loc + scale * (slant.square() + 1).rsqrt() * (folded + random::normal(shape, generator));
}

// log P(Z <= -h) for h >= 0 and a slant >= 0. That is the integral of
// exp(-h^2 (1 + t^2) / 2) / (pi (1 + t^2)) over t > slant. Near the centre the integrand falls too
// slowly for that, so there it comes from Owen's (1956) T, the integral from 0.
at::Tensor log_thin_tail(const at::Tensor& h, const at::Tensor& slant) {
  const at::Tensor h2 = h.square();
  const at::Tensor radius2 = h2 * (slant.square() + 1);
  const at::Tensor beyond = integrate_tail(h2 * slant, h2, [&](const at::Tensor& s) {
    const at::Tensor t = slant.unsqueeze(-1) + s;
    return (-0.5 * h2.unsqueeze(-1) * s * (t + slant.unsqueeze(-1))).exp() / (t.square() + 1);
  });

  const at::Tensor steep = slant > 1;
  const at::Tensor height = at::where(steep, h * slant, h);
  const at::Tensor length = at::where(steep, slant.reciprocal(), slant);
  const at::Tensor within = integrate(length, 12, [&](const at::Tensor& t) {
    const at::Tensor spread = t.square() + 1;
    return (-0.5 * height.square().unsqueeze(-1) * spread).exp() / spread;
  });
  const at::Tensor above = 0.5 * (height * kRootHalf).erfc();
  const at::Tensor central =
      at::where(steep, within / kPi - above * (h * kRootHalf).erf(), above - within / kPi);
  return at::where(radius2 > 4, beyond.log() - kLogPi - 0.5 * radius2, central.log());
}

// The slopes have closed forms, which spares autograd the integrals.
at::Tensor skew_normal_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  const at::Tensor z = divided(x - a[0].tensor(), a[1].tensor());
  const at::Tensor fixed_z = z.detach();
  const at::Tensor slant = a[2].tensor().detach();
  const at::Tensor h = fixed_z.abs();
  const at::Tensor upper = fixed_z > 0;
  const at::Tensor thin = log_thin_tail(h, slant.abs());
  const at::Tensor thick = log_sub_exp(log_half_normal_tail(h, Tail::kUpper), thin);
  const at::Tensor result =
      log_tail_from(at::where(at::where(upper, slant, -slant) > 0, thick, thin), upper, tail);

  const at::Tensor spread = slant.square() + 1;
  const at::Tensor log_density =
      log_normal_tail(slant * fixed_z, Tail::kLower) - 0.5 * h.square() + (kLog2 - kLogRoot2Pi);
  const at::Tensor by_slant = (-0.5 * h.square() * spread - result).exp() / (kPi * spread);
  const at::Tensor change =
      (z - fixed_z) * (log_density - result).exp() - (a[2].tensor() - slant) * by_slant;
  return tail == Tail::kLower ? result + change : result - change;
}

const auto kSkewNormal = define(
    {"SkewNormal", {{"loc"}, logged("scale"), {"shape"}}, real_line, skew_normal, draw_skew_normal},
    skew_normal_tail);

}  // namespace

Normal::Normal(const Operand& mean, const Operand& sd) : Distribution(kNormal, {mean, sd}) {}

HalfNormal::HalfNormal(const Operand& scale) : Distribution(kHalfNormal, {scale}) {}

LogNormal::LogNormal(const Operand& log_mean, const Operand& log_sd)
    : Distribution(kLogNormal, {log_mean, log_sd}) {}

SkewNormal::SkewNormal(const Operand& loc, const Operand& scale, const Operand& shape)
    : Distribution(kSkewNormal, {loc, scale, shape}) {}

}  // namespace bayesgpu
