#include <ATen/TensorOperators.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/rand.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "bench/commands.h"
#include "bench/measure.h"
#include "bench/problems.h"
#include "csrc/engine/engine.h"
#include "csrc/model/posterior.h"
#include "csrc/scope/constant_cache.h"
#include "csrc/support/parallel.h"
#include "kernels/platform.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

/// The seconds of one call, in the fastest of several batches. `result` is read after each batch,
/// which waits for the device.
double best_seconds(const Arguments& arguments, const at::Tensor& result,
                    const std::function<void()>& work) {
  const double budget = arguments.seconds.value_or(0.2);
  double best = std::numeric_limits<double>::infinity();
  double spent = 0;
  for (int64_t batch = 0, calls = 1; batch < 2 || spent < budget; ++batch) {
    const double seconds = seconds_of([&] {
      for (int64_t call = 0; call < calls; ++call) work();
      result.cpu();
    });
    best = std::min(best, seconds / calls);
    spent += seconds;
    if (seconds < budget / 10) calls *= 2;
  }
  return best;
}

Json time_engines(const Problem& problem, const Arguments& arguments) {
  const bg::Options& options = arguments.options;
  const EmptyCache cache;
  bg::LogDensity density;
  const double tracing =
      seconds_of([&] { density = bg::Posterior(problem.model, problem.data).log_density(); });
  const int64_t chains = options.chains.value_or(16);
  const int64_t width = (chains + bg::kTileLanes - 1) / bg::kTileLanes * bg::kTileLanes;
  const bg::EngineSettings settings{.device = device_of(arguments),
                                    .width = width,
                                    .float32_rows = options.precision == "float32"};
  const at::Tensor positions =
      (density.example.unsqueeze(1) + 0.01 * at::rand({density.dim(), width}, at::kDouble))
          .to(settings.device);
  const at::Tensor values = positions.new_empty({width});
  const at::Tensor gradients = positions.new_empty(positions.sizes());
  const auto nanoseconds = [&](int64_t count, const std::function<void()>& work) {
    return 1e9 * best_seconds(arguments, values, work) / count;
  };

  Json report = {{"dim", density.dim()}, {"chains", chains}, {"trace_seconds", tracing}};
  const auto time_engine = [&](decltype(&bg::make_autograd_engine) make_engine) {
    std::unique_ptr<bg::Engine> engine;
    const double compiling = seconds_of([&] { engine = make_engine(density, settings); });
    engine->review_precision(positions.t());
    Json& entry = report[engine->name()];
    entry = {{"precision", engine->precision()},
             {"compile_seconds", compiling},
             {"ns", nanoseconds(chains, [&] { engine->evaluate(positions, values, gradients); })}};
    if (const auto tile = engine->make_tile_engine()) {
      const at::Tensor lanes = positions.slice(1, 0, bg::kTileLanes).contiguous();
      const auto* position = lanes.const_data_ptr<double>();
      auto* value = values.mutable_data_ptr<double>();
      auto* gradient = gradients.mutable_data_ptr<double>();
      entry["ns_in_a_tile_on_one_thread"] =
          nanoseconds(bg::kTileLanes, [&] { tile->evaluate(position, value, gradient); });
    }
  };
  if (options.engine != "autograd") {
    try {
      time_engine(bg::make_compiled_engine);
      report["compiled"]["emitted_bytes"] = cache.emitted_bytes();
    } catch (const bg::CompileError& error) {
      report["compiled"] = {{"error", error.what()}};
    }
  }
  if (options.engine != "compiled") {
    time_engine(bg::make_autograd_engine);
    const at::Tensor rows = positions.t().contiguous();
    bg::ConstantCache constants;
    report["autograd"]["ns_bare"] =
        nanoseconds(chains, [&] { bg::differentiate_batch(density, rows, &constants); });
  }
  return report;
}

}  // namespace

Json time_gradients(const Arguments& arguments) {
  const bg::ThreadLimit threads(arguments.options.threads.value_or(bg::thread_count()));
  Json report;
  for (const auto& name : arguments.names) {
    report[name] = time_engines(make_problem(name, arguments), arguments);
  }
  return report;
}

Json time_product(const Arguments& arguments) {
  const bg::ThreadLimit threads(arguments.options.threads.value_or(bg::thread_count()));
  const int64_t size = arguments.rows.value_or(1024);
  const at::Tensor matrix =
      at::rand({size, size}, at::device(device_of(arguments)).dtype(at::kDouble));
  at::Tensor product = matrix.clone();
  const double seconds =
      best_seconds(arguments, product[0], [&] { at::mm_out(product, matrix, matrix); });
  return {{"flops", 2 * std::pow(size, 3) / seconds}};
}

}  // namespace bench
