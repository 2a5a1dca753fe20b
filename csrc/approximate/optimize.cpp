#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <bayesgpu/approximate.h>

#include <algorithm>
#include <cmath>

#include "csrc/approximate/lbfgs.h"
#include "csrc/approximate/mode.h"
#include "csrc/fit/fit_state.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/setup.h"
#include "csrc/support/option_checks.h"

namespace bayesgpu {
namespace {

using namespace approximate;

constexpr int64_t kUsualHessianDimensions = 4096;
constexpr int64_t kMostSimplexDimensions = 500;
constexpr int64_t kAdamIterations = 50'000;
constexpr int64_t kSimplexIterationsPerDimension = 5000;

Searches make_searches(const Session& session, const OptimizeOptions& options) {
  const sampling::Stopwatch stopwatch(session.info.seconds.warmup);
  const Evaluator& evaluator = session.evaluator;
  const at::Tensor starts = session.find_starts(options.starts, options.init);
  const auto limits = [&](int64_t iterations) {
    return Limits{options.max_iterations.value_or(iterations), options.tolerance};
  };
  if (options.algorithm == "lbfgs") {
    return make_lbfgs(evaluator, starts, limits(kLbfgsIterations), default_history(evaluator));
  }
  Searches searches;
  for (const at::Tensor& start : starts.unbind()) {
    searches.push_back(
        options.algorithm == "adam"
            ? make_adam(evaluator, entries_of(start), limits(kAdamIterations),
                        options.learning_rate.value_or(0.1))
            : make_nelder_mead(entries_of(start),
                               limits(kSimplexIterationsPerDimension * evaluator.dim())));
  }
  return searches;
}

/// A function's value at the optimum, and its standard errors. Both are `[1, size]`.
struct Estimate {
  at::Tensor value;
  at::Tensor error;
};

/// The delta method, for a `function` that maps positions `[n, dim]` to `[n, size]`. At a
/// stationary point it gives what the Hessian on the function's own scale would.
Estimate estimate(const Mode& mode, int64_t size,
                  c10::function_ref<at::Tensor(const at::Tensor&)> function) {
  constexpr double kStep = 1e-4;
  constexpr int64_t kEntriesAtOnce = 1 << 20;
  // An entry that a loose direction moves by more of its standard error than this has none.
  constexpr double kLeastLooseness = 1e-3;
  const Curvature& curvature = mode.curvature;
  const at::Tensor centre = as_tensor(mode.point.position).unsqueeze(0);
  Estimate result{.error = at::full({1, size}, NAN, at::kDouble)};
  if (!curvature.axes.defined()) return {function(centre), result.error};

  const at::Tensor directions = at::cat({curvature.axes, curvature.loose}).mul_(kStep);
  const int64_t dim = centre.size(1);
  const int64_t at_once = kEntriesAtOnce / std::max(dim, size) + 1;
  Vector firm(size);
  Vector loose(size);
  for (int64_t first = 0; first < dim; first += at_once) {
    const at::Tensor steps = directions.slice(0, first, first + at_once);
    const int64_t count = steps.size(0);
    const at::Tensor found =
        function(at::cat({centre + steps, centre - steps, centre})).contiguous();
    const View rows = entries_of(found);
    for (int64_t k = 0; k < count; ++k) {
      Vector& sums = first + k < curvature.axes.size(0) ? firm : loose;
      for (int64_t i = 0; i < size; ++i) {
        const double slope = (rows[k * size + i] - rows[(count + k) * size + i]) / (2 * kStep);
        sums[i] += slope * slope;
      }
    }
    if (first == 0) result.value = found.slice(0, 2 * count).clone();
  }
  const bool is_regular = curvature.loose.size(0) == 0;
  for (int64_t i = 0; i < size; ++i) {
    if (is_regular || std::sqrt(loose[i]) < kLeastLooseness * std::sqrt(firm[i])) {
      entries_of(result.error)[i] = std::sqrt(firm[i]);
    }
  }
  return result;
}

/// Like a deterministic's draws, its errors are computed when they are asked for.
DrawSource errors_of(const Variable& deterministic, const Posterior& posterior,
                     const std::shared_ptr<const Mode>& mode) {
  return [=](const DrawBlock&) {
    const auto derive = [&](const at::Tensor& positions) {
      return posterior.derive(deterministic.name, posterior.constrain(positions))
          .reshape({positions.size(0), deterministic.size()});
    };
    return estimate(*mode, deterministic.size(), derive).error.unsqueeze(0);
  };
}

Outcome find_optimum(const Session& session, const OptimizeOptions& options) {
  const Posterior& posterior = session.posterior;
  const bool is_small = posterior.dim() <= kUsualHessianDimensions;
  if (!options.standard_errors && !is_small) {
    session.info.notices.push_back("There are no standard errors, because a Hessian of over " +
                                   wording::grouped(kUsualHessianDimensions) +
                                   " dimensions is slow. Ask for them with "
                                   "`standard_errors`.");
  }
  const auto mode = std::make_shared<const Mode>(find_mode(
      session, make_searches(session, options), options.standard_errors.value_or(is_small)));

  const sampling::Stopwatch stopwatch(session.info.seconds.sampling);
  const auto [values, errors] =
      estimate(*mode, posterior.value_count(),
               [&](const at::Tensor& positions) { return posterior.constrain(positions); });
  DrawGroup group{kStandardErrorGroup, 1, 1};
  int64_t offset = 0;
  for (const Variable& variable : posterior.variables()) {
    if (variable.kind == Variable::Kind::kDeterministic) {
      group.quantities.push_back({variable, errors_of(variable, posterior, mode)});
      continue;
    }
    group.quantities.push_back(
        {variable, source_of(errors.narrow(1, offset, variable.size()).unsqueeze(0))});
    offset += variable.size();
  }
  return {as_tensor(mode->point.position).unsqueeze(0).clone(),
          at::full({1}, mode->point.value, at::kDouble),
          values,
          {std::move(group)}};
}

}  // namespace

Fit optimize(const Model& model, const Data& data, const OptimizeOptions& options) {
  require_between("starts", options.starts, 1, kMostStarts);
  require_among("algorithm", options.algorithm, {"lbfgs", "adam", "nelder_mead"});
  require_positive("tolerance", options.tolerance);
  require_positive("learning_rate", options.learning_rate);
  if (options.learning_rate && options.algorithm != "adam") {
    io::fail("option learning_rate: only algorithm=adam has one. Choose that, or leave it out.");
  }
  Request request = request_for("optimize", options, options.starts, 1);
  request.jacobian = options.jacobian;
  if (options.algorithm == "nelder_mead") {
    request.gradients = options.standard_errors != false || options.init.method != "random";
    request.most_dimensions = kMostSimplexDimensions;
    request.remedy = "Use algorithm=lbfgs or algorithm=adam.";
  } else if (options.standard_errors == true) {
    request.most_dimensions = kMostHessianDimensions;
    request.remedy = "Without `standard_errors` it takes any number.";
  }
  return run(model, data, request,
             [&](const Session& session) { return find_optimum(session, options); });
}

Fit optimize(const Density& density, const OptimizeOptions& options) {
  return optimize(as_model(density), {}, options);
}

}  // namespace bayesgpu
