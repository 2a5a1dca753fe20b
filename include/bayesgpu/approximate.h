#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <bayesgpu/options.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

// Optimisation, and approximations to the posterior that take a fraction of a sampler's time.
//
// Fields that Options has too mean the same here. Like `mcmc`, each function returns even if its
// result is poor, says so in the fit's verdict, and throws only for a mistake or a failure.

namespace bayesgpu {

struct OptimizeOptions {
  /// How many searches run at once. Eight cost about as much as one.
  int64_t starts = 8;
  std::optional<uint64_t> seed;
  Init init;
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::string engine = "auto";
  /// "lbfgs", "adam", or without gradients "nelder_mead".
  std::string algorithm = "lbfgs";
  /// Whether to find the mode on the unconstrained scale, and not on the parameters' own.
  bool jacobian = false;
  /// Of each search. Default: what suits the algorithm.
  std::optional<int64_t> max_iterations;
  /// A search ends when the log density has less than this left to gain.
  double tolerance = 1e-8;
  /// Adam's first step, on the unconstrained scale. Default: 0.1.
  std::optional<double> learning_rate;
  /// Whether to take the Hessian, which also checks the optimum. Default: up to 4,096 dimensions.
  std::optional<bool> standard_errors;
  std::filesystem::path output;
  bool force = false;
};

/// Finds the posterior's mode, which under flat priors is the maximum of the likelihood.
///
/// The fit has that point as its one draw, and a group "standard_error". Its summary's entries have
/// an `estimate` and an `se`, which is NaN where the Hessian gives none.
Fit optimize(const Model& model, const Data& data, const OptimizeOptions& options = {});
Fit optimize(const Density& density, const OptimizeOptions& options = {});

struct LaplaceOptions {
  /// Searches for the mode.
  int64_t starts = 8;
  int64_t draws = 1000;
  std::optional<uint64_t> seed;
  Init init;
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::string engine = "auto";
  std::optional<int64_t> max_iterations;
  /// Whether importance resampling corrects the draws towards the posterior, where it can.
  bool resample = true;
  std::filesystem::path output;
  bool force = false;
};

/// Draws from the normal distribution that has the posterior's mode and curvature, on the
/// unconstrained scale.
Fit laplace(const Model& model, const Data& data, const LaplaceOptions& options = {});
Fit laplace(const Density& density, const LaplaceOptions& options = {});

struct PathfinderOptions {
  int64_t paths = 8;
  int64_t draws = 1000;
  std::optional<uint64_t> seed;
  Init init;
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::string engine = "auto";
  /// Of each path.
  std::optional<int64_t> max_iterations;
  /// The steps that a path's covariance is built from. Default: 10 to 64, by the model's size.
  std::optional<int64_t> history;
  /// As for `laplace`.
  bool resample = true;
  std::filesystem::path output;
  bool force = false;
};

/// Draws from the best normal distributions along several L-BFGS paths (Zhang et al., 2022).
Fit pathfinder(const Model& model, const Data& data, const PathfinderOptions& options = {});
Fit pathfinder(const Density& density, const PathfinderOptions& options = {});

struct AdviOptions {
  int64_t draws = 1000;
  std::optional<uint64_t> seed;
  Init init;
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::string engine = "auto";
  /// "mean_field", with independent coordinates, or "full_rank".
  std::string family = "mean_field";
  std::optional<int64_t> max_iterations;
  /// The draws that the evidence lower bound is averaged over. Default: 128, and for "full_rank"
  /// four for each dimension if that is more.
  std::optional<int64_t> elbo_draws;
  /// As for `laplace`.
  bool resample = true;
  std::filesystem::path output;
  bool force = false;
};

/// Draws from the normal distribution on the unconstrained scale that has the highest evidence
/// lower bound (Kucukelbir et al., 2017).
Fit advi(const Model& model, const Data& data, const AdviOptions& options = {});
Fit advi(const Density& density, const AdviOptions& options = {});

}  // namespace bayesgpu
