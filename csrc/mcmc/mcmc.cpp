#include <bayesgpu/mcmc.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include <stdexcept>

#include "csrc/mcmc/run.h"
#include "csrc/support/parallel.h"

namespace bayesgpu {
namespace {

using namespace sampling;

ModelSize measure(const Posterior& posterior, const Data& data) {
  ModelSize size{posterior.dim(), posterior.value_count(), 0};
  for (const std::string& name : data.names()) size.data_entries += data[name].numel();
  return size;
}

using EngineFactory = decltype(&make_autograd_engine);

Fit fit_with(EngineFactory make_engine, const Posterior& posterior, const Settings& settings,
             const Options& options, RunInfo info) {
  std::unique_ptr<Engine> engine;
  {
    const Stopwatch stopwatch(info.seconds.compile);
    engine = make_engine(posterior.log_density(), {settings.device, padded_width(settings.chains)});
  }
  Progress progress(options.progress ? stderr : nullptr);
  Run run(posterior, std::move(engine), settings, options.init, progress, std::move(info));
  return run.sample();
}

Fit fit_with_best_engine(const Posterior& posterior, const Settings& settings,
                         const Options& options, RunInfo info) {
  if (options.engine != "autograd") {
    std::string reason;
    try {
      // An attempt that fails counts as compiling.
      const Stopwatch stopwatch(info.seconds.compile);
      return fit_with(make_compiled_engine, posterior, settings, options, info);
    } catch (const CompileError& error) {
      reason = error.what();
    } catch (const EngineFault& fault) {
      reason = fault.what();
    }
    if (options.engine == "compiled") {
      throw std::runtime_error(
          "option engine: this model cannot run on the compiled engine; use engine=auto or "
          "engine=autograd. The reason: " +
          reason);
    }
    info.notices.push_back("The slower autograd engine was used, not the compiled one: " + reason);
  }
  return fit_with(make_autograd_engine, posterior, settings, options, std::move(info));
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
  const c10::DeviceGuard device(settings.device);
  return fit_with_best_engine(posterior, settings, options, std::move(info));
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
