#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>
#include <bayesgpu/approximate.h>

#include <cmath>

#include "csrc/approximate/importance.h"
#include "csrc/approximate/lbfgs.h"
#include "csrc/approximate/mode.h"
#include "csrc/mcmc/setup.h"
#include "csrc/support/option_checks.h"

namespace bayesgpu {
namespace {

using namespace approximate;

/// Newton's method does the rest.
constexpr double kTolerance = 1e-7;

Outcome approximate_at_mode(const Session& session, const LaplaceOptions& options) {
  const Evaluator& evaluator = session.evaluator;
  Searches searches;
  {
    const sampling::Stopwatch stopwatch(session.info.seconds.warmup);
    searches = make_lbfgs(evaluator, session.find_starts(options.starts, options.init),
                          {options.max_iterations.value_or(kLbfgsIterations), kTolerance},
                          default_history(evaluator));
  }
  const Mode mode = find_mode(session, searches, /*with_hessian=*/true);
  // A lower peak can hold as much mass, if it is wider.
  const double least_rival = mode.point.value - kNegligibleLogMass - evaluator.dim() / 2.0;
  if (!mode.rivals.empty() && mode.rivals.front() > least_rival) warn_of_modes(session);

  const Curvature& curvature = mode.curvature;
  Gaussian gaussian{.mean = mode.point.position, .log_determinant = curvature.log_determinant};
  if (!curvature.axes.defined()) {
    gaussian.factor = LowRankMap(Vector(evaluator.dim()));
  } else if (curvature.loose.size(0) > 0) {
    gaussian.dense_factor = at::cat({curvature.axes, at::zeros_like(curvature.loose)}).t();
  } else {
    gaussian.dense_factor = curvature.axes.t();
    return draw_and_judge(session, {gaussian}, options.draws, options.resample);
  }
  session.info.pareto_k = HUGE_VAL;
  session.info.warnings.emplace_back(
      "No normal distribution fits this optimum, so the draws do not vary where it has no "
      "curvature. Use pathfinder or advi, which need no mode, or mcmc.");
  const sampling::Stopwatch stopwatch(session.info.seconds.sampling);
  return draw_plainly(session, {gaussian}, options.draws);
}

}  // namespace

Fit laplace(const Model& model, const Data& data, const LaplaceOptions& options) {
  require_between("starts", options.starts, 1, kMostStarts);
  Request request = request_for("laplace", options, options.starts, options.draws);
  request.most_dimensions = kMostHessianDimensions;
  request.remedy = "Use pathfinder or advi, which need no Hessian.";
  return run(model, data, request,
             [&](const Session& session) { return approximate_at_mode(session, options); });
}

Fit laplace(const Density& density, const LaplaceOptions& options) {
  return laplace(as_model(density), {}, options);
}

}  // namespace bayesgpu
