#include <ATen/ops/arange.h>
#include <ATen/ops/diag_embed.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <bayesgpu/multivariate.h>

#include <limits>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constants.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/matrix.h"
#include "csrc/distributions/random.h"
#include "csrc/distributions/special.h"

// Distributions of covariance and correlation matrices.

namespace bayesgpu {
namespace {

using Shape = at::IntArrayRef;

at::Tensor count_up(int64_t length, const at::Tensor& like) {
  return at::arange(length, like.options());
}

Factor factor_of(const Variate& x) {
  return x.factor.defined() ? Factor{x.factor, x.log_diagonal} : factorise(x.value);
}

// Exactly symmetric.
at::Tensor times_transpose(const at::Tensor& root) {
  const at::Tensor product = root.matmul(root.mT());
  return (product + product.mT()) / 2;
}

// The Cholesky factor of a Wishart matrix whose scale is the identity (Bartlett, 1933).
at::Tensor draw_bartlett(const at::Tensor& df, Shape shape, const at::Generator& generator) {
  const at::Tensor below = random::normal(shape, generator).tril(-1);
  const at::Tensor row_df = per_event(df, 1) - count_up(shape.back(), below);
  if ((row_df <= 0).any().item<bool>()) {
    throw std::invalid_argument(
        c10::str("Nothing can be drawn from a Wishart or its inverse unless df is above ",
                 shape.back() - 1, ". Raise it."));
  }
  const at::Tensor log_gammas = random::log_gamma(row_df / 2, batch_of(shape, 1), generator);
  const at::Tensor diagonal = ((log_gammas + kLog2) / 2).exp();
  return below + at::diag_embed(diagonal.clamp_min(std::numeric_limits<double>::min()));
}

at::Tensor lkj(const at::Tensor& log_diagonal, const at::Tensor& eta) {
  const int64_t size = log_diagonal.size(-1);
  // Lewandowski, Kurowicka and Joe (2009), equation 16, with its beta functions cancelled down.
  const at::Tensor halves = count_up(size, log_diagonal) / 2;
  const at::Tensor first = per_event(eta, 1) + (static_cast<double>(size - 1) / 2 - halves);
  const at::Tensor log_constant = (log_rising(first, halves) - halves * kLogPi).sum(-1);
  return log_constant + 2 * (eta - 1) * log_diagonal.sum(-1);
}

at::Tensor lkj_cholesky(const Variate& x, const Arguments& a) {
  const at::Tensor logs = x.factor.defined() ? x.log_diagonal : diagonal_of(x.value).log();
  const int64_t size = logs.size(-1);
  return lkj(logs, a[1].tensor()) + ((size - 1 - count_up(size, logs)) * logs).sum(-1);
}

// The correlations of a Wishart matrix are LKJ.
at::Tensor draw_lkj_cholesky(const Arguments& a, Shape shape, const at::Generator& generator) {
  const at::Tensor root = draw_bartlett(2 * a[1].tensor() + (shape.back() - 1), shape, generator);
  return root / root.square().sum(-1, true).sqrt();
}

std::shared_ptr<const Family> define_lkj(Family family, Structure structure) {
  family.arguments = {{"dim"}, {"eta", Domain::kPositive}};
  family.support = [structure](const Arguments& /*a*/) { return Support{.structure = structure}; };
  family.event_shape = [name = family.name](const Arguments& a) {
    const auto size = static_cast<int64_t>(a[0].number().value_or(0));
    if (size < 1) {
      throw std::invalid_argument(
          c10::str(name, ": dim is ", size, ". Give the number of the matrix's rows, then eta."));
    }
    return at::DimVector{size, size};
  };
  auto shared = std::make_shared<const Family>(family);
  offer({family.name,
         {{"dim", Constructor::Kind::kInteger}, {"eta"}},
         [shared](const Constructor::Arguments& a) {
           const auto size = static_cast<double>(std::get<int64_t>(a[0]));
           return Distribution(shared, {size, std::get<Operand>(a[1])});
         }});
  return shared;
}

const auto kLkj = define_lkj(
    {.name = "LKJ",
     .log_prob = [](const Variate& x,
                    const Arguments& a) { return lkj(factor_of(x).log_diagonal, a[1].tensor()); },
     .draw =
         [](const Arguments& a, Shape shape, const at::Generator& generator) {
           at::Tensor matrix = times_transpose(draw_lkj_cholesky(a, shape, generator));
           diagonal_of(matrix).fill_(1);
           return matrix;
         }},
    Structure::kCorrelation);

const auto kLkjCholesky =
    define_lkj({.name = "LKJCholesky", .log_prob = lkj_cholesky, .draw = draw_lkj_cholesky},
               Structure::kCorrelationCholesky);

// What the Wishart and its inverse share, with the trace of bottom^-1 @ top. NaN unless df is large
// enough.
at::Tensor wishart_kernel(const at::Tensor& df, const Factor& top, const Factor& bottom) {
  const at::Tensor steps = count_up(top.lower.size(-1), top.lower);
  const auto size = static_cast<double>(steps.numel());
  const at::Tensor log_multivariate_gamma =
      ((per_event(df, 1) - steps) / 2).lgamma().sum(-1) + size * (size - 1) / 4 * kLogPi;
  const at::Tensor ratio = at::linalg_solve_triangular(bottom.lower, top.lower, /*upper=*/false);
  const at::Tensor log_ratio = top.log_determinant() - bottom.log_determinant();
  return df * (log_ratio - size / 2 * kLog2) - ratio.square().sum({-2, -1}) / 2 -
         log_multivariate_gamma +
         at::where(df > size - 1, 0.0, std::numeric_limits<double>::quiet_NaN());
}

std::shared_ptr<const Family> define_wishart(const char* name, bool inverse) {
  return define(
      {.name = name,
       .arguments = {{"df", Domain::kPositive, true},
                     {"scale", Domain::kPositiveDefinite, true, 2}},
       .support =
           [](const Arguments& /*a*/) { return Support{.structure = Structure::kCovariance}; },
       .log_prob =
           [inverse](const Variate& x, const Arguments& a) {
             const Factor value = factor_of(x);
             const Factor scale = factorise(a[1].tensor());
             return wishart_kernel(a[0].tensor(), inverse ? scale : value,
                                   inverse ? value : scale) -
                    (value.lower.size(-1) + 1) * value.log_determinant();
           },
       .draw =
           [inverse](const Arguments& a, Shape shape, const at::Generator& generator) {
             const at::Tensor root = draw_bartlett(a[0].tensor(), shape, generator);
             return times_transpose(
                 factorise(a[1].tensor())
                     .lower.matmul(inverse ? Factor{root}.inverse().mT() : root));
           },
       .event_shape =
           [name](const Arguments& a) {
             const int64_t size = square_size(name, "scale", a[1]);
             if (const auto df = a[0].number(); df && *df <= static_cast<double>(size - 1)) {
               throw std::invalid_argument(c10::str(name, ": df is ", *df, ", but must be above ",
                                                    size - 1, " for ", size, " rows. Raise it."));
             }
             return at::DimVector{size, size};
           }});
}

const auto kWishart = define_wishart("Wishart", /*inverse=*/false);
const auto kInverseWishart = define_wishart("InverseWishart", /*inverse=*/true);

}  // namespace

LKJ::LKJ(int64_t dim, const Operand& eta) : Distribution(kLkj, {static_cast<double>(dim), eta}) {}

LKJCholesky::LKJCholesky(int64_t dim, const Operand& eta)
    : Distribution(kLkjCholesky, {static_cast<double>(dim), eta}) {}

Wishart::Wishart(const Operand& df, const Operand& scale) : Distribution(kWishart, {df, scale}) {}

InverseWishart::InverseWishart(const Operand& df, const Operand& scale)
    : Distribution(kInverseWishart, {df, scale}) {}

}  // namespace bayesgpu
