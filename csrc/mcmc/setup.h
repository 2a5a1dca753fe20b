#pragma once
#include <bayesgpu/run_info.h>

#include <stdexcept>
#include <string>

#include "csrc/mcmc/run.h"

// What every entry point that evaluates a model starts with.

namespace bayesgpu::sampling {

using EngineFactory = decltype(&make_autograd_engine);

inline ModelSize measure(const Posterior& posterior, const Data& data) {
  ModelSize size{posterior.dim(), posterior.value_count(), 0};
  for (const std::string& name : data.names()) size.data_entries += data[name].numel();
  return size;
}

/// Returns `use(factory)` for the engine that the option names. With "auto", a CompileError or
/// EngineFault from the compiled engine leads to a notice in `info` and a second call.
template <class Use>
auto with_best_engine(const std::string& engine, RunInfo& info, const Use& use) {
  if (engine != "autograd") {
    std::string reason;
    try {
      // An attempt that fails counts as compiling.
      const Stopwatch stopwatch(info.seconds.compile);
      return use(EngineFactory{make_compiled_engine});
    } catch (const CompileError& error) {
      reason = error.what();
    } catch (const EngineFault& fault) {
      reason = fault.what();
    }
    if (engine == "compiled") {
      throw std::runtime_error(
          "option engine: this model cannot run on the compiled engine; use engine=auto or "
          "engine=autograd. The reason: " +
          reason);
    }
    info.notices.push_back("The slower autograd engine was used, not the compiled one: " + reason);
  }
  return use(EngineFactory{make_autograd_engine});
}

}  // namespace bayesgpu::sampling
