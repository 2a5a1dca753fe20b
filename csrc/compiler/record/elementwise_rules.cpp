#include <numbers>

#include "csrc/compiler/record/rules.h"

namespace bayesgpu::compiler {
namespace {

using In = const Operands&;

Rule unary(Op op) {
  return [op](In x) { return Term::apply(op, {x[0]}); };
}

Rule binary(Op op) {
  return [op](In x) { return Term::apply(op, {x[0], x[1]}); };
}

// On integers these operators work on bits, which a double does not have.
Rule on_booleans(Rule rule) {
  return [rule = std::move(rule)](In x) {
    const auto other = x.find("other");
    return x.is_boolean(0) && (!other || x.is_boolean(*other)) ? rule(x) : std::nullopt;
  };
}

// Leaves the term itself when it can, so that sums of slices stay visible to the graph.
Term times_alpha(In x, Term term) {
  const double alpha = x.number("alpha", 1);
  return alpha == 1 ? term : alpha * term;
}

Term truth(Term x) { return differs(x, 0); }
Term sign(Term x) { return (x > 0) - (x < 0); }
Term sigmoid(Term x) { return 1 / (1 + exp(-x)); }
Term log_sigmoid(Term x) { return minimum(x, 0) - log1p(exp(-abs(x))); }

// Shares its exponential with log_sigmoid.
Term sigmoid_of_negative(Term x) {
  const Term small = exp(-abs(x));
  return where(x < 0, 1, small) / (1 + small);
}

Term times_unless_zero(Term factor, Term argument, Term logarithm) {
  return where(equal(factor, 0) * equal(argument, argument), 0, factor * logarithm);
}

Term clamp(In x) {
  Term result = x[0];
  if (const auto low = x.find("min")) result = maximum(result, x[*low]);
  if (const auto high = x.find("max")) result = minimum(result, x[*high]);
  return result;
}

std::optional<Term> divide(In x) {
  if (x.find("rounding_mode")) return std::nullopt;
  return x[0] / x[1];
}

std::optional<Term> logit(In x) {
  if (x.find("eps")) return std::nullopt;
  return log(x[0] / (1 - x[0]));
}

std::optional<Term> logit_backward(In x) {
  if (x.find("eps")) return std::nullopt;
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  return where((x[1] < 0) + (x[1] > 1), kNan, x[0] / (x[1] * (1 - x[1])));
}

Term softplus(In x) {
  const Term scaled = x[0] * x[1];
  return where(scaled > x[2], x[0], log1p(exp(scaled)) / x[1]);
}

Term softplus_backward(In x) {
  const Term scaled = x[1] * x[2];
  return where(scaled > x[3], x[0], x[0] * exp(scaled) / (exp(scaled) + 1));
}

Term log_add_exp(In x) {
  const Term larger = maximum(x[0], x[1]);
  return where(equal(abs(larger), kInfinity), larger, larger + log1p(exp(-abs(x[0] - x[1]))));
}

// What torch.distributions' Bernoulli calls.
std::optional<Term> cross_entropy_with_logits(In x) {
  if (x.find("weight") || x.find("pos_weight") || x.number("reduction", 0) != 0)
    return std::nullopt;
  return (1 - x[1]) * x[0] - log_sigmoid(x[0]);
}

}  // namespace

Rules elementwise_rules() {
  const Rule first = [](In x) { return x[0]; };
  const Rule second = [](In x) { return x[1]; };
  const Rule both = [](In x) { return truth(x[0]) * truth(x[1]); };
  const Rule either = [](In x) { return truth(x[0]) + truth(x[1]); };
  const Rule just_one = [](In x) { return differs(truth(x[0]), truth(x[1])); };
  const Rule negation = [](In x) { return equal(x[0], 0); };
  return {
      {"clone", first},
      {"_to_copy", first},
      {"copy", second},
      {"fill", second},
      {"zero", [](In) { return Term(0); }},

      {"add", [](In x) { return x[0] + times_alpha(x, x[1]); }},
      {"sub", [](In x) { return x[0] - times_alpha(x, x[1]); }},
      {"rsub", [](In x) { return x[1] - times_alpha(x, x[0]); }},
      {"mul", binary(Op::kMul)},
      {"div", divide},
      {"pow", binary(Op::kPow)},
      {"neg", unary(Op::kNeg)},
      {"reciprocal", [](In x) { return 1 / x[0]; }},
      {"addcmul", [](In x) { return x[0] + x[3] * x[1] * x[2]; }},
      {"addcdiv", [](In x) { return x[0] + x[3] * x[1] / x[2]; }},
      {"lerp", [](In x) { return x[0] + x[2] * (x[1] - x[0]); }},
      {"abs", unary(Op::kAbs)},
      {"sgn", [](In x) { return sign(x[0]); }},
      {"sign", [](In x) { return sign(x[0]); }},
      {"floor", unary(Op::kFloor)},
      {"ceil", unary(Op::kCeil)},
      {"trunc", unary(Op::kTrunc)},
      {"maximum", binary(Op::kMax)},
      {"minimum", binary(Op::kMin)},
      {"clamp", clamp},
      {"clamp_min", clamp},
      {"clamp_max", clamp},

      {"sqrt", unary(Op::kSqrt)},
      {"rsqrt", [](In x) { return 1 / sqrt(x[0]); }},
      {"exp", unary(Op::kExp)},
      {"exp2", [](In x) { return Term::apply(Op::kPow, {2, x[0]}); }},
      {"expm1", unary(Op::kExpm1)},
      {"log", unary(Op::kLog)},
      {"log2", [](In x) { return log(x[0]) * std::numbers::log2e; }},
      {"log10", [](In x) { return log(x[0]) * std::numbers::log10e; }},
      {"log1p", unary(Op::kLog1p)},
      {"xlogy", [](In x) { return times_unless_zero(x[0], x[1], log(x[1])); }},
      {"special_xlog1py", [](In x) { return times_unless_zero(x[0], x[1], log1p(x[1])); }},
      {"logaddexp", log_add_exp},
      {"sin", unary(Op::kSin)},
      {"cos", unary(Op::kCos)},
      {"tan", unary(Op::kTan)},
      {"asin", unary(Op::kAsin)},
      {"acos", unary(Op::kAcos)},
      {"atan", unary(Op::kAtan)},
      {"atan2", binary(Op::kAtan2)},
      {"sinh", unary(Op::kSinh)},
      {"cosh", unary(Op::kCosh)},
      {"tanh", unary(Op::kTanh)},
      {"tanh_backward", [](In x) { return x[0] * (1 - x[1] * x[1]); }},
      {"atanh", [](In x) { return 0.5 * (log1p(x[0]) - log1p(-x[0])); }},
      {"erf", unary(Op::kErf)},
      {"erfc", unary(Op::kErfc)},
      {"lgamma", unary(Op::kLgamma)},
      {"digamma", unary(Op::kDigamma)},

      {"sigmoid", [](In x) { return sigmoid(x[0]); }},
      {"sigmoid_backward", [](In x) { return x[0] * (1 - x[1]) * x[1]; }},
      {"logit", logit},
      {"logit_backward", logit_backward},
      // Its second result is scratch space for the backward pass, whose rule does without.
      {"log_sigmoid_forward", [](In x) { return log_sigmoid(x[0]); }},
      {"log_sigmoid_backward", [](In x) { return x[0] * sigmoid_of_negative(x[1]); }},
      {"softplus", softplus},
      {"softplus_backward", softplus_backward},
      {"relu", [](In x) { return maximum(x[0], 0); }},
      {"threshold_backward", [](In x) { return where(x[1] <= x[2], 0, x[0]); }},
      {"binary_cross_entropy_with_logits", cross_entropy_with_logits},

      {"eq", binary(Op::kEqual)},
      {"ne", binary(Op::kNotEqual)},
      {"lt", binary(Op::kLess)},
      {"le", binary(Op::kLessEqual)},
      {"gt", [](In x) { return x[0] > x[1]; }},
      {"ge", [](In x) { return x[0] >= x[1]; }},
      {"isnan", [](In x) { return differs(x[0], x[0]); }},
      {"isinf", [](In x) { return equal(abs(x[0]), kInfinity); }},
      {"isposinf", [](In x) { return equal(x[0], kInfinity); }},
      {"isneginf", [](In x) { return equal(x[0], -kInfinity); }},
      {"logical_and", both},
      {"logical_or", either},
      {"logical_xor", just_one},
      {"logical_not", negation},
      {"bitwise_and", on_booleans(both)},
      {"bitwise_or", on_booleans(either)},
      {"bitwise_xor", on_booleans(just_one)},
      {"bitwise_not", on_booleans(negation)},
      {"where", [](In x) { return where(x[0], x[1], x[2]); }},
      {"masked_fill", [](In x) { return where(x[1], x[2], x[0]); }},
  };
}

}  // namespace bayesgpu::compiler
