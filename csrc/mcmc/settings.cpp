#include "csrc/mcmc/settings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <stdexcept>
#include <string_view>

#include "csrc/diagnostics/job.h"
#include "csrc/mcmc/chains.h"
#include "csrc/mcmc/device.h"
#include "csrc/mcmc/warmup.h"
#include "csrc/support/option_checks.h"

namespace bayesgpu::sampling {
namespace {

/// Keeps counts of iterations, and of lanes and threads, well within an int.
constexpr int64_t kLargestCount = 1'000'000'000;
constexpr int64_t kMostChains = 1 << 22;
constexpr int64_t kMostThreads = 1024;
constexpr int64_t kDeepestTree = 30;

/// In the order of MetricKind.
constexpr std::array<std::string_view, 4> kMetricNames{"auto", "diagonal", "low_rank", "dense"};
/// In the order of Method.
constexpr std::array<std::string_view, 5> kSamplerNames{"nuts", "hmc", "rwmh", "slice", "auto"};

std::optional<Method> choose_method(const Options& options) {
  if (options.sampler != "auto") {
    return static_cast<Method>(std::ranges::find(kSamplerNames, options.sampler) -
                               kSamplerNames.begin());
  }
  if (options.trajectory_length) return Method::kHmc;
  // Fewer chains see too little of the posterior in warm-up to show that HMC is safe.
  constexpr int64_t kFewestChainsForHmc = 8;
  if (options.chains && *options.chains < kFewestChainsForHmc) return Method::kNuts;
  // Whoever tunes the sampler by hand has NUTS in mind.

  const bool tuned = options.target_accept || options.step_size || options.inverse_metric ||
                     options.max_depth != Options().max_depth;
  return tuned ? std::optional(Method::kNuts) : std::nullopt;
}

/// Plain R-hat needs long chains however many there are; nested R-hat does not.
int64_t superchain_count(int64_t chains) {
  return chains < 128 ? 0 : std::max<int64_t>(32, std::sqrt(chains));
}

std::string gigabytes(double bytes) {
  const int64_t tenths = std::min(std::round(bytes / 1e8), 1e18);
  return c10::str(std::to_string(tenths / 10), ".", tenths % 10, " GB");
}

/// Refuses a run that cannot fit, and returns how many draws of each chain can.
int64_t check_memory(const Settings& settings, const ModelSize& model) {
  const double available = device_memory(settings.device);
  const double fixed = Chains::memory(settings.chains, model.dim, settings.max_depth);
  const double warmup = warmup_memory(settings, model.dim);
  const double per_draw = 1.0 * settings.chains * (model.values + kStatistics) * sizeof(double);
  const int64_t draws = settings.draws.value_or(std::min(kFewestDraws, settings.max_draws));
  // Joining the draws of several windows holds them twice. Transforms and diagnostics work in
  // chunks.
  const double twice = 2 * per_draw * draws;
  const double chunks =
      std::max(std::min(twice, 1e9),
               diagnostics::working_memory(1.0 * settings.chains * draws, model.values + 1));
  const double needed = fixed + std::max(warmup, twice + chunks);
  if (needed > available) {
    throw std::invalid_argument(
        c10::str("options chains and draws: ", std::to_string(settings.chains), " chains x ",
                 std::to_string(draws), " draws x ", std::to_string(model.values), " values are ",
                 gigabytes(per_draw * draws), ", and the fit would need ", gigabytes(needed),
                 " in all, but ", settings.device, " has ", gigabytes(available),
                 ". Use fewer chains, or fewer draws with a "
                 "larger thin",
                 settings.metric_kind == MetricKind::kDense ? ", or metric=low_rank." : "."));
  }
  // A run that sets its own length leaves half the memory to others.
  return std::clamp<double>((available - fixed) / (4 * per_draw), draws, kLargestCount);
}

}  // namespace

uint64_t fresh_seed() {
  // Below 2^53, so that it survives JSON and R.
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(0, (uint64_t{1} << 53) - 1)(source);
}

void validate(const Options& options) {
  require_between("chains", options.chains, 1, kMostChains);
  require_between("draws", options.draws, 1, kLargestCount);
  require_between("warmup", options.warmup, 0, kLargestCount);
  require_between("thin", options.thin, 1, kLargestCount);
  require_between("threads", options.threads, 1, kMostThreads);
  require_between("max_depth", options.max_depth, 1, kDeepestTree);
  require_between("max_draws", options.max_draws, 1, kLargestCount);
  require_among("init", options.init.method, {"random", "pathfinder"});
  require_among("engine", options.engine, {"auto", "compiled", "autograd"});
  require_among("sampler", options.sampler, kSamplerNames);
  require_among("precision", options.precision, {"float64", "float32"});
  require_among("metric", options.metric, kMetricNames);
  require_positive("target_ess", options.target_ess);
  require_positive("step_size", options.step_size);
  require_positive("trajectory_length", options.trajectory_length);
  if (options.trajectory_length && options.sampler != "hmc" && options.sampler != "auto") {
    throw std::invalid_argument(c10::str("option trajectory_length: only sampler=hmc has one, not ",
                                         options.sampler, ". Leave out one of the two options."));
  }
  if (options.init.method == "pathfinder" &&
      !uses_gradients(choose_method(options).value_or(Method::kNuts))) {
    throw std::invalid_argument(
        c10::str("option init: pathfinder needs gradients, which sampler=", options.sampler,
                 " does without. Give starting values, or leave it out."));
  }
  parse_device(options.device);
  if (const double accept = options.target_accept.value_or(0.5);
      std::isnan(accept) || accept <= 0 || accept >= 1) {
    throw std::invalid_argument(c10::str("option target_accept: got ", accept,
                                         ". Give a probability strictly between 0 and 1."));
  }
  if (options.draws && options.max_draws) {
    throw std::invalid_argument(
        "option max_draws: it limits the automatic stop, which draws turns off. Give one of them.");
  }
  if (options.inverse_metric &&
      (!options.inverse_metric->defined() || options.inverse_metric->is_complex())) {
    throw std::invalid_argument("option inverse_metric: give a tensor of real numbers.");
  }
}

int64_t default_chains(at::Device device, const ModelSize& model) {
  if (device.is_cpu()) return 16;
  constexpr int64_t kEntriesToFillGpu = 1 << 20;
  const uint64_t filling = kEntriesToFillGpu / (16 * model.dim + model.data_entries);
  return std::clamp<int64_t>(std::bit_floor(filling), 256, 1024);
}

Settings resolve(const Options& options, const ModelSize& model) {
  Settings settings;
  settings.device = choose_device(options.device, options.chains, model);
  settings.chains = options.chains.value_or(default_chains(settings.device, model));
  settings.superchains = superchain_count(settings.chains);
  settings.warmup = options.warmup;
  settings.thin = options.thin;
  settings.seed = options.seed ? *options.seed : fresh_seed();
  settings.metric_kind = static_cast<MetricKind>(std::ranges::find(kMetricNames, options.metric) -
                                                 kMetricNames.begin());
  if (options.inverse_metric) {
    settings.metric = Metric::from_covariance(
        options.inverse_metric->detach().to(at::kCPU, at::kDouble), model.dim, settings.device);
  }
  settings.costly_gradient = model.data_entries > 24 * model.dim;
  settings.step_size = options.step_size;
  settings.method = choose_method(options);

  settings.trajectory_length = options.trajectory_length;
  settings.target_accept = options.target_accept;
  settings.max_depth = options.max_depth;
  settings.target_ess = options.target_ess.value_or(options.draws ? 400 : 1000);
  settings.draws = options.draws;
  // Room for chains that need 40 iterations for each independent draw.
  const double ample = std::clamp<double>(40 * settings.target_ess / settings.chains, 1e4, 1e9);
  settings.max_draws = options.max_draws.value_or(ample);
  settings.max_draws = std::min(settings.max_draws, check_memory(settings, model));
  return settings;
}

std::string name_of(Method method) { return std::string(kSamplerNames[static_cast<int>(method)]); }

std::string name_chains(const std::vector<int64_t>& chains) {
  constexpr size_t kMostNamed = 8;
  const size_t named = std::min(chains.size(), kMostNamed);
  std::string text = chains.size() == 1 ? "chain " : "chains ";
  for (size_t i = 0; i < named; ++i) text += (i > 0 ? ", " : "") + std::to_string(chains[i]);
  if (named < chains.size()) text += " and " + std::to_string(chains.size() - named) + " more";
  return text;
}

}  // namespace bayesgpu::sampling
