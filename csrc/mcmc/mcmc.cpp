#include <bayesgpu/mcmc.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <stdexcept>

#include "csrc/mcmc/run.h"
#include "csrc/mcmc/setup.h"
#include "csrc/store/save.h"
#include "csrc/support/parallel.h"

namespace bayesgpu {
namespace {

using namespace sampling;

Fit fit_with(EngineFactory make_engine, const Posterior& posterior, const Settings& settings,
             const Origin& origin, RunInfo info) {
  std::unique_ptr<Engine> engine;
  {
    const Stopwatch stopwatch(info.seconds.compile);
    engine = make_engine(posterior.log_density(),
                         {settings.device, padded_width(settings.chains), settings.gradients(),
                          origin.options.precision == "float32"});
  }
  Progress progress(origin.options.progress ? stderr : nullptr);
  Run run(posterior, std::move(engine), settings, origin.options.init, progress, std::move(info),
          origin);
  return run.sample();
}

double least_stored_bytes(const Posterior& posterior, const Settings& settings) {
  double entries = 0;
  for (const Variable& variable : posterior.variables()) entries += variable.size();
  return sizeof(double) * entries * settings.chains *
         settings.draws.value_or(std::min(kFewestDraws, settings.max_draws));
}

}  // namespace

Fit mcmc(const Model& model, const Data& data, const Options& options) try {
  validate(options);
  // Under the caller's inference mode, the engine could not differentiate through our buffers.
  const c10::InferenceMode ordinary_tensors(false);
  const ThreadLimit threads(options.threads.value_or(thread_count()));
  RunInfo info;
  const Posterior posterior = [&] {
    const Stopwatch stopwatch(info.seconds.compile);
    return Posterior(model, data);
  }();
  info.notices = posterior.notices();
  const Settings settings = [&] {
    const Stopwatch stopwatch(info.seconds.compile);
    return resolve(options, measure(posterior, data));
  }();
  store::check_output(options, least_stored_bytes(posterior, settings));
  const Origin origin = origin_of(posterior, options);
  const c10::DeviceGuard device(settings.device);
  Fit fit = with_best_engine(options.engine, info, [&](EngineFactory make_engine) {
    return fit_with(make_engine, posterior, settings, origin, info);
  });
  store::save_to_output(fit);
  return fit;
} catch (const c10::OutOfMemoryError& error) {
  throw std::runtime_error(c10::str("The fit ran out of memory; use fewer chains or draws. ",
                                    error.what_without_backtrace()));
} catch (const c10::Error& error) {
  throw std::runtime_error(
      c10::str("LibTorch failed during the fit: ", error.what_without_backtrace()));
}

Fit mcmc(const Density& density, const Options& options) {
  return mcmc(as_model(density), {}, options);
}

}  // namespace bayesgpu
