#include <bayesgpu/distributions.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "csrc/distributions/formulas.h"

namespace bayesgpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLog2 = std::numbers::ln2;
constexpr double kLogPi = 1.1447298858494002;
constexpr double kLogRoot2Pi = (kLog2 + kLogPi) / 2;

// Every formula takes the logarithm of its scale or rate, and so rejects a bad one by itself.
Family::Argument scale_named(const char* name) { return {name, Domain::kPositive, true}; }

Support real_line(const Arguments& /*arguments*/) { return {}; }
Support half_line(const Arguments& /*arguments*/) { return {.lower = 0}; }

// Multiplies, because the backward pass of a division divides twice more for every row.
at::Tensor scaled_square(const at::Tensor& deviation, const at::Tensor& scale) {
  return (deviation * scale.reciprocal()).square();
}

at::Tensor normal(const at::Tensor& deviation, const at::Tensor& sd, double log_constant) {
  return (log_constant - sd.log()).sub(scaled_square(deviation, sd), 0.5);
}

at::Tensor cauchy(const at::Tensor& deviation, const at::Tensor& scale, double log_constant) {
  return log_constant - scale.log() - scaled_square(deviation, scale).log1p();
}

// log(Gamma(h + 1/2) / (Gamma(h) sqrt(h))). The lgammas cancel for large h, so from 50 up this is
// the asymptotic series, whose first omitted term is 2e-15 there.
at::Tensor log_gamma_half_ratio(const at::Tensor& h) {
  const at::Tensor large = h > 50;
  const at::Tensor low = at::where(large, 1.0, h);
  const at::Tensor r = at::where(large, h, 1.0).reciprocal();
  const at::Tensor r2 = r.square();
  return at::where(large, r * (r2 * (1.0 / 192 - r2 / 640) - 0.125),
                   (low + 0.5).lgamma() - low.lgamma() - 0.5 * low.log());
}

// For supports that start at 0.
at::Tensor times_log(const at::Tensor& weight, const Variate& x) {
  return x.log_above_lower.defined() ? weight * x.log_above_lower
                                     : bayesgpu::times_log(weight, x.value);
}

const auto kNormal = define(
    {"Normal", {{"mean"}, scale_named("sd")}, real_line, [](const Variate& x, const Arguments& a) {
       return normal(x.value - a[0].tensor(), a[1].tensor(), -kLogRoot2Pi);
     }});

const auto kHalfNormal = define(
    {"HalfNormal", {scale_named("scale")}, half_line, [](const Variate& x, const Arguments& a) {
       return normal(x.value, a[0].tensor(), kLog2 - kLogRoot2Pi);
     }});

at::Tensor log_normal(const Variate& x, const Arguments& a) {
  const auto of_log = [&](const at::Tensor& log_x) {
    return normal(log_x - a[0].tensor(), a[1].tensor(), -kLogRoot2Pi) - log_x;
  };
  if (x.log_above_lower.defined()) return of_log(x.log_above_lower);
  const at::Tensor zero = x.value == 0;
  return of_log(at::where(zero, 1.0, x.value).log()) + at::where(zero, -kInfinity, 0.0);
}

const auto kLogNormal =
    define({"LogNormal", {{"log_mean"}, scale_named("log_sd")}, half_line, log_normal});

const auto kCauchy = define({"Cauchy",
                             {{"loc"}, scale_named("scale")},
                             real_line,
                             [](const Variate& x, const Arguments& a) {
                               return cauchy(x.value - a[0].tensor(), a[1].tensor(), -kLogPi);
                             }});

const auto kHalfCauchy = define(
    {"HalfCauchy", {scale_named("scale")}, half_line, [](const Variate& x, const Arguments& a) {
       return cauchy(x.value, a[0].tensor(), kLog2 - kLogPi);
     }});

at::Tensor student_t(const Variate& x, const Arguments& a) {
  const at::Tensor& df = a[0].tensor();
  const at::Tensor& scale = a[2].tensor();
  const at::Tensor half_df = df * 0.5;
  const at::Tensor ratio = scaled_square(x.value - a[1].tensor(), scale) * df.reciprocal();
  return log_gamma_half_ratio(half_df) - kLogRoot2Pi - scale.log() -
         (half_df + 0.5) * ratio.log1p();
}

const auto kStudentT =
    define({"StudentT", {scale_named("df"), {"loc"}, scale_named("scale")}, real_line, student_t});

const auto kUniform = define({"Uniform",
                              {{"lower"}, {"upper"}},
                              [](const Arguments& a) { return Support{a[0], a[1]}; },
                              [](const Variate& /*x*/, const Arguments& a) {
                                return -(a[1].tensor() - a[0].tensor()).log();
                              }});

const auto kExponential = define(
    {"Exponential", {scale_named("rate")}, half_line, [](const Variate& x, const Arguments& a) {
       return a[0].tensor().log() - a[0].tensor() * x.value;
     }});

at::Tensor gamma(const Variate& x, const Arguments& a) {
  const at::Tensor& shape = a[0].tensor();
  const at::Tensor& rate = a[1].tensor();
  return shape * rate.log() - shape.lgamma() + times_log(shape - 1, x) - rate * x.value;
}

const auto kGamma =
    define({"Gamma", {{"shape", Domain::kPositive}, scale_named("rate")}, half_line, gamma});

at::Tensor beta(const Variate& x, const Arguments& a) {
  const at::Tensor& alpha = a[0].tensor();
  const at::Tensor& beta = a[1].tensor();
  const at::Tensor upper_term = x.log_below_upper.defined()
                                    ? (beta - 1) * x.log_below_upper
                                    : times_log_complement(beta - 1, x.value);
  return (alpha + beta).lgamma() - alpha.lgamma() - beta.lgamma() + times_log(alpha - 1, x) +
         upper_term;
}

const auto kBeta = define({"Beta",
                           {{"alpha", Domain::kPositive}, {"beta", Domain::kPositive}},
                           [](const Arguments& /*a*/) { return Support{0, 1}; },
                           beta});

Support flat_support(const Arguments& a) {
  Support support;
  if (!a[0].is(-kInfinity)) support.lower = a[0];
  if (!a[1].is(kInfinity)) support.upper = a[1];
  return support;
}

const auto kFlat =
    define({"Flat",
            {{"lower"}, {"upper"}},
            flat_support,
            [](const Variate& /*x*/, const Arguments& /*a*/) { return Operand(0).tensor(); }});

const bool kFlatOffered =
    offer({"Flat",
           {{"lower", Constructor::Kind::kOptionalOperand},
            {"upper", Constructor::Kind::kOptionalOperand}},
           [](const Constructor::Arguments& a) { return Flat(if_given(a[0]), if_given(a[1])); }});

}  // namespace

Normal::Normal(const Operand& mean, const Operand& sd) : Distribution(kNormal, {mean, sd}) {}

HalfNormal::HalfNormal(const Operand& scale) : Distribution(kHalfNormal, {scale}) {}

LogNormal::LogNormal(const Operand& log_mean, const Operand& log_sd)
    : Distribution(kLogNormal, {log_mean, log_sd}) {}

Cauchy::Cauchy(const Operand& loc, const Operand& scale) : Distribution(kCauchy, {loc, scale}) {}

HalfCauchy::HalfCauchy(const Operand& scale) : Distribution(kHalfCauchy, {scale}) {}

StudentT::StudentT(const Operand& df, const Operand& loc, const Operand& scale)
    : Distribution(kStudentT, {df, loc, scale}) {}

Uniform::Uniform(const Operand& lower, const Operand& upper)
    : Distribution(kUniform, {lower, upper}) {}

Exponential::Exponential(const Operand& rate) : Distribution(kExponential, {rate}) {}

Gamma::Gamma(const Operand& shape, const Operand& rate) : Distribution(kGamma, {shape, rate}) {}

Beta::Beta(const Operand& alpha, const Operand& beta) : Distribution(kBeta, {alpha, beta}) {}

Flat::Flat(const std::optional<Operand>& lower, const std::optional<Operand>& upper)
    : Distribution(kFlat, {lower.value_or(-kInfinity), upper.value_or(kInfinity)}) {}

}  // namespace bayesgpu
