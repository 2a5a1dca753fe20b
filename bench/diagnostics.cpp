#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/randn.h>
#include <bayesgpu/diagnostics.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/commands.h"
#include "bench/measure.h"
#include "csrc/fit/fit_state.h"

namespace bench {

namespace bg = bayesgpu;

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
