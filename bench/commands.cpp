#include "bench/commands.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/randn.h>
#include <bayesgpu/diagnostics.h>
#include <bayesgpu/mcmc.h>
#include <c10/util/ScopeExit.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "bench/problems.h"
#include "csrc/fit/fit_state.h"

namespace bench {
namespace {

namespace bg = bayesgpu;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

at::Device device_of(const Arguments& arguments) {
  return {arguments.options.device == "auto" ? "cpu" : arguments.options.device};
}

/// The one estimator by which we and our peers are scored, of `draws` as `[chain, draw, key]`.
Json statistics(const at::Tensor& draws, const std::vector<std::string>& keys,
                int64_t superchains) {
  const at::Tensor ess = bg::ess_bulk(draws).minimum(bg::ess_tail(draws));
  const at::Tensor rhat = superchains > 0 ? bg::nested_rhat(draws, superchains) : bg::rhat(draws);
  const at::Tensor pooled = draws.flatten(0, 1);
  const at::Tensor sd = pooled.std(0);
  const std::map<std::string, at::Tensor> columns = {
      {"mean", pooled.mean(0)},
      {"mcse_mean", bg::mcse_mean(draws)},
      {"sd", sd},
      {"mcse_sd", bg::mcse_mean((draws - pooled.mean(0)).square()) / (2 * sd)}};
  Json result = {{"min_ess", ess.min().item<double>()}, {"max_rhat", rhat.max().item<double>()}};
  for (const auto& [statistic, column] : columns) {
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      result["variables"][keys[i]][statistic] = column[i].item<double>();
    }
  }
  return result;
}

Json parameter_statistics(const bg::Fit& fit) {
  std::vector<at::Tensor> draws;
  std::vector<std::string> keys;
  for (const bg::Variable& variable : fit.variables()) {
    if (variable.kind != bg::Variable::Kind::kParameter) continue;
    draws.push_back(fit.draws(variable.name).reshape({fit.chain_count(), fit.draw_count(), -1}));
    for (int64_t entry = 0; entry < variable.size(); ++entry) keys.push_back(variable.key(entry));
  }
  return statistics(at::cat(draws, 2), keys, fit.info().superchains);
}

Json time_one_fit(const Problem& problem, const Arguments& arguments, uint64_t seed) {
  bg::Options options = arguments.options;
  options.seed = seed;
  const bg::Fit fit = bg::mcmc(problem.model, problem.data, options);
  const bg::RunInfo& info = fit.info();
  const bg::Seconds& seconds = info.seconds;
  Json run = parameter_statistics(fit);
  if (!arguments.variables) run.erase("variables");
  run.update(Json{{"seconds_to_ess", seconds.warmup + seconds.sampling * info.target_ess /
                                                          run["min_ess"].get<double>()},
                  {"seconds",
                   {{"compile", seconds.compile},
                    {"warmup", seconds.warmup},
                    {"sampling", seconds.sampling},
                    {"total", seconds.total}}},
                  {"seed", seed},
                  {"device", info.device},
                  {"engine", info.engine},
                  {"metric", info.metric},
                  {"chains", fit.chain_count()},
                  {"warmup", info.warmup},
                  {"draws", fit.draw_count()},
                  {"gradients", info.gradients},
                  {"divergences", fit.stats().diverging.sum().item<int64_t>()},
                  {"converged", fit.converged()},
                  {"warnings", fit.warnings()},
                  {"notices", info.notices}});
  return run;
}

/// The seconds from data to summary at the default ESS, in a process that has not fitted before.
double time_whole_fit(const std::string& name, const Arguments& arguments) {
  bg::Options options = arguments.options;
  options.target_ess.reset();
  options.seed = 1;
  auto* shared = static_cast<double*>(
      mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  const auto unmap = c10::make_scope_exit([&] { munmap(shared, sizeof(double)); });
  const pid_t child = fork();
  if (child == 0) {
    try {
      const Problem problem = make_problem(name, arguments.folder);
      *shared = seconds_of([&] { bg::mcmc(problem.model, problem.data, options).summary(); });
      _exit(0);
    } catch (const std::exception& error) {
      std::cerr << error.what() << "\n";
      _exit(1);
    }
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) {
    throw std::runtime_error("The fit of " + name + " failed.");
  }
  return *shared;
}

/// Points the kernel cache at a new, empty folder.
std::string use_empty_cache() {
  std::string folder = std::filesystem::temp_directory_path() / "bayesgpu-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), folder);
  }
  setenv("XDG_CACHE_HOME", folder.c_str(), 1);
  return folder;
}

/// Whole numbers are written without a point, which Stan needs of its integers.
Json nested_arrays(const double*& values, at::IntArrayRef shape) {
  if (shape.empty()) {
    const double value = *values++;
    return value == std::trunc(value) ? Json(static_cast<int64_t>(value)) : Json(value);
  }
  Json rows = Json::array();
  for (int64_t i = 0; i < shape[0]; ++i) rows.push_back(nested_arrays(values, shape.slice(1)));
  return rows;
}

}  // namespace

Json time_fits(const Arguments& arguments) {
  Json report;
  std::vector<std::string> caches;
  const auto clean_up = c10::make_scope_exit([&] {
    std::error_code ignored;
    for (const auto& cache : caches) std::filesystem::remove_all(cache, ignored);
  });
  for (const auto& name : arguments.names) {
    Json& whole_fit = report[name]["whole_fit_seconds"] = Json::object();
    if (!arguments.whole_fit) continue;
    caches.push_back(use_empty_cache());
    whole_fit["empty_cache"] = time_whole_fit(name, arguments);
    whole_fit["warm_cache"] = time_whole_fit(name, arguments);
  }
  for (const auto& name : arguments.names) {
    const Problem problem = make_problem(name, arguments.folder);
    for (int64_t seed = 1; seed <= arguments.seeds; ++seed) {
      report[name]["runs"].push_back(time_one_fit(problem, arguments, seed));
    }
  }
  return report;
}

Json export_data(const Arguments& arguments) {
  const Problem problem = make_problem(arguments.names[0], arguments.folder);
  Json data;
  const bool lacks_sizes = !problem.outcome.empty();
  if (lacks_sizes) data["N"] = problem.data[problem.outcome].size(0);
  for (const auto& name : problem.data.names()) {
    const at::Tensor column = problem.data[name].to(at::kDouble);
    const auto* values = column.const_data_ptr<double>();
    data[name] = nested_arrays(values, column.sizes());
    if (lacks_sizes && column.dim() == 2) data["K"] = column.size(1);
  }
  return {{"model", problem.model_name}, {"data", data}};
}

Json summarize_draws(const Arguments& arguments) {
  std::string bytes;
  std::string block(size_t{1} << 20, '\0');
  while (const size_t size = std::fread(block.data(), 1, block.size(), stdin)) {
    bytes.append(block, 0, size);
  }
  const at::Tensor draws =
      at::from_blob(bytes.data(), {std::ssize(bytes) / int64_t{sizeof(double)}}, at::kDouble)
          .view({arguments.options.chains.value_or(1), -1, std::ssize(arguments.names)});
  return statistics(draws.to(device_of(arguments)), arguments.names, 0);
}

Json time_diagnostics(const Arguments& arguments) {
  const at::Tensor draws = at::randn({arguments.options.chains.value_or(1024),
                                      arguments.options.draws.value_or(1000), arguments.entries},
                                     at::device(device_of(arguments)).dtype(at::kDouble));
  Json seconds;
  for (int64_t repeat = 0; repeat < arguments.seeds; ++repeat) {
    // Reading the result waits for the device.
    seconds.push_back(seconds_of([&] {
      (bg::rhat(draws) + bg::ess_bulk(draws) + bg::ess_tail(draws)).sum().item<double>();
    }));
  }
  return {{"shape", draws.sizes().vec()}, {"seconds", seconds}};
}

Json time_summary(const Arguments& arguments) {
  bg::FitState state{
      .variables = {{.name = "x", .shape = {arguments.entries}}},
      .values = at::randn({arguments.options.chains.value_or(4),
                           arguments.options.draws.value_or(1000), arguments.entries},
                          at::device(device_of(arguments)).dtype(at::kDouble))};
  // As in summary.py. Independent draws would let the sum of autocorrelations stop at once.
  for (int64_t t = 1; t < state.values.size(1); ++t) {
    state.values.select(1, t).add_(state.values.select(1, t - 1), 0.5);
  }
  for (const auto& [name, member, dtype] : bg::kSampleStatistics) {
    state.stats.*member = state.values.new_zeros(state.values.sizes().slice(0, 2), dtype);
  }
  Json seconds;
  for (int64_t repeat = 0; repeat < arguments.seeds; ++repeat) {
    seconds.push_back(seconds_of([&] { bg::Fit(state).summary(); }));
  }
  return {{"shape", state.values.sizes().vec()}, {"seconds", seconds}};
}

}  // namespace bench
