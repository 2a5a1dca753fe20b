#include <bayesgpu/mcmc.h>
#include <bayesgpu/system.h>

#include <cmath>
#include <iomanip>
#include <iostream>

#include "csrc/cli/command.h"
#include "csrc/cli/json.h"
#include "csrc/cli/messages.h"

namespace bayesgpu::cli {
namespace {

constexpr const char* kPassed = "passed";

/// Fits a model whose posterior is Normal(1, 1 / sqrt(2)). Returns kPassed, or what went wrong.
std::string self_test(const std::string& device, const char* engine) try {
  const auto model = [](Context& m, const Data& /*data*/) {
    m.observe("y", Normal(m.sample("mean", Normal(0, 1)), 1), 2.0);
  };
  const Fit fit = mcmc(model, {}, {.seed = 1, .device = device, .engine = engine});
  const EntrySummary mean = fit.summary()["mean"];
  // Both limits are over four standard errors at the ESS of a converged fit.
  if (!fit.converged()) return fit.warnings().front();
  if (std::fabs(mean.mean - 1) < 0.1 && std::fabs(mean.sd - std::sqrt(0.5)) < 0.1) return kPassed;
  return c10::str("got a mean of ", mean.mean, " and an sd of ", mean.sd, ", not 1 and 0.707");
} catch (const std::exception& error) {
  return with_flags(error.what());
}

using Outcomes = std::vector<std::pair<std::string, std::string>>;

void print_json(const SystemInfo& info, const Outcomes& tests, bool is_healthy) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? "null" : json::string(text);
  };
  json::Members outcomes;
  for (const auto& [name, outcome] : tests) outcomes.emplace_back(name, json::string(outcome));
  std::cout << json::object({{"healthy", json::boolean(is_healthy)},
                             {"version", json::string(version())},
                             {"libtorch", json::string(info.libtorch_version)},
                             {"cuda", or_null(info.cuda_version)},
                             {"threads", std::to_string(info.threads)},
                             {"gpus", json::strings(info.gpus)},
                             {"compiler", or_null(info.compiler)},
                             {"cache", or_null(info.cache)},
                             {"self_test", json::object(outcomes)}})
            << '\n';
}

void print_text(const SystemInfo& info, const Outcomes& tests) {
  const auto line = [](const std::string& name, const std::string& value,
                       const std::string& why_none = "") {
    std::cout << std::left << std::setw(26) << name << (value.empty() ? "none: " + why_none : value)
              << '\n';
  };
  line("bayesgpu", version());
  line("LibTorch", info.libtorch_version);
  line("CUDA", info.cuda_version, "not in this build");
  line("CPU threads", std::to_string(info.threads));
  if (info.gpus.empty()) line("GPU", "", with_flags(info.why_no_gpu));
  for (size_t i = 0; i < info.gpus.size(); ++i) line("cuda:" + std::to_string(i), info.gpus[i]);
  line("Compiler", info.compiler, info.why_no_compiler);
  line("Kernel cache", info.cache, "set XDG_CACHE_HOME to a folder that only you can write");
  for (const auto& [name, outcome] : tests) {
    line("Self-test " + name, outcome == kPassed ? outcome : "FAILED: " + outcome);
  }
}

Status run(bool as_json) {
  const SystemInfo info = system_info();
  Outcomes tests;
  bool is_healthy = true;
  for (size_t i = 0; i <= info.gpus.size(); ++i) {
    const std::string device = i == 0 ? "cpu" : "cuda:" + std::to_string(i - 1);
    for (const char* engine : {"compiled", "autograd"}) {
      tests.emplace_back(device + '/' + engine, self_test(device, engine));
      is_healthy = is_healthy && tests.back().second == kPassed;
    }
  }
  if (as_json) {
    print_json(info, tests, is_healthy);
  } else {
    print_text(info, tests);
  }
  return is_healthy ? kSuccess : kFailure;
}

Action declare(Flags& flags) {
  bool& as_json = flags.variable<bool>();
  flags.add("--json", "", "Prints one JSON object", as_json);
  return [&] { return run(as_json); };
}

const Registration kDoctor({"doctor", "Shows versions, devices and the compiler, and tests them",
                            "bayesgpu doctor", declare});

}  // namespace
}  // namespace bayesgpu::cli
