#include "csrc/approximate/session.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <utility>

#include "csrc/fit/fit_state.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/device.h"
#include "csrc/mcmc/setup.h"
#include "csrc/mcmc/start.h"
#include "csrc/store/save.h"
#include "csrc/support/option_checks.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::approximate {
namespace {

using sampling::Stopwatch;

/// A GPU evaluates this many draws in about the time of one.
constexpr int64_t kGpuWidth = 256;
constexpr int64_t kCheckedPositions = 3;
constexpr double kLeastSharedWork = 2e7;

void check_size(const Request& request, const Posterior& posterior) {
  if (posterior.dim() > request.most_dimensions) {
    io::fail(request.method, ": the model has ", wording::grouped(posterior.dim()),
             " dimensions, and this method takes up to ", wording::grouped(request.most_dimensions),
             ". ", request.remedy);
  }
  // Up to four candidates for each draw, and their copies; the vectors of each search.
  const double rows = 12.0 * request.draws + 300.0 * request.starts;
  const double needed = sizeof(double) * rows * (posterior.value_count() + 2);
  if (const double available = sampling::device_memory(at::kCPU); needed > available) {
    io::fail(request.method, ": ", wording::count_of(request.draws, "draw"), " from ",
             wording::count_of(request.starts, "start"), " would need ",
             wording::fixed(needed / 1e9, 1), " GB, but the machine has ",
             wording::fixed(available / 1e9, 1), " GB. Ask for fewer.");
  }
  store::check_output(request.options,
                      1.0 * sizeof(double) * request.draws * posterior.value_count());
}

void check_engine(Engine& engine, const at::Tensor& positions) {
  if (const auto fault = engine.find_fault(positions)) throw sampling::EngineFault(*fault);
}

/// Halves each start for as long as it is on a cliff and that raises it. The exponential of an
/// unscaled predictor makes such cliffs, where squares overflow and a search gains little a step.
void leave_cliffs(Evaluator& evaluator, std::span<double> starts) {
  constexpr double kCliff = 1e30;
  const size_t dim = evaluator.dim();
  Vector trials(starts.begin(), starts.end());
  Vector gradients(starts.size());
  Vector values(starts.size() / dim);
  Vector heights(values.size(), -HUGE_VAL);
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    evaluator.evaluate_rows(trials, values, gradients);
    for (size_t k = 0; k < values.size(); ++k) {
      const std::span trial = std::span(trials).subspan(k * dim, dim);
      const View gradient = View(gradients).subspan(k * dim, dim);
      const auto is_finite = [](double x) { return std::isfinite(x); };
      if (values[k] <= heights[k] || !std::ranges::all_of(gradient, is_finite)) continue;
      heights[k] = values[k];
      std::ranges::copy(trial, &starts[k * dim]);
      if (std::max(-values[k], largest_magnitude(gradient)) < kCliff) continue;
      for (double& x : trial) x /= 2;
      has_moved = true;
    }
  }
}

Fit fit_with(sampling::EngineFactory make_engine, const Posterior& posterior,
             const Request& request, const EngineSettings& settings, RunInfo info,
             c10::function_ref<Outcome(const Session&)> method) {
  Seconds& seconds = info.seconds;
  std::unique_ptr<Engine> engine;
  std::optional<Evaluator> evaluator;
  {
    const Stopwatch stopwatch(seconds.compile);
    engine = make_engine(posterior.log_density(request.jacobian), settings);
    evaluator.emplace(posterior, *engine, settings);
  }
  // Waking threads for ATen's many small calls would take longer than all of a small model's work.
  const double work = evaluator->work() + 1.0 * posterior.dim() * posterior.dim();
  const bool is_small = work * std::max<int64_t>(request.draws, 1000) < kLeastSharedWork;
  const ThreadLimit threads(is_small ? 1 : thread_count());
  Outcome outcome;
  try {
    outcome = method({posterior, *evaluator, info.seed, info});
  } catch (const std::invalid_argument&) {
    // The fault may not be the user's.
    check_engine(*engine, as_tensor({}).view({0, posterior.dim()}).to(settings.device));
    throw;
  }
  {
    const Stopwatch stopwatch(seconds.compile);
    const int64_t step = (outcome.positions.size(0) - 1) / kCheckedPositions + 1;
    check_engine(*engine, outcome.positions.slice(0, 0, {}, step).to(settings.device).contiguous());
  }
  if (!outcome.values.defined()) {
    const Stopwatch stopwatch(seconds.sampling);
    outcome.values = posterior.constrain(outcome.positions.to(settings.device));
  }
  info.engine = engine->name();
  info.gradients = evaluator->count();
  seconds.total = seconds.compile + seconds.warmup + seconds.sampling;
  return Fit({.variables = posterior.variables(),
              .values = outcome.values.to(settings.device).unsqueeze(0),
              .derive = std::bind_front(&Posterior::derive, posterior),
              .stats = {.lp = outcome.lp.to(settings.device).unsqueeze(0)},
              .info = std::move(info),
              .origin = origin_of(posterior, request.options),
              .groups = std::move(outcome.groups)});
}

}  // namespace

at::Tensor Session::find_starts(int64_t count, const Init& init) const {
  sampling::Settings settings;
  settings.chains = count;
  settings.seed = seed;
  at::Tensor starts =
      sampling::find_start(posterior, evaluator, settings, init, info).positions.contiguous();
  leave_cliffs(evaluator, entries_of(starts));
  return starts;
}

std::string Session::name_coordinates(const std::vector<int64_t>& coordinates) const {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names(std::min(coordinates.size(), kMostNamed));
  for (size_t i = 0; i < names.size(); ++i) names[i] = posterior.coordinate_name(coordinates[i]);
  return wording::list_of(names, std::ssize(coordinates));
}

Fit run(const Model& model, const Data& data, const Request& request,
        c10::function_ref<Outcome(const Session&)> method) try {
  const Options& options = request.options;
  sampling::validate(options);
  require_between("max_iterations", request.max_iterations, 1, 1'000'000'000);
  const c10::InferenceMode ordinary_tensors(false);
  const ThreadLimit threads(options.threads.value_or(thread_count()));
  RunInfo info{.seed = options.seed ? *options.seed : sampling::fresh_seed(),
               .method = request.method};
  EngineSettings settings{.gradients = request.gradients};
  const Posterior posterior = [&] {
    const Stopwatch stopwatch(info.seconds.compile);
    Posterior traced(model, data);
    check_size(request, traced);
    // In the sampler's terms, all this is the work of one short chain.
    settings.device = sampling::choose_device(options.device, 1, sampling::measure(traced, data));
    return traced;
  }();
  settings.width = settings.device.is_cpu()
                       ? sampling::padded_width(std::min<int64_t>(request.starts, 64))
                       : kGpuWidth;
  info.device = settings.device.str();
  info.notices = posterior.notices();
  const c10::DeviceGuard device(settings.device);
  Fit fit = sampling::with_best_engine(options.engine, info, [&](sampling::EngineFactory factory) {
    return fit_with(factory, posterior, request, settings, info, method);
  });
  store::save_to_output(fit);
  return fit;
} catch (const c10::Error& error) {
  throw std::runtime_error(
      c10::str("LibTorch failed in ", request.method, ": ", error.what_without_backtrace()));
}

}  // namespace bayesgpu::approximate
