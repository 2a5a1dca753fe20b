#include "csrc/model/structures.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>

#include <cmath>
#include <numbers>

#include "csrc/distributions/formulas.h"
#include "csrc/distributions/matrix.h"

namespace bayesgpu {
namespace {

at::Tensor head(const at::Tensor& vector) { return vector.slice(-1, 0, 1); }
at::Tensor tail(const at::Tensor& vector) { return vector.slice(-1, 1); }
at::Tensor all_but_last(const at::Tensor& vector) { return vector.slice(-1, 0, -1); }
at::Tensor last(const at::Tensor& vector) { return vector.slice(-1, -1); }
at::Tensor gaps(const at::Tensor& vector) { return tail(vector) - all_but_last(vector); }
at::Tensor sums_from_end(const at::Tensor& vector) { return vector.flip(-1).cumsum(-1).flip(-1); }

// The reflection that takes the last axis onto the direction (1, ..., 1). It keeps lengths, so no
// entry is treated differently from the others.
at::Tensor to_zero_sum(const at::Tensor& u) {
  const auto length = static_cast<double>(u.size(-1) + 1);
  const at::Tensor sum = u.sum(-1, true);
  return at::cat({u - sum * (1 / (length + std::sqrt(length))), sum * (-1 / std::sqrt(length))},
                 -1);
}

at::Tensor from_zero_sum(const at::Tensor& x) {
  return all_but_last(x) - last(x) / (1 + std::sqrt(static_cast<double>(x.size(-1))));
}

// The inverse isometric log-ratio transform (Egozcue et al., 2003).
Transformed to_simplex(const at::Tensor& u) {
  const at::Tensor logits = to_zero_sum(u);
  const at::Tensor shifted = logits - logits.detach().amax(-1, true);
  const at::Tensor weights = shifted.exp();
  const at::Tensor total = weights.sum(-1, true);
  const at::Tensor logs = shifted - total.log();
  return {{weights * total.reciprocal(), logs},
          logs.sum(-1) + 0.5 * std::log(static_cast<double>(logs.size(-1)))};
}

at::Tensor from_simplex(const at::Tensor& weights) {
  const at::Tensor logs = weights.log();
  return from_zero_sum(logs - logs.mean(-1, true));
}

struct Distances {
  at::Tensor value;
  at::Tensor log;
};

// The running sums of positive steps. Only the first can be too small to hold.
Distances accumulate(const at::Tensor& steps, const at::Tensor& log_steps) {
  const at::Tensor sums = steps.cumsum(-1);
  return {sums, at::cat({head(log_steps), tail(sums).log()}, -1)};
}

Transformed to_ordered(const Support& support, const at::Tensor& u) {
  const auto& lower = support.lower;
  const auto& upper = support.upper;
  if (lower && upper) {
    // The values cut the interval into one more piece than there are of them.
    const auto [pieces, log_jacobian] = to_simplex(u);
    const at::Tensor& logs = pieces.log_above_lower;
    const at::Tensor width = upper->tensor() - lower->tensor();
    const at::Tensor log_width = width.log();
    const Distances up = accumulate(all_but_last(pieces.value), all_but_last(logs));
    const Distances down = accumulate(tail(pieces.value).flip(-1), tail(logs).flip(-1));
    return {{(lower->tensor() + width * up.value).clamp_max(upper->tensor()), log_width + up.log,
             log_width + down.log.flip(-1)},
            log_jacobian + log_width.expand(u.sizes()).sum(-1)};
  }
  if (lower) {
    const Distances up = accumulate(u.exp(), u);
    return {{lower->tensor() + up.value, up.log}, u.sum(-1)};
  }
  if (upper) {
    const Distances down = accumulate(u.flip(-1).exp(), u.flip(-1));
    return {{upper->tensor() - down.value.flip(-1), {}, down.log.flip(-1)}, u.sum(-1)};
  }
  return {{at::cat({head(u), tail(u).exp()}, -1).cumsum(-1)}, tail(u).sum(-1)};
}

at::Tensor from_ordered(const Support& support, const at::Tensor& x) {
  std::vector<at::Tensor> steps = {gaps(x)};
  if (support.lower) steps.insert(steps.begin(), head(x - support.lower->tensor()));
  if (support.upper) steps.push_back(last(support.upper->tensor() - x));
  const at::Tensor all = at::cat(steps, -1);
  if (support.lower && support.upper) return from_simplex(all);
  return support.lower || support.upper ? all.log() : at::cat({head(x), all.log()}, -1);
}

// The entries below the diagonal of a matrix, in row-major order.
struct Triangle {
  explicit Triangle(int64_t size) : size(size) {
    for (int64_t row = 0; row < size; ++row) {
      for (int64_t column = 0; column < row; ++column) {
        places.push_back(row * size + column);
        // Under a uniform prior, a partial correlation's spread falls with the columns after it.
        scales.push_back(1 / std::sqrt(static_cast<double>(size - 1 - column)));
      }
    }
  }

  static Triangle with_entries(int64_t count) {
    return Triangle(std::lround(0.5 + std::sqrt(0.25 + 2 * static_cast<double>(count))));
  }

  // A matrix with the entries moved right by `shift` columns, and zeros elsewhere.
  at::Tensor fill(const at::Tensor& entries, int64_t shift = 0) const {
    std::vector<int64_t> sources(size * size);
    for (int64_t i = 0; i < std::ssize(places); ++i) sources[places[i] + shift] = i + 1;
    return at::constant_pad_nd(entries, {1, 0})
        .index_select(-1, at::tensor(sources))
        .unflatten(-1, {size, size});
  }

  int64_t size;
  std::vector<int64_t> places;
  std::vector<double> scales;
};

// Rows of length 1, from partial correlations tanh(u) (Lewandowski, Kurowicka and Joe, 2009).
Transformed to_correlation_factor(const at::Tensor& position) {
  const Triangle triangle = Triangle::with_entries(position.size(-1));
  const at::Tensor scales = at::tensor(triangle.scales);
  const at::Tensor u = position * scales;
  const FoldedLogit folded(u * 2);
  // log(1 - tanh(u)^2) / 2, and from it the log of the length that each row has left.
  const at::Tensor log_rest = folded.log_odds * 0.5 - folded.odds.log1p() + std::numbers::ln2;
  const at::Tensor log_left = triangle.fill(log_rest, 1).cumsum(-1);
  const at::Tensor factor =
      (triangle.fill(u.tanh()) + at::eye(triangle.size, at::kDouble)) * log_left.exp();
  // Each entry counts twice for its own tanh, and once for each later one in its row.
  std::vector<double> counts;
  counts.reserve(triangle.places.size());
  for (const int64_t place : triangle.places) {
    const int64_t row = place / triangle.size;
    counts.push_back(static_cast<double>(1 + row - place % triangle.size));
  }
  return {{.value = factor, .factor = factor, .log_diagonal = diagonal_of(log_left)},
          (log_rest * at::tensor(counts)).sum(-1) + scales.log().sum()};
}

// Rows need not have length 1.
at::Tensor from_correlation_factor(const at::Tensor& factor) {
  const Triangle triangle(factor.size(-1));
  const at::Tensor places = at::tensor(triangle.places);
  const at::Tensor later = sums_from_end(factor.square()).flatten(-2).index_select(-1, places + 1);
  return (factor.flatten(-2).index_select(-1, places) / later.sqrt()).asinh() /
         at::tensor(triangle.scales);
}

// Log standard deviations and then a correlation, so that the units of the data change only the
// former.
Transformed to_covariance_factor(const at::Tensor& u) {
  const int64_t size = Triangle::with_entries(u.size(-1)).size - 1;
  const at::Tensor log_sd = u.slice(-1, 0, size);
  const auto [correlation, log_jacobian] = to_correlation_factor(u.slice(-1, size));
  const at::Tensor factor = log_sd.exp().unsqueeze(-1) * correlation.factor;
  const at::Tensor row_lengths = at::arange(1, size + 1, at::kDouble);
  return {{.value = factor, .factor = factor, .log_diagonal = log_sd + correlation.log_diagonal},
          log_jacobian + (row_lengths * log_sd - correlation.log_diagonal).sum(-1)};
}

at::Tensor from_covariance_factor(const at::Tensor& factor) {
  return at::cat({factor.square().sum(-1).log() / 2, from_correlation_factor(factor)}, -1);
}

Transformed multiply_out(Transformed result, bool is_correlation) {
  Variate& x = result.variate;
  const int64_t size = x.factor.size(-1);
  const at::Tensor rows_below = at::arange(size - 1, -1, -1, at::kDouble);
  x.value = x.factor.matmul(x.factor.mT());
  if (is_correlation) {
    // Exactly 1, so that diagnostics see a constant and not rounding noise.
    x.value = at::where(at::eye(size, at::kBool), 1.0, x.value);
    result.log_jacobian = result.log_jacobian + (rows_below * x.log_diagonal).sum(-1);
  } else {
    result.log_jacobian = result.log_jacobian + ((rows_below + 1) * x.log_diagonal).sum(-1) +
                          static_cast<double>(size) * std::numbers::ln2;
  }
  return result;
}

}  // namespace

Transformed transform_structure(const Support& support, const at::Tensor& position) {
  switch (support.structure) {
    case Structure::kNone:
      break;
    case Structure::kOrdered:
      return to_ordered(support, position);
    case Structure::kSimplex:
      return to_simplex(position);
    case Structure::kSumToZero:
      return {{to_zero_sum(position)}};
    case Structure::kCovariance:
      return multiply_out(to_covariance_factor(position), /*is_correlation=*/false);
    case Structure::kCorrelation:
      return multiply_out(to_correlation_factor(position), /*is_correlation=*/true);
    case Structure::kCovarianceCholesky:
      return to_covariance_factor(position);
    case Structure::kCorrelationCholesky:
      return to_correlation_factor(position);
  }
  return {{position}};
}

at::Tensor unconstrain_structure(const Support& support, const at::Tensor& value) {
  switch (support.structure) {
    case Structure::kNone:
      break;
    case Structure::kOrdered:
      return from_ordered(support, value);
    case Structure::kSimplex:
      return from_simplex(value);
    case Structure::kSumToZero:
      return from_zero_sum(value);
    case Structure::kCovariance:
      return from_covariance_factor(factorise(value).lower);
    case Structure::kCorrelation:
      return from_correlation_factor(factorise(value).lower);
    case Structure::kCovarianceCholesky:
      return from_covariance_factor(value);
    case Structure::kCorrelationCholesky:
      return from_correlation_factor(value);
  }
  return value;
}

}  // namespace bayesgpu
