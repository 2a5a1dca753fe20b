#include "bench/measure.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <bayesgpu/diagnostics.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>

#include "csrc/compiler/codegen/preludes.h"
#include "csrc/compiler/toolchain/cache.h"

namespace bench {

namespace bg = bayesgpu;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

at::Device device_of(const Arguments& arguments) {
  return {arguments.options.device == "auto" ? "cpu" : arguments.options.device};
}

Json for_each_seed(const Arguments& arguments, const std::function<Json(uint64_t)>& run) {
  Json runs;
  double left = arguments.seconds.value_or(std::numeric_limits<double>::infinity());
  for (int64_t seed = 1; seed <= arguments.seeds && left > 0; ++seed) {
    left -= seconds_of([&] { runs.push_back(run(seed)); });
  }
  return runs;
}

// Unlike getrusage's, this figure does not start from that of the process which ran us.
int64_t peak_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  int64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

EmptyCache::EmptyCache() : folder_(std::filesystem::temp_directory_path(), "bayesgpu-bench-") {
  setenv("XDG_CACHE_HOME", (folder_ / ".").c_str(), 1);
}

int64_t EmptyCache::emitted_bytes() const {
  int64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder_ / ".")) {
    if (!file.is_regular_file()) continue;
    // An entry is the source, and then what was compiled from it.
    const std::string entry = bg::compiler::read_bytes(file);
    const std::string_view source(entry.data(), std::min(entry.size(), entry.find("\177ELF")));
    const std::string_view prelude = bg::compiler::cpu_prelude();
    const size_t start = source.find(prelude);
    bytes += source.size() - (start == std::string::npos ? 0 : start + prelude.size());
  }
  return bytes;
}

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
  result["keys"] = keys;
  for (const auto& [statistic, column] : columns) {
    const at::Tensor values = column.cpu().contiguous();
    const auto* first = values.const_data_ptr<double>();
    result["variables"][statistic] = std::vector(first, first + values.numel());
  }
  return result;
}

ParameterDraws parameter_draws(const bg::Fit& fit) {
  std::vector<at::Tensor> draws;
  std::vector<std::string> keys;
  for (const bg::Variable& variable : fit.variables()) {
    if (variable.kind != bg::Variable::Kind::kParameter) continue;
    draws.push_back(fit.draws(variable.name).reshape({fit.chain_count(), fit.draw_count(), -1}));
    for (int64_t entry = 0; entry < variable.size(); ++entry) keys.push_back(variable.key(entry));
  }
  return {at::cat(draws, 2), keys};
}

}  // namespace bench
