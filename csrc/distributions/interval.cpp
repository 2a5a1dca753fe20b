// Families on an interval or a circle.

#include <ATen/ops/arange.h>

#include "csrc/distributions/quadrature.h"
#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

at::Tensor draw_uniform(const Arguments& a, Sizes shape, const at::Generator& generator) {
  const auto [lower, upper] = tensors<2>(a);
  if (!(lower <= upper).all().item<bool>()) {
    throw std::invalid_argument("Uniform: lower must be less than upper.");
  }
  return (lower + (upper - lower) * random::uniform(shape, generator)).minimum(upper);
}

const auto kUniform =
    define({"Uniform",
            {{"lower"}, {"upper"}},
            [](const Arguments& a) { return Support{a[0], a[1]}; },
            [](const Variate& /*x*/, const Arguments& a) {
              return -(a[1].tensor() - a[0].tensor()).log();
            },
            draw_uniform},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             const auto [lower, upper] = tensors<2>(a);
             const at::Tensor high = upper - x < x - lower;
             return log_probability(divided(at::where(high, upper - x, x - lower), upper - lower),
                                    is_complement(tail, high));
           });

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

at::Tensor beta(const Variate& x, const Arguments& a) {
  const auto [alpha, beta] = tensors<2>(a);
  const at::Tensor upper_term = x.log_below_upper.defined()
                                    ? (beta - 1) * x.log_below_upper
                                    : times_log_complement(beta - 1, x.value);
  return times_log(alpha - 1, x) + upper_term - log_beta(alpha, beta);
}

const auto kBeta =
    define({"Beta",
            {positive("alpha"), positive("beta")},
            [](const Arguments& /*a*/) { return Support{0, 1}; },
            beta,
            [](const Arguments& a, Sizes shape, const at::Generator& generator) {
              // Short of the ends, where the density need not be finite.
              return random::logit_beta(a[0].tensor(), a[1].tensor(), shape, generator)
                  .sigmoid_()
                  .clamp_(std::numeric_limits<double>::min(), 1 - 0x1p-53);
            }},
           [](const at::Tensor& x, const Arguments& a, Tail tail) {
             return log_beta_tail(a[0].tensor(), a[1].tensor(), x.log() - (-x).log1p(), tail);
           });

// (1 - cos(angle)) / 2, without the cancellation.
at::Tensor haversine(const at::Tensor& angle) { return (0.5 * angle).sin().square(); }

// The log integral of exp(kappa (cos(t) - 1)) from `start` over `length`, within [0, pi]. Only
// kappa has a gradient.
at::Tensor log_slope_integral(const at::Tensor& kappa, const at::Tensor& start,
                              const at::Tensor& length) {
  const at::Tensor height = haversine(start);
  // Where the integrand has fallen by exp(-36).
  const at::Tensor end = 2 * (height + 18 / kappa.detach()).clamp_max(1).sqrt().asin();
  const at::Tensor relative =
      integrate(length.minimum(end - start).clamp_min(0), 24, [&](const at::Tensor& s) {
        const at::Tensor rise = haversine(start.unsqueeze(-1) + s) - height.unsqueeze(-1);
        return (-2 * kappa.unsqueeze(-1) * rise).exp();
      });
  return safe_log(relative) - 2 * kappa * height;
}

// log(2 pi I0(kappa)) - kappa.
at::Tensor von_mises_log_normaliser(const at::Tensor& kappa) {
  return log_slope_integral(kappa, kappa.new_zeros({}), kappa.new_full({}, kPi)) + kLog2;
}

at::Tensor von_mises(const Variate& x, const Arguments& a) {
  const auto [loc, kappa] = tensors<2>(a);
  return -2 * kappa * haversine(x.value - loc) - von_mises_log_normaliser(kappa);
}

at::Tensor draw_von_mises(const Arguments& a, Sizes shape, const at::Generator& generator) {
  const at::Tensor angle = a[0].tensor() + random::von_mises(a[1].tensor(), shape, generator);
  return (angle - (angle / (2 * kPi)).round_() * (2 * kPi)).clamp_(-kPi, kPi);
}

// The mode and its opposite cut the arc between x and the end of the interval into at most three
// slopes, each of which is integrated from its top.
at::Tensor von_mises_tail(const at::Tensor& x, const Arguments& a, Tail tail) {
  const auto [loc, kappa] = tensors<2>(a);
  const at::Tensor at_x = x - loc;
  const at::Tensor at_end = (tail == Tail::kLower ? -kPi : kPi) - loc;
  const at::Tensor from = at_x.minimum(at_end).detach().unsqueeze(-1);
  const at::Tensor to = at_x.maximum(at_end).detach().unsqueeze(-1);
  const at::Tensor half_turns = (from / kPi).floor() + at::arange(3, from.options());
  const at::Tensor left = (half_turns * kPi).maximum(from);
  const at::Tensor right = ((half_turns + 1) * kPi).minimum(to);
  const at::Tensor falling = (half_turns * 0.5).floor() * 2 == half_turns;
  const at::Tensor top =
      at::where(falling, left - half_turns * kPi, (half_turns + 1) * kPi - right);
  const at::Tensor log_mass =
      log_slope_integral(kappa.unsqueeze(-1), top.clamp(0, kPi), right - left).logsumexp(-1);
  const auto moving = [&](const at::Tensor& angle) {
    return (angle - angle.detach()) * (-2 * kappa * haversine(angle) - log_mass).detach().exp();
  };
  const at::Tensor change = moving(at_x) - moving(at_end);
  return log_mass - von_mises_log_normaliser(kappa) + (tail == Tail::kLower ? change : -change);
}

const auto kVonMises = define(
    {"VonMises",
     {{"loc"}, {"concentration", Domain::kNonNegative}},
     [](const Arguments& /*a*/) { return Support{.lower = -kPi, .upper = kPi, .periodic = true}; },
     von_mises,
     draw_von_mises},
    von_mises_tail);

}  // namespace

Uniform::Uniform(const Operand& lower, const Operand& upper)
    : Distribution(kUniform, {lower, upper}) {}

Flat::Flat(const std::optional<Operand>& lower, const std::optional<Operand>& upper)
    : Distribution(kFlat, {lower.value_or(-kInfinity), upper.value_or(kInfinity)}) {}

Beta::Beta(const Operand& alpha, const Operand& beta) : Distribution(kBeta, {alpha, beta}) {}

VonMises::VonMises(const Operand& loc, const Operand& concentration)
    : Distribution(kVonMises, {loc, concentration}) {}

}  // namespace bayesgpu
