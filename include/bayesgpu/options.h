#pragma once
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace bayesgpu {

/// Where a fit starts: the values of some parameters, as in `{{"sigma", tensor}}`, or a `method`.
struct Init : std::map<std::string, at::Tensor> {
  using map::map;
  Init() = default;
  Init(map values) : map(std::move(values)) {}
  Init(const char* name) : method(name) {}

  /// "random", or "pathfinder", whose paths then start from any values.
  std::string method = "random";
};

/// How to sample. Whatever is left unset is chosen from the model and the device.
struct Options {
  /// Default: 16 on a CPU, hundreds or more on CUDA.
  std::optional<int64_t> chains;
  /// Kept draws of each chain. Default: as many as convergence takes, up to `max_draws`.
  std::optional<int64_t> draws;
  /// Iterations of each chain. Default: until the adaptation has settled.
  std::optional<int64_t> warmup;
  /// Keeps one iteration in this many.
  int64_t thin = 1;
  /// Default: a fresh one, which the fit reports.
  std::optional<uint64_t> seed;
  /// Starting values of parameters, on their own scale: each of its site's shape, or that with a
  /// leading axis of chains. The others start at random. Or "pathfinder".
  Init init;
  /// "auto", "cpu", "cuda" or "cuda:N".
  std::string device = "auto";
  /// Default: as many as LibTorch uses.
  std::optional<int64_t> threads;
  /// "auto", "compiled" (which fails rather than falls back) or "autograd".
  std::string engine = "auto";
  /// "nuts", "hmc", or without gradients "rwmh" or "slice". "auto" is one of the first two.
  std::string sampler = "auto";
  /// "auto", "diagonal", "low_rank" or "dense".
  std::string metric = "auto";
  /// The acceptance rate that the step size is tuned to. Default: what suits the sampler.
  std::optional<double> target_accept;
  int64_t max_depth = 10;
  /// The bulk and tail ESS that every parameter needs. Default: 1,000, or 400 with `draws`.
  std::optional<double> target_ess;
  /// Where to save the fit. That it can be written is checked before sampling.
  std::filesystem::path output;
  /// Whether `output` may replace an earlier fit.
  bool force = false;

  /// The most draws a chain may keep when `draws` is unset. Default: 10,000, or what
  /// `target_ess` calls for if that is more, within the memory available.
  std::optional<int64_t> max_draws;
  /// The step size that warm-up starts from, and that is used if `warmup` is 0.
  std::optional<double> step_size;
  /// Likewise the inverse metric, a covariance on the unconstrained scale: `[dim]` or `[dim, dim]`.
  std::optional<at::Tensor> inverse_metric;
  /// Whether a long run draws a progress bar, when standard error is a terminal.
  bool progress = true;
  /// "float64", or "float32" for the arithmetic on rows of data, while that is accurate enough.
  std::string precision = "float64";
  /// For "hmc", the longest trajectory, in posterior standard deviations. Default: learned.
  std::optional<double> trajectory_length;
};

}  // namespace bayesgpu
