#pragma once
#include <bayesgpu/distribution.h>

#include <optional>
#include <vector>

// Distributions with a vector argument or a vector or matrix value. Those lie on the last axes, and
// all axes before them broadcast. Categories and states are 0-based.

namespace bayesgpu {

struct Categorical : Distribution {
  explicit Categorical(const Operand& probs);
};

/// The probabilities are softmax(logits).
struct CategoricalLogit : Distribution {
  explicit CategoricalLogit(const Operand& logits);
};

/// P(X <= k) is sigmoid(cutpoints[k] - predictor). There is one more category than cutpoints.
struct OrderedLogistic : Distribution {
  OrderedLogistic(const Operand& predictor, const Operand& cutpoints);
};

/// A vector of counts. Their sum, `trials`, is needed only to draw.
struct Multinomial : Distribution {
  explicit Multinomial(const Operand& probs, const std::optional<Operand>& trials = {});
};

struct DirichletMultinomial : Distribution {
  explicit DirichletMultinomial(const Operand& concentration,
                                const std::optional<Operand>& trials = {});
};

/// A single concentration serves all entries, whose number the site's shape then gives.
struct Dirichlet : Distribution {
  explicit Dirichlet(const Operand& concentration);
};

struct MultiNormal : Distribution {
  MultiNormal(const Operand& mean, const Operand& covariance);
};

/// The covariance is `cholesky @ cholesky.T`.
struct MultiNormalCholesky : Distribution {
  MultiNormalCholesky(const Operand& mean, const Operand& cholesky);
};

struct MultiNormalPrecision : Distribution {
  MultiNormalPrecision(const Operand& mean, const Operand& precision);
};

struct MultiStudentT : Distribution {
  MultiStudentT(const Operand& df, const Operand& loc, const Operand& scale);
};

/// Normal(0, scale) entries less their mean. The site's shape gives their number.
struct ZeroSumNormal : Distribution {
  explicit ZeroSumNormal(const Operand& scale);
};

/// Correlation matrices with density proportional to det^(eta - 1).
struct LKJ : Distribution {
  LKJ(int64_t dim, const Operand& eta);
};

/// The lower Cholesky factor of an LKJ matrix.
struct LKJCholesky : Distribution {
  LKJCholesky(int64_t dim, const Operand& eta);
};

struct Wishart : Distribution {
  Wishart(const Operand& df, const Operand& scale);
};

struct InverseWishart : Distribution {
  InverseWishart(const Operand& df, const Operand& scale);
};

// Constraints that add nothing to the density, as Flat does. The site's shape gives their size.
// Ordered(Flat()) and Ordered(Flat(0)) are the ordered and positive ordered ones.

struct FlatSimplex : Distribution {
  FlatSimplex();
};

struct FlatSumToZero : Distribution {
  FlatSumToZero();
};

struct FlatCovariance : Distribution {
  FlatCovariance();
};

struct FlatCorrelation : Distribution {
  FlatCorrelation();
};

struct FlatCovarianceCholesky : Distribution {
  FlatCovarianceCholesky();
};

struct FlatCorrelationCholesky : Distribution {
  FlatCorrelationCholesky();
};

/// The product of `dist`'s densities, restricted to increasing values on the last axis, and not
/// normalised again. Bounds must be the same along that axis.
struct Ordered : Distribution {
  explicit Ordered(const Distribution& dist);
};

/// `weights[..., K]` sum to 1. There are K components, or one whose last batch axis is K.
struct Mixture : Distribution {
  Mixture(const Operand& weights, const Distribution& components);
  Mixture(const Operand& weights, const std::vector<Distribution>& components);
};

/// A series of T steps, with its K hidden states summed out.
///
/// `initial[..., K]` are the first step's probabilities. Row i of `transition[K, K]` holds those
/// after state i; `transition[..., T, K, K]` leads into each step, and its first is not used.
/// `emission` is one distribution whose batch broadcasts to `[..., T, K]`, or K whose batches
/// broadcast to `[..., T]`.
struct HiddenMarkov : Distribution {
  HiddenMarkov(const Operand& initial, const Operand& transition, const Distribution& emission);
  HiddenMarkov(const Operand& initial, const Operand& transition,
               const std::vector<Distribution>& emission);
};

/// The probability of each of a Mixture's components, or of a HiddenMarkov's states at each step,
/// given all of `value`, on a new last axis. NaN entries of `value` tell nothing.
at::Tensor state_probs(const Distribution& dist, const Operand& value);

}  // namespace bayesgpu
