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

struct Cauchy : Distribution {
  Cauchy(const Operand& loc, const Operand& scale);
};

struct HalfCauchy : Distribution {
  explicit HalfCauchy(const Operand& scale);
};

struct StudentT : Distribution {
  StudentT(const Operand& df, const Operand& loc, const Operand& scale);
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

struct Poisson : Distribution {
  explicit Poisson(const Operand& rate);
};

struct PoissonLog : Distribution {
  explicit PoissonLog(const Operand& log_rate);
};

}  // namespace bayesgpu
