#include "csrc/approximate/curvature.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "csrc/approximate/search.h"
#include "kernels/platform.h"

namespace bayesgpu::approximate {
namespace {

using Indices = std::vector<int64_t>;

/// In standard deviations: short enough for any smooth peak to be quadratic, and long enough for
/// rounding not to matter.
constexpr double kProbeDistance = 0.03;
/// Beyond this inflation of a variance by correlations, Cholesky's success proves nothing.
constexpr double kTrustedInflation = 1e7;
/// A logarithm or logit with a larger standard deviation is probably at its bound.
constexpr double kTrustedLogScale = 30;
/// A lone coordinate without curvature has no scale, so anything that depends on it must notice.
constexpr double kUnknownScale = 1e3;

Indices all_of(int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Fills these rows of the negated Hessian.
void difference_rows(Evaluator& evaluator, const Vector& centre, std::span<const int64_t> rows,
                     const Vector& steps, std::span<double> hessian) {
  const size_t dim = centre.size();
  Vector positions;
  for (const int64_t i : rows) {
    for (const double step : {-steps[i], steps[i]}) {
      positions.insert(positions.end(), centre.begin(), centre.end());
      positions[positions.size() - dim + i] += step;
    }
  }
  Vector values(2 * rows.size());
  Vector gradients(positions.size());
  evaluator.evaluate_rows(positions, values, gradients);
  for (size_t k = 0; k < rows.size(); ++k) {
    const size_t i = rows[k];
    const size_t below = 2 * k * dim;
    const size_t above = below + dim;
    const bool is_inside = std::isfinite(values[2 * k] + values[2 * k + 1]);
    const double per_step = is_inside ? 1 / (positions[above + i] - positions[below + i]) : NAN;
    for (size_t j = 0; j < dim; ++j) {
      hessian[i * dim + j] = (gradients[below + j] - gradients[above + j]) * per_step;
    }
  }
}

/// The negated Hessian, as `matrix[i][j] / (scales[i] * scales[j])`.
struct ScaledHessian {
  /// With a unit diagonal where the scale is finite.
  at::Tensor matrix;
  /// Conditional standard deviations; not finite without curvature.
  Vector scales;
};

ScaledHessian take_hessian(Evaluator& evaluator, const Vector& centre) {
  constexpr int kMostPasses = 3;
  constexpr size_t kRowsAtOnce = 128;
  const int64_t dim = evaluator.dim();
  ScaledHessian result{at::empty({dim, dim}, at::kDouble), Vector(dim)};
  const std::span matrix = entries_of(result.matrix);
  Vector steps(dim);
  for (int64_t i = 0; i < dim; ++i) steps[i] = 1e-5 * std::max(1.0, std::abs(centre[i]));
  Indices rows = all_of(dim);
  for (int pass = 0; pass < kMostPasses && !rows.empty(); ++pass) {
    for (size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
      const size_t count = std::min(kRowsAtOnce, rows.size() - first);
      difference_rows(evaluator, centre, std::span(rows).subspan(first, count), steps, matrix);
    }
    // A step must be short beside the scale that it has just revealed.
    std::erase_if(rows, [&](int64_t i) {
      const double scale = 1 / std::sqrt(std::abs(matrix[i * dim + i]));
      if (steps[i] <= 1e-2 * scale) return true;
      steps[i] = std::max(scale > 0 ? 1e-4 * scale : 1e-3 * steps[i], 1e-14 * std::abs(centre[i]));
      return false;
    });
  }
  Vector& scales = result.scales;
  for (int64_t i = 0; i < dim; ++i) scales[i] = 1 / std::sqrt(matrix[i * dim + i]);
  result.matrix = (result.matrix + result.matrix.t()).contiguous();
  const std::span sums = entries_of(result.matrix);
  for (int64_t i = 0; i < dim; ++i) {
    for (int64_t j = 0; j < dim; ++j) {
      const double entry = sums[i * dim + j] * scales[i] * scales[j] / 2;
      sums[i * dim + j] = std::isfinite(entry) ? entry : 0;
    }
  }
  return result;
}

class Analysis {
 public:
  Analysis(Evaluator& evaluator, const Point& optimum, uint64_t seed)
      : evaluator_(evaluator),
        optimum_(optimum),
        seed_(seed),
        dim_(evaluator.dim()),
        hessian_(take_hessian(evaluator, optimum.position)),
        kept_(all_of(dim_)) {
    result_.loose = at::empty({0, dim_}, at::kDouble);
  }

  Curvature curvature() && {
    const auto is_trusted = [&](int64_t i) {
      return hessian_.scales[i] < (evaluator_.constrained()[i] ? kTrustedLogScale : HUGE_VAL);
    };
    if (std::ranges::all_of(kept_, is_trusted) && factorise()) return std::move(result_);
    set_loose_coordinates_aside();
    if (kept_.empty()) {
      result_.axes = at::empty({0, dim_}, at::kDouble);
    } else if (!factorise()) {
      set_loose_directions_aside();
    }
    return std::move(result_);
  }

 private:
  /// For each row, whether the density falls on both sides by about `expected`.
  std::vector<bool> falls_as(const at::Tensor& offsets, double expected) const {
    const int64_t count = offsets.size(0);
    const at::Tensor centre = as_tensor(optimum_.position);
    const Vector values = evaluator_.values_at(at::cat({centre + offsets, centre - offsets}));
    const at::Tensor rises = offsets.mv(as_tensor(optimum_.gradient));
    std::vector<bool> agrees(count);
    for (int64_t i = 0; i < count; ++i) {
      const double rise = entries_of(rises)[i];
      const auto [least, most] = std::minmax(
          {optimum_.value + rise - values[i], optimum_.value - rise - values[count + i]});
      agrees[i] = least > expected / 2 && most < 2 * expected;
    }
    return agrees;
  }

  /// For each row of one standard deviation, whether the density bears it out.
  std::vector<bool> confirm(const at::Tensor& axes) const {
    return falls_as(axes * kProbeDistance, kProbeDistance * kProbeDistance / 2);
  }

  /// Rows over the kept, scaled coordinates, as steps in the position.
  at::Tensor unscale(const at::Tensor& rows) const {
    const at::Tensor scales = as_tensor(hessian_.scales);
    if (std::ssize(kept_) == dim_) return (rows * scales).contiguous();
    const at::Tensor kept = at::tensor(kept_);
    return rows.new_zeros({rows.size(0), dim_})
        .index_copy_(1, kept, rows * scales.index_select(0, kept));
  }

  /// The usual case. One bad direction among all that a probe mixes makes the density plunge.
  bool factorise() {
    const int64_t count = std::ssize(kept_);
    const auto [root, status] = at::linalg_cholesky_ex(hessian_.matrix);
    if (status.item<int>() != 0) return false;
    const at::Tensor inverse =
        at::linalg_solve_triangular(root, at::eye(count, at::kDouble), /*upper=*/false);
    if (std::ranges::max(entries_of(inverse.square().sum(0))) > kTrustedInflation) return false;
    result_.axes = unscale(inverse);
    const at::Tensor signs =
        standard_normals(seed_, Stream::kCurvature, 0, kTileLanes / 2, count).sign_();
    const std::vector<bool> agrees = falls_as(signs.mul_(kProbeDistance).mm(result_.axes),
                                              count * kProbeDistance * kProbeDistance / 2);
    if (std::ranges::count(agrees, false) > 0) return false;
    const auto pivots = root.accessor<double, 2>();
    for (int64_t i = 0; i < count; ++i) {
      result_.log_determinant += std::log(hessian_.scales[kept_[i]] / pivots[i][i]);
    }
    return true;
  }

  void set_loose_coordinates_aside() {
    const std::vector<bool> agrees =
        confirm(as_tensor(hessian_.scales).nan_to_num(0, 0, 0).diag_embed());
    std::erase_if(kept_, [&](int64_t i) { return !agrees[i]; });
    result_.loose = at::zeros({dim_ - std::ssize(kept_), dim_}, at::kDouble);
    for (int64_t i = 0; i < dim_; ++i) {
      if (agrees[i]) continue;
      entries_of(result_.loose)[result_.involved.size() * dim_ + i] = kUnknownScale;
      result_.involved.push_back({i});
    }
    const at::Tensor kept = at::tensor(kept_);
    hessian_.matrix = hessian_.matrix.index_select(0, kept).index_select(1, kept);
  }

  void set_loose_directions_aside() {
    constexpr double kLeastPart = 0.1;
    const auto [precisions, columns] = at::linalg_eigh(hessian_.matrix);
    const at::Tensor vectors = columns.t().contiguous();
    const at::Tensor directions = unscale(vectors);
    const at::Tensor axes = directions * precisions.rsqrt().nan_to_num(0, 0, 0).unsqueeze(1);
    const std::vector<bool> agrees = confirm(axes);
    Indices firm;
    Indices loose;
    for (size_t k = 0; k < kept_.size(); ++k) {
      (agrees[k] ? firm : loose).push_back(k);
      if (agrees[k]) {
        result_.log_determinant +=
            std::log(hessian_.scales[kept_[k]]) - std::log(entries_of(precisions)[k]) / 2;
        continue;
      }
      const at::Tensor parts = vectors[k].abs();
      const double largest = std::ranges::max(entries_of(parts));
      Indices& involved = result_.involved.emplace_back();
      for (size_t j = 0; j < kept_.size(); ++j) {
        if (entries_of(parts)[j] >= kLeastPart * largest) involved.push_back(kept_[j]);
      }
    }
    result_.axes = axes.index_select(0, at::tensor(firm));
    result_.loose = at::cat({result_.loose, directions.index_select(0, at::tensor(loose))});
  }

  Evaluator& evaluator_;
  const Point& optimum_;
  uint64_t seed_;
  int64_t dim_;
  ScaledHessian hessian_;
  /// The coordinates that `hessian_.matrix` still has.
  Indices kept_;
  Curvature result_;
};

/// Takes Newton steps with the present Hessian, trying eight lengths at once. Returns the gain that
/// it promised at first, or 0 if no step gained.
double polish(Evaluator& evaluator, Point& optimum, Curvature& curvature) {
  constexpr int kMostSteps = 3;
  constexpr double kRounding = 1e-20;
  const size_t dim = evaluator.dim();
  const View axes = entries_of(curvature.axes);
  double promised = 0;
  for (int taken = 0;; ++taken) {
    Vector step(dim);
    for (size_t first = 0; first < axes.size(); first += dim) {
      add_scaled(step, dot(axes.subspan(first, dim), optimum.gradient), axes.subspan(first, dim));
    }
    curvature.gain = dot(step, optimum.gradient) / 2;
    if (taken == kMostSteps || curvature.gain < kRounding) return promised;

    Vector positions;
    for (int lane = 0; lane < kTileLanes; ++lane) {
      positions.insert(positions.end(), optimum.position.begin(), optimum.position.end());
      add_scaled(std::span(positions).last(dim), std::pow(0.3, lane), step);
    }
    Vector values(kTileLanes);
    Vector gradients(positions.size());
    evaluator.evaluate_rows(positions, values, gradients);
    const double least = optimum.value - 10 * rounding_of(optimum.value);
    const size_t lane =
        std::ranges::find_if(values, [&](double value) { return value >= least; }) - values.begin();
    if (lane == kTileLanes) return promised;
    promised = std::max(promised, curvature.gain);
    std::copy_n(&positions[lane * dim], dim, optimum.position.begin());
    std::copy_n(&gradients[lane * dim], dim, optimum.gradient.begin());
    optimum.value = values[lane];
  }
}

}  // namespace

Curvature measure_curvature(Evaluator& evaluator, Point& optimum, uint64_t seed) {
  constexpr int kMostRounds = 5;
  // A move of a 700th of a standard deviation changes the errors' fourth digit at most.
  constexpr double kHarmlessGain = 1e-6;
  for (int round = 1;; ++round) {
    Curvature curvature = Analysis(evaluator, optimum, seed).curvature();
    const double promised = polish(evaluator, optimum, curvature);
    if (promised < kHarmlessGain || round == kMostRounds) return curvature;
  }
}

}  // namespace bayesgpu::approximate
