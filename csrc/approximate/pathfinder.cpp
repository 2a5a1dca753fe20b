#include "csrc/approximate/pathfinder.h"

#include <ATen/ops/tensor.h>
#include <bayesgpu/approximate.h>

#include <cmath>

#include "csrc/approximate/importance.h"
#include "csrc/approximate/paths.h"
#include "csrc/mcmc/setup.h"
#include "csrc/support/option_checks.h"

namespace bayesgpu {
namespace approximate {
namespace {

/// Every draw is compared with every path.
constexpr int64_t kMostPaths = 256;
constexpr int64_t kLongestHistory = 1000;

/// Leaves out the paths that got nowhere. The margin is wide, because a mode that matters may have
/// been fitted badly.
Mixture worth_drawing_from(std::vector<Path> paths) {
  const double least =
      paths.front().elbo - 4 * kNegligibleLogMass - std::ssize(paths.front().gaussian.mean) / 2.0;
  Mixture parts;
  for (Path& path : paths) {
    if (path.elbo >= least) parts.push_back(std::move(path.gaussian));
  }
  return parts;
}

}  // namespace

sampling::Start start_by_pathfinder(const Posterior& posterior, Engine& engine,
                                    const sampling::Settings& settings, Init init, RunInfo& info) {
  init.method = "random";
  Evaluator evaluator(posterior, engine,
                      {settings.device, sampling::padded_width(settings.chains)});
  RunInfo own;
  const Session session{posterior, evaluator, settings.seed, own};
  // Given values may have an axis of chains.
  std::vector<Path> paths =
      follow_paths(session, init.empty() ? kUsualPaths : settings.chains, init);
  if (std::ssize(paths) > kMostPaths) paths.resize(kMostPaths);

  // Not resampled: chains should start apart, and in every mode.
  std::vector<int64_t> groups(settings.chains);
  for (int64_t chain = 0; chain < settings.chains; ++chain)
    groups[chain] = settings.group_of(chain);
  const at::Tensor draws =
      draw_plainly(session, worth_drawing_from(std::move(paths)), groups.back() + 1).positions;
  const auto [values, gradients] = evaluator.gradients_at(draws);
  if (!std::isfinite(values.sum().item<double>() + gradients.sum().item<double>())) {
    info.notices.emplace_back("Pathfinder found no usable starts, so random ones were used.");
    return sampling::find_start(posterior, engine, settings, init, info);
  }
  const at::Tensor rows = at::tensor(groups);
  return {draws.index_select(0, rows).to(settings.device),
          gradients.index_select(0, rows).to(settings.device), settings.superchains > 0};
}

}  // namespace approximate

Fit pathfinder(const Model& model, const Data& data, const PathfinderOptions& options) {
  using namespace approximate;
  require_between("paths", options.paths, 1, kMostPaths);
  require_between("history", options.history, 1, kLongestHistory);
  const Request request = request_for("pathfinder", options, options.paths, options.draws);
  return run(model, data, request, [&](const Session& session) {
    Mixture parts;
    {
      const sampling::Stopwatch stopwatch(session.info.seconds.warmup);
      parts = worth_drawing_from(follow_paths(session, options.paths, options.init,
                                              options.max_iterations, options.history));
    }
    return draw_and_judge(session, std::move(parts), options.draws, options.resample);
  });
}

Fit pathfinder(const Density& density, const PathfinderOptions& options) {
  return pathfinder(as_model(density), {}, options);
}

}  // namespace bayesgpu
