#include <ATen/ExpandUtils.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/unique_dim.h>
#include <bayesgpu/multivariate.h>
#include <c10/core/GradMode.h>
#include <c10/util/accumulate.h>

#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constants.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/known.h"
#include "csrc/distributions/matrix.h"
#include "csrc/distributions/random.h"
#include "csrc/distributions/special.h"

// Distributions of real vectors.

namespace bayesgpu {
namespace {

using Shape = at::IntArrayRef;

// What a density needs of a vector and a scale matrix.
struct Distance {
  at::Tensor squared;
  /// Of the matrix's Cholesky factor.
  at::Tensor log_determinant;
  Operand entries;
};

Distance of_whitened(const at::Tensor& whitened, const at::Tensor& log_determinant) {
  return {whitened.square().sum(-1), log_determinant, static_cast<double>(whitened.size(-1))};
}

int64_t vector_count(const at::Tensor& matrix, const at::Tensor& deviation) {
  return c10::multiply_integers(
      at::infer_size_dimvector(batch_of(matrix.sizes(), 2), batch_of(deviation.sizes(), 1)));
}

Distance distance(const Factor& factor, const at::Tensor& deviation) {
  const int64_t vectors = vector_count(factor.lower, deviation);

  // With more vectors than it has columns, inverting a factor once leaves each row a plain product.
  const bool shared = vectors * deviation.size(-1) > factor.lower.numel();
  return of_whitened(
      shared ? apply(factor.inverse(), deviation)
             : at::linalg_solve_triangular(factor.lower, deviation.unsqueeze(-1), /*upper=*/false)
                   .squeeze(-1),
      factor.log_determinant());
}

// For a matrix that serves one vector, as in a Gaussian process. The closed forms of the slopes
// take a sixth of the work of autograd's way back through the factorisation.
Distance distance_with_slopes(const at::Tensor& matrix, const at::Tensor& deviation) {
  const Factor factor = factorise(matrix.detach());
  const at::Tensor whitened =
      at::linalg_solve_triangular(factor.lower, deviation.unsqueeze(-1), /*upper=*/false);
  const at::Tensor weights =
      at::linalg_solve_triangular(factor.lower.mT(), whitened.detach(), /*upper=*/true);
  // A failed factor can have a pivot of 0, for which the inverse would throw.
  const at::Tensor precision =
      at::where(per_event(factor.log_determinant().isfinite(), 2), factor.lower, 1.0)
          .cholesky_inverse();
  const at::Tensor change = matrix - matrix.detach();
  Distance found = of_whitened(whitened.squeeze(-1),
                               factor.log_determinant() + 0.5 * (change * precision).sum({-2, -1}));
  found.squared = found.squared - (change * weights * weights.mT()).sum({-2, -1});
  return found;
}

// Of the entries that are present, whose covariance is the matrix without the others' rows and
// columns. Those become the identity's, which adds nothing.
Distance marginal_distance(const at::Tensor& matrix, const at::Tensor& deviation,
                           const at::Tensor& missing) {
  const int64_t size = matrix.size(-1);
  const auto without = [&](const at::Tensor& gone) {
    const at::Tensor crossed = gone.unsqueeze(-1).logical_or(gone.unsqueeze(-2));
    return factorise(at::where(crossed, at::eye(size, matrix.options()), matrix));
  };
  const at::Tensor kept = at::where(missing, 0.0, deviation);
  const Operand entries = missing.logical_not().sum(-1);
  if (matrix.dim() > 2) {
    const Distance found = distance(without(missing), kept);
    return {found.squared, found.log_determinant, entries};
  }
  // Rows that lack the same entries share a factor.
  const auto [patterns, pattern_of_row, counts] = at::unique_dim(
      missing.reshape({-1, size}).to(at::kLong), 0, /*sorted=*/true, /*return_inverse=*/true);
  const Factor factor = without(patterns != 0);
  const Shape rows = batch_of(missing.sizes(), 1);
  const at::Tensor inverse =
      factor.inverse().index_select(0, pattern_of_row).reshape(joined(rows, {size, size}));
  return {apply(inverse, kept).square().sum(-1),
          factor.log_determinant().index_select(0, pattern_of_row).view(rows), entries};
}

// The last two arguments of the families below are a location and a matrix.
const at::Tensor& location(const Arguments& a) { return a[a.size() - 2].tensor(); }

at::Tensor deviation_of(const Variate& x, const Arguments& a) {
  return (x.missing.defined() ? at::where(x.missing, 0.0, x.value) : x.value) - location(a);
}

Distance under_factor(const Factor& factor, const Variate& x, const Arguments& a) {
  if (!x.missing.defined()) return distance(factor, deviation_of(x, a));
  const at::Tensor lower = factor.checked();
  return marginal_distance(lower.matmul(lower.mT()), deviation_of(x, a), x.missing);
}

Distance under_covariance(const Variate& x, const Arguments& a) {
  constexpr int64_t kSmallMatrix = 4;
  const at::Tensor& matrix = a.back().tensor();
  const int64_t size = matrix.size(-1);
  if (size > kSmallMatrix && !x.missing.defined() && c10::GradMode::is_enabled() &&
      KnownTensors::about(matrix).structure == Structure::kNone) {
    const at::Tensor deviation = deviation_of(x, a);
    if (vector_count(matrix, deviation) * size * size == matrix.numel()) {
      return distance_with_slopes(matrix, deviation);
    }
  }
  return under_factor(factorise(matrix), x, a);
}

Distance under_cholesky(const Variate& x, const Arguments& a) {
  return under_factor(as_factor(a.back().tensor()), x, a);
}

Distance under_precision(const Variate& x, const Arguments& a) {
  const Factor factor = factorise(a.back().tensor());
  if (!x.missing.defined()) {
    return of_whitened(apply(factor.lower.mT(), deviation_of(x, a)), -factor.log_determinant());
  }
  const at::Tensor inverse = Factor{factor.checked()}.inverse();
  return marginal_distance(inverse.mT().matmul(inverse), deviation_of(x, a), x.missing);
}

at::Tensor normal(const Distance& d) {
  return (-kLogRoot2Pi * d.entries.tensor() - d.log_determinant).sub(d.squared, 0.5);
}

Family vector_family(Family family) {
  family.support = [](const Arguments& /*a*/) { return Support(); };
  family.event_shape = [name = family.name, arguments = family.arguments](const Arguments& a) {
    const int64_t size = square_size(name.c_str(), arguments.back().name.c_str(), a.back());
    const int64_t length = with_axes(location(a), 1).size(-1);
    if (length != size && length != 1) {
      throw std::invalid_argument(c10::str(name, ": ", arguments[a.size() - 2].name, " has shape ",
                                           location(a).sizes(), " but ", arguments.back().name,
                                           " has shape ", a.back().tensor().sizes(),
                                           ". Their last axes must have one length."));
    }
    return at::DimVector{size};
  };
  family.marginalises = true;
  return family;
}

// `root` gives a matrix whose product with its transpose is the covariance.
std::shared_ptr<const Family> define_normal(const char* name, const char* matrix, Domain domain,
                                            Distance (*measure)(const Variate&, const Arguments&),
                                            at::Tensor (*root)(const at::Tensor&)) {
  return define(vector_family(
      {.name = name,
       .arguments = {{"mean", Domain::kReal, false, 1}, {matrix, domain, true, 2}},
       .log_prob = [=](const Variate& x, const Arguments& a) { return normal(measure(x, a)); },
       .draw =
           [=](const Arguments& a, Shape shape, const at::Generator& generator) {
             return location(a) + apply(root(a[1].tensor()), random::normal(shape, generator));
           }}));
}

const auto kMultiNormal =
    define_normal("MultiNormal", "covariance", Domain::kPositiveDefinite, under_covariance,
                  [](const at::Tensor& matrix) { return factorise(matrix).lower; });

const auto kMultiNormalCholesky =
    define_normal("MultiNormalCholesky", "cholesky", Domain::kCholeskyFactor, under_cholesky,
                  [](const at::Tensor& lower) { return lower; });

const auto kMultiNormalPrecision =
    define_normal("MultiNormalPrecision", "precision", Domain::kPositiveDefinite, under_precision,
                  [](const at::Tensor& matrix) { return factorise(matrix).inverse().mT(); });

at::Tensor multi_student_t(const Variate& x, const Arguments& a) {
  const Distance d = under_covariance(x, a);
  const at::Tensor& df = a[0].tensor();
  const at::Tensor half_df = df * 0.5;
  const at::Tensor half_entries = d.entries.tensor() * 0.5;
  return log_rising(half_df, half_entries) - half_entries * (half_df.log() + 2 * kLogRoot2Pi) -
         d.log_determinant - (half_df + half_entries) * (d.squared * df.reciprocal()).log1p();
}

at::Tensor draw_multi_student_t(const Arguments& a, Shape shape, const at::Generator& generator) {
  const at::Tensor half_df = a[0].tensor() / 2;
  const at::Tensor log_precision =
      random::log_gamma(half_df, batch_of(shape, 1), generator) - half_df.log();
  return location(a) + apply(factorise(a[2].tensor()).lower, random::normal(shape, generator)) *
                           (log_precision / -2).exp().unsqueeze(-1);
}

const auto kMultiStudentT =
    define(vector_family({.name = "MultiStudentT",
                          .arguments = {{"df", Domain::kPositive, true},
                                        {"loc", Domain::kReal, false, 1},
                                        {"scale", Domain::kPositiveDefinite, true, 2}},
                          .log_prob = multi_student_t,
                          .draw = draw_multi_student_t}));

// A density on the plane of vectors that sum to zero, which has one dimension fewer.
at::Tensor zero_sum_normal(const Variate& x, const Arguments& a) {
  const at::Tensor& scale = a[0].tensor();
  const auto dimensions = static_cast<double>(x.value.size(-1) - 1);
  return normal({x.value.square().sum(-1) / scale.square(), dimensions * scale.log(), dimensions});
}

const auto kZeroSumNormal = define(
    {.name = "ZeroSumNormal",
     .arguments = {{"scale", Domain::kPositive, true}},
     .support = [](const Arguments& /*a*/) { return Support{.structure = Structure::kSumToZero}; },
     .log_prob = zero_sum_normal,
     .draw =
         [](const Arguments& a, Shape shape, const at::Generator& generator) {
           const at::Tensor entries = random::normal(shape, generator);
           return (entries - entries.mean(-1, true)) * per_event(a[0].tensor(), 1);
         },
     .event_shape = [](const Arguments& /*a*/) { return at::DimVector{Family::kAnyLength}; }});

}  // namespace

MultiNormal::MultiNormal(const Operand& mean, const Operand& covariance)
    : Distribution(kMultiNormal, {mean, covariance}) {}

MultiNormalCholesky::MultiNormalCholesky(const Operand& mean, const Operand& cholesky)
    : Distribution(kMultiNormalCholesky, {mean, cholesky}) {}

MultiNormalPrecision::MultiNormalPrecision(const Operand& mean, const Operand& precision)
    : Distribution(kMultiNormalPrecision, {mean, precision}) {}

MultiStudentT::MultiStudentT(const Operand& df, const Operand& loc, const Operand& scale)
    : Distribution(kMultiStudentT, {df, loc, scale}) {}

ZeroSumNormal::ZeroSumNormal(const Operand& scale) : Distribution(kZeroSumNormal, {scale}) {}

}  // namespace bayesgpu
