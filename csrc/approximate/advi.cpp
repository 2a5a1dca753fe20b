#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/zeros.h>
#include <bayesgpu/approximate.h>

#include <algorithm>
#include <cmath>

#include "csrc/approximate/importance.h"
#include "csrc/approximate/lbfgs.h"
#include "csrc/approximate/mode.h"
#include "csrc/approximate/paths.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/setup.h"
#include "csrc/support/option_checks.h"

// The evidence lower bound is averaged over fixed draws (Giordano, Ingram and Broderick, 2024). It
// is then an ordinary function, which L-BFGS maximises with no step size to tune and a true test of
// convergence. Pathfinder gives the start, and coordinates in which that function is well scaled.

namespace bayesgpu {
namespace {

using namespace approximate;

constexpr int64_t kUsualDraws = 128;
/// Enough to get near the optimum, at a quarter of the cost.
constexpr int64_t kRoughDraws = 32;
constexpr int64_t kMostIterations = 1000;
constexpr int64_t kMostFullRankDimensions = 2000;
constexpr double kTolerance = 1e-3;

/// The bound's estimate, over pairs of opposite draws whose sample moments are exact as far as
/// their number allows. With more pairs than dimensions it is exact for a normal posterior.
class Average {
 public:
  Average(const Session& session, int64_t draws) : evaluator_(session.evaluator) {
    const int64_t pairs = (draws + 1) / 2;
    normals_ = standard_normals(session.seed, Stream::kVariational, 0, pairs, evaluator_.dim());
    if (pairs > evaluator_.dim()) {
      const at::Tensor root = at::linalg_cholesky(normals_.t().mm(normals_) / pairs);
      normals_ = at::linalg_solve_triangular(root.t(), normals_, /*upper=*/true, /*left=*/false)
                     .contiguous();
    } else {
      normals_ /= normals_.square().mean(0).sqrt();
    }
  }

  /// `[pair, dim]`
  const at::Tensor& normals() const { return normals_; }

  struct Result {
    double value;
    at::Tensor by_mean;     ///< `[dim]`
    at::Tensor by_offsets;  ///< `[pair, dim]`
  };

  /// The mean log density at `mean` plus and minus each of `offsets`, and its gradients.
  Result around(const at::Tensor& mean, const at::Tensor& offsets) const {
    const int64_t pairs = offsets.size(0);
    const auto [values, gradients] =
        evaluator_.gradients_at(at::cat({mean + offsets, mean - offsets}));
    return {values.mean().item<double>(), gradients.mean(0),
            (gradients.slice(0, 0, pairs) - gradients.slice(0, pairs)).div_(2 * pairs)};
  }

 private:
  Evaluator& evaluator_;
  at::Tensor normals_;
};

/// Normal distributions around an origin, at which all parameters are 0. The first `dim` parameters
/// move the mean, in the origin's standard deviations, and the next `dim` are logarithms of scales.
class Family {
 public:
  virtual ~Family() = default;
  virtual int64_t size() const = 0;
  virtual Gaussian member(View parameters) const = 0;
  /// The bound, less a constant. Writes its gradient.
  virtual double elbo(const Average& average, View parameters, Vector& gradient) const = 0;
};

class MeanField : public Family {
 public:
  explicit MeanField(Gaussian origin) : origin_(std::move(origin)), dim_(origin_.mean.size()) {}

  int64_t size() const override { return 2 * dim_; }

  Gaussian member(View parameters) const override {
    Gaussian gaussian{.mean = origin_.factor.times(parameters.first(dim_))};
    add_scaled(gaussian.mean, 1, origin_.mean);
    // L-BFGS's diagonal is near the conditional scales, which are what this family settles on.
    Vector scales = origin_.factor.diagonal();
    for (size_t i = 0; i < dim_; ++i) {
      scales[i] *= std::exp(parameters[dim_ + i]);
      gaussian.log_determinant += std::log(scales[i]);
    }
    gaussian.factor = LowRankMap(std::move(scales));
    return gaussian;
  }

  double elbo(const Average& average, View parameters, Vector& gradient) const override {
    const Gaussian gaussian = member(parameters);
    const at::Tensor offsets = gaussian.factor.times_rows(average.normals());
    const auto [value, by_mean, by_offsets] = average.around(as_tensor(gaussian.mean), offsets);
    std::ranges::copy(origin_.pull_back(entries_of(by_mean)), gradient.begin());
    std::ranges::copy(entries_of(by_offsets.mul_(offsets).sum(0).add_(1)), &gradient[dim_]);
    return value + gaussian.log_determinant;
  }

 private:
  Gaussian origin_;
  size_t dim_;
};

/// The factor is the origin's times a lower triangle, whose other entries end the parameters.
class FullRank : public Family {
 public:
  explicit FullRank(Gaussian origin) : origin_(std::move(origin)), dim_(origin_.mean.size()) {
    if (origin_.dense_factor.defined()) return;
    origin_.dense_factor = origin_.factor.times_rows(at::eye(dim_, at::kDouble)).t();
  }

  int64_t size() const override { return dim_ * (dim_ + 3) / 2; }

  Gaussian member(View parameters) const override {
    Gaussian gaussian{.mean = origin_.mean, .log_determinant = origin_.log_determinant};
    as_tensor(gaussian.mean).addmv_(origin_.dense_factor, as_tensor(parameters.first(dim_)));
    const at::Tensor triangle = at::zeros({dim_, dim_}, at::kDouble);
    const std::span entries = entries_of(triangle);
    for (int64_t i = 0; i < dim_; ++i) {
      std::ranges::copy(parameters.subspan(start_of_row(i), i), &entries[i * dim_]);
      entries[i * dim_ + i] = std::exp(parameters[dim_ + i]);
      gaussian.log_determinant += parameters[dim_ + i];
    }
    gaussian.dense_factor = origin_.dense_factor.mm(triangle);
    return gaussian;
  }

  double elbo(const Average& average, View parameters, Vector& gradient) const override {
    const Gaussian gaussian = member(parameters);
    const auto [value, by_mean, by_offsets] =
        average.around(as_tensor(gaussian.mean), average.normals().mm(gaussian.dense_factor.t()));
    std::ranges::copy(origin_.pull_back(entries_of(by_mean)), gradient.begin());
    const at::Tensor by_triangle =
        origin_.dense_factor.t().mm(by_offsets.t().mm(average.normals()));
    const View entries = entries_of(by_triangle);
    for (int64_t i = 0; i < dim_; ++i) {
      std::ranges::copy(entries.subspan(i * dim_, i), gradient.begin() + start_of_row(i));
      gradient[dim_ + i] = entries[i * dim_ + i] * std::exp(parameters[dim_ + i]) + 1;
    }
    return value + gaussian.log_determinant;
  }

 private:
  int64_t start_of_row(int64_t row) const { return 2 * dim_ + row * (row - 1) / 2; }

  Gaussian origin_;
  int64_t dim_;
};

/// Starts at the family's origin, narrowed until no draw falls outside the posterior's support.
Lbfgs make_search(const Family& family, const Average& average, const Limits& limits,
                  int64_t history) {
  constexpr int kMostNarrowings = 30;
  const int64_t dim = average.normals().size(1);
  Vector start(family.size());
  std::vector<bool> is_logarithm(family.size());
  Vector diagonal(family.size(), 1);
  std::fill_n(is_logarithm.begin() + dim, dim, true);
  std::fill_n(diagonal.begin() + dim, dim, 0.5);
  Vector gradient(family.size());
  for (int narrowings = 0;; ++narrowings) {
    std::fill_n(start.begin() + dim, dim, -narrowings);
    const double value = family.elbo(average, start, gradient);
    const bool is_finite = std::isfinite(value + dot(gradient, gradient));
    if (!is_finite && narrowings < kMostNarrowings) continue;
    Lbfgs search(start, limits, history, is_logarithm, std::move(diagonal));
    search.report(is_finite ? value : -HUGE_VAL, gradient);
    return search;
  }
}

void maximise(const Family& family, const Average& average, Lbfgs& search) {
  Vector gradient(family.size());
  while (search.is_climbing()) {
    const double value = family.elbo(average, search.trial(), gradient);
    search.report(std::isfinite(value + dot(gradient, gradient)) ? value : -HUGE_VAL, gradient);
  }
}

struct Fitted {
  Gaussian gaussian;
  Search::State state;
  int64_t iterations;
};

Fitted fit_mean_field(const Session& session, Gaussian origin, int64_t draws, int64_t iterations) {
  const MeanField family(std::move(origin));
  const Average rough(session, std::min(draws, kRoughDraws));
  Lbfgs search = make_search(family, rough, {iterations, kTolerance}, 32);
  maximise(family, rough, search);
  if (draws > kRoughDraws && search.state() == Search::State::kConverged) {
    search.resume();
    maximise(family, Average(session, draws), search);
  }
  return {family.member(search.best().position), search.state(), search.iterations()};
}

Fitted fit_full_rank(const Session& session, Gaussian origin, int64_t draws, int64_t iterations) {
  // The parameters are well scaled only near the origin, so that follows the search.
  constexpr int64_t kIterationsPerOrigin = 12;
  const Average average(session, draws);
  const double tolerance = kTolerance * std::max(1.0, session.evaluator.dim() / 10.0);
  Fitted fitted{std::move(origin), Search::State::kOutOfIterations, 0};
  while (fitted.state == Search::State::kOutOfIterations && fitted.iterations < iterations) {
    const FullRank family(std::move(fitted.gaussian));
    const int64_t allowed = std::min(kIterationsPerOrigin, iterations - fitted.iterations);
    Lbfgs search = make_search(family, average, {allowed, tolerance}, allowed);
    maximise(family, average, search);
    fitted = {family.member(search.best().position), search.state(),
              fitted.iterations + search.iterations()};
  }
  return fitted;
}

Gaussian fit_family(const Session& session, const AdviOptions& options) {
  const sampling::Stopwatch stopwatch(session.info.seconds.warmup);
  const bool is_full = options.family == "full_rank";
  const int64_t dim = session.evaluator.dim();
  const int64_t draws = options.elbo_draws.value_or(std::max(kUsualDraws, is_full ? 4 * dim : 0));
  if (is_full && draws < 2 * dim + 2) {
    io::fail("option elbo_draws: got ", draws, ", too few for a full covariance of ", dim,
             " dimensions. Give at least ", 2 * dim + 2, ".");
  }
  const std::vector<Path> paths = follow_paths(session, kUsualPaths, options.init);
  Fitted fitted = (is_full ? fit_full_rank : fit_mean_field)(
      session, paths.front().gaussian, draws, options.max_iterations.value_or(kMostIterations));
  session.info.warmup = fitted.iterations;
  if (fitted.state != Search::State::kConverged) {
    session.info.warnings.push_back(
        "The evidence lower bound had not converged after " +
        wording::count_of(fitted.iterations, "iteration") +
        (fitted.state == Search::State::kOutOfIterations
             ? ". Raise max_iterations, or check that the posterior is proper."
             : ". Check that the posterior is proper and smooth, and that any bounds are "
               "declared."));
  }

  std::vector<const Vector*> others;
  for (const Path& path : paths) {
    if (path.elbo > paths.front().elbo - kNegligibleLogMass) others.push_back(&path.gaussian.mean);
  }
  if (std::ranges::count(lie_apart(session.evaluator, fitted.gaussian.mean, others, 1), true) > 0) {
    warn_of_modes(session);
  }
  return std::move(fitted.gaussian);
}

}  // namespace

Fit advi(const Model& model, const Data& data, const AdviOptions& options) {
  require_among("family", options.family, {"mean_field", "full_rank"});
  require_between("elbo_draws", options.elbo_draws, 2, 100'000);
  Request request = request_for("advi", options, kUsualPaths, options.draws);
  if (options.family == "full_rank") {
    request.most_dimensions = kMostFullRankDimensions;
    request.remedy = "Use family=mean_field, or pathfinder.";
  }
  return run(model, data, request, [&](const Session& session) {
    return draw_and_judge(session, {fit_family(session, options)}, options.draws, options.resample);
  });
}

Fit advi(const Density& density, const AdviOptions& options) {
  return advi(as_model(density), {}, options);
}

}  // namespace bayesgpu
