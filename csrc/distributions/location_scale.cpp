// Families with a location and a scale whose tails are heavier than the normal's, and their halves.

#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

at::Tensor standardised(const at::Tensor& x, const Arguments& a) {
  return divided(x - a[0].tensor(), a[1].tensor());
}

at::Tensor located(const at::Tensor& z, const Arguments& a) {
  return a[0].tensor() + a[1].tensor() * z;
}

// Smooth on each side, where abs() would have no slope at 0.
at::Tensor distance(const at::Tensor& z) { return at::where(z > 0, z, -z); }

at::Tensor student_t(const at::Tensor& deviation, const at::Tensor& df, const at::Tensor& scale,
                     double log_constant) {
  const at::Tensor half_df = df * 0.5;
  const at::Tensor peak = log_rising(half_df, Operand(0.5).tensor()) - 0.5 * half_df.log();
  return peak + log_constant - scale.log() -
         (half_df + 0.5) * divided(divided(deviation, scale).square(), df).log1p();
}

at::Tensor draw_student_t(const at::Tensor& df, Sizes shape, const at::Generator& generator) {
  const at::Tensor half_df = df * 0.5;
  const at::Tensor log_variance = half_df.log() - random::log_gamma(half_df, shape, generator);
  // Leaves room for the normal factor and a scale, so that a tiny df gives finite draws.
  return (0.5 * log_variance).clamp_max_(650).exp_() * random::normal(shape, generator);
}

at::Tensor half_student_t_tail(const at::Tensor& z, const at::Tensor& df, Tail tail) {
  return log_beta_tail(Operand(0.5).tensor(), df * 0.5, 2 * z.log() - df.log(), tail);
}

at::Tensor student_t_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  const auto [df, loc, scale] = tensors<3>(a);
  const at::Tensor z = divided(x - loc, scale);
  // The offset changes no digit of the result, and keeps its slope at the centre.
  const at::Tensor both = half_student_t_tail(distance(z) + 1e-100, df, Tail::kUpper);
  return log_tail_from(both - kLog2, z > 0, tail);
}

const auto kStudentT =
    define({"StudentT",
            {logged("df"), {"loc"}, logged("scale")},
            real_line,
            [](const Variate& x, const Arguments& a) {
              return student_t(x.value - a[1].tensor(), a[0].tensor(), a[2].tensor(), -kLogRoot2Pi);
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              const auto [df, loc, scale] = tensors<3>(a);
              return loc + scale * draw_student_t(df, shape, generator);
            }},
           student_t_tail);

const auto kHalfStudentT =
    define({"HalfStudentT",
            {logged("df"), logged("scale")},
            half_line,
            [](const Variate& x, const Arguments& a) {
              return student_t(x.value, a[0].tensor(), a[1].tensor(), kLog2 - kLogRoot2Pi);
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return a[1].tensor() * draw_student_t(a[0].tensor(), shape, generator).abs_();
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return half_student_t_tail(divided(x, a[1].tensor()), a[0].tensor(), tail);
           });

at::Tensor cauchy(const at::Tensor& deviation, const at::Tensor& scale, double log_constant) {
  return log_constant - scale.log() - divided(deviation, scale).square().log1p();
}

const auto kCauchy = define(
    {"Cauchy",
     {{"loc"}, logged("scale")},
     real_line,
     [](const Variate& x, const Arguments& a) {
       return cauchy(x.value - a[0].tensor(), a[1].tensor(), -kLogPi);
     },
     [](const Arguments& a, Sizes shape, const at::Generator& generator) {
       return located(((random::uniform(shape, generator) - 0.5) * kPi).tan_(), a);
     }},
    [](const at::Tensor& x, const Arguments& a, Tail tail) {
      const at::Tensor z = standardised(x, a);
      return log_probability(z.new_ones({}).atan2(distance(z)) / kPi, is_complement(tail, z > 0));
    });

const auto kHalfCauchy =
    define({"HalfCauchy",
            {logged("scale")},
            half_line,
            [](const Variate& x, const Arguments& a) {
              return cauchy(x.value, a[0].tensor(), kLog2 - kLogPi);
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return a[0].tensor() * (random::uniform(shape, generator) * (kPi / 2)).tan_();
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             const at::Tensor z = divided(x, a[0].tensor());
             const at::Tensor far = z > 1;
             const at::Tensor angle = at::where(far, 1.0, z).atan2(at::where(far, z, 1.0));
             return log_probability(angle * (2 / kPi), is_complement(tail, far));
           });

const auto kLaplace = define({"Laplace",
                              {{"loc"}, logged("scale")},
                              real_line,
                              [](const Variate& x, const Arguments& a) {
                                return -(2 * a[1].tensor()).log() - standardised(x.value, a).abs();
                              },
                              [](const Arguments& a, Sizes shape, const at::Generator& generator) {
                                const at::Tensor up = random::exponential(shape, generator);
                                return located(up - random::exponential(shape, generator), a);
                              }},
                             [](const at::Tensor& x, const Arguments& a, Tail tail) {
                               const at::Tensor z = standardised(x, a);
                               return log_tail_from(-kLog2 - distance(z), z > 0, tail);
                             });

const auto kLogistic =
    define({"Logistic",
            {{"loc"}, logged("scale")},
            real_line,
            [](const Variate& x, const Arguments& a) {
              const FoldedLogit z(standardised(x.value, a));
              return z.log_odds - 2 * z.odds.log1p() - a[1].tensor().log();
            },
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              return located(random::uniform(shape, generator).logit_(), a);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             const FoldedLogit z(standardised(x, a));
             return at::where(is_complement(tail, z.positive), 0.0, z.log_odds) - z.odds.log1p();
           });

const auto kGumbel = define({"Gumbel",
                             {{"loc"}, logged("scale")},
                             real_line,
                             [](const Variate& x, const Arguments& a) {
                               const at::Tensor reflected = -standardised(x.value, a);
                               return reflected - reflected.exp() - a[1].tensor().log();
                             },
                             [](const Arguments& a, Sizes shape, const at::Generator& generator) {
                               return located(-random::exponential(shape, generator).log_(), a);
                             }},
                            [](const at::Tensor& x, const Arguments& a, Tail tail) {
                              return log_exponential_tail(-standardised(x, a), opposite(tail));
                            });

}  // namespace

StudentT::StudentT(const Operand& df, const Operand& loc, const Operand& scale)
    : Distribution(kStudentT, {df, loc, scale}) {}

HalfStudentT::HalfStudentT(const Operand& df, const Operand& scale)
    : Distribution(kHalfStudentT, {df, scale}) {}

Cauchy::Cauchy(const Operand& loc, const Operand& scale) : Distribution(kCauchy, {loc, scale}) {}

HalfCauchy::HalfCauchy(const Operand& scale) : Distribution(kHalfCauchy, {scale}) {}

Laplace::Laplace(const Operand& loc, const Operand& scale) : Distribution(kLaplace, {loc, scale}) {}

Logistic::Logistic(const Operand& loc, const Operand& scale)
    : Distribution(kLogistic, {loc, scale}) {}

Gumbel::Gumbel(const Operand& loc, const Operand& scale) : Distribution(kGumbel, {loc, scale}) {}

}  // namespace bayesgpu
