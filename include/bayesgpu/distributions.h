#pragma once
#include <bayesgpu/distribution.h>

#include <optional>

// Arguments follow Stan's order and parameterisation. Densities keep their normalising constants.

namespace bayesgpu {

struct Normal : Distribution {
  Normal(const Operand& mean, const Operand& sd);
};

struct HalfNormal : Distribution {
  explicit HalfNormal(const Operand& scale);
};

/// The variate's logarithm is Normal(log_mean, log_sd).
struct LogNormal : Distribution {
  LogNormal(const Operand& log_mean, const Operand& log_sd);
};

struct SkewNormal : Distribution {
  SkewNormal(const Operand& loc, const Operand& scale, const Operand& shape);
};

struct Cauchy : Distribution {
  Cauchy(const Operand& loc, const Operand& scale);
};

struct HalfCauchy : Distribution {
  explicit HalfCauchy(const Operand& scale);
};

struct StudentT : Distribution {
  StudentT(const Operand& df, const Operand& loc, const Operand& scale);
};

struct HalfStudentT : Distribution {
  HalfStudentT(const Operand& df, const Operand& scale);
};

struct Laplace : Distribution {
  Laplace(const Operand& loc, const Operand& scale);
};

struct Logistic : Distribution {
  Logistic(const Operand& loc, const Operand& scale);
};

/// Of a maximum: the long tail is on the right.
struct Gumbel : Distribution {
  Gumbel(const Operand& loc, const Operand& scale);
};

/// An observed angle may be in any turn. Parameters, draws and the CDF are on [-pi, pi].
struct VonMises : Distribution {
  VonMises(const Operand& loc, const Operand& concentration);
};

struct Uniform : Distribution {
  Uniform(const Operand& lower, const Operand& upper);
};

struct Exponential : Distribution {
  explicit Exponential(const Operand& rate);
};

struct Gamma : Distribution {
  Gamma(const Operand& shape, const Operand& rate);
};

struct InverseGamma : Distribution {
  InverseGamma(const Operand& shape, const Operand& scale);
};

struct ChiSquared : Distribution {
  explicit ChiSquared(const Operand& df);
};

struct F : Distribution {
  F(const Operand& df1, const Operand& df2);
};

struct Weibull : Distribution {
  Weibull(const Operand& shape, const Operand& scale);
};

struct Pareto : Distribution {
  Pareto(const Operand& minimum, const Operand& shape);
};

struct Beta : Distribution {
  Beta(const Operand& alpha, const Operand& beta);
};

/// Adds nothing to the density. A bound that is `{}` or an infinite number is absent.
struct Flat : Distribution {
  explicit Flat(const std::optional<Operand>& lower = {}, const std::optional<Operand>& upper = {});
};

struct Bernoulli : Distribution {
  explicit Bernoulli(const Operand& prob);
};

struct BernoulliLogit : Distribution {
  explicit BernoulliLogit(const Operand& logit);
};

struct Binomial : Distribution {
  Binomial(const Operand& trials, const Operand& prob);
};

struct BinomialLogit : Distribution {
  BinomialLogit(const Operand& trials, const Operand& logit);
};

struct BetaBinomial : Distribution {
  BetaBinomial(const Operand& trials, const Operand& alpha, const Operand& beta);
};

/// The successes among `draws` taken without replacement from `successes + failures` items.
struct Hypergeometric : Distribution {
  Hypergeometric(const Operand& draws, const Operand& successes, const Operand& failures);
};

struct Poisson : Distribution {
  explicit Poisson(const Operand& rate);
};

struct PoissonLog : Distribution {
  explicit PoissonLog(const Operand& log_rate);
};

/// A Poisson whose rate is Gamma(alpha, beta).
struct NegativeBinomial : Distribution {
  NegativeBinomial(const Operand& alpha, const Operand& beta);
};

/// The variance is mean + mean^2 / phi.
struct NegativeBinomial2 : Distribution {
  NegativeBinomial2(const Operand& mean, const Operand& phi);
};

struct NegativeBinomial2Log : Distribution {
  NegativeBinomial2Log(const Operand& log_mean, const Operand& phi);
};

/// The failures before the first success.
struct Geometric : Distribution {
  explicit Geometric(const Operand& prob);
};

/// `dist` given that its value is within the bounds, which are inclusive. Always divides by the
/// retained mass. A bound that is `{}` or infinite is absent.
struct Truncated : Distribution {
  explicit Truncated(const Distribution& dist, const std::optional<Operand>& lower = {},
                     const std::optional<Operand>& upper = {});
};

/// Rows set in the mask `right` are known only to exceed their value, and rows set in `left` to be
/// at most their value. Draws are uncensored.
struct Censored : Distribution {
  explicit Censored(const Distribution& dist, const std::optional<Operand>& right = {},
                    const std::optional<Operand>& left = {});
};

/// 0 with probability `prob`, and otherwise a value of `dist`, which may be 0 too.
struct ZeroInflated : Distribution {
  ZeroInflated(const Operand& prob, const Distribution& dist);
};

}  // namespace bayesgpu
