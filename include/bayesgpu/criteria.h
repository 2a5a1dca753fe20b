#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <bayesgpu/variable.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// How well a model predicts observations that it has not seen (Vehtari, Gelman and Gabry, 2017).
// Memory stays bounded whatever the draws and rows. Mistakes throw std::invalid_argument.

namespace bayesgpu {

struct LikelihoodOptions {
  /// The observed site. `waic` and `loo` need it if there are several.
  std::optional<std::string> site;
  /// "auto" is where the fit's draws are.
  std::string device = "auto";
  std::optional<int64_t> threads;
  /// Default: the fit's. A loaded fit of a C++ model has none.
  Model model;
};

/// The log density of each observation under each draw (group "log_likelihood"), computed when it
/// is read. A site with missing values gives a vector of the others, labelled by their rows.
Fit log_likelihood(const Fit& fit, const LikelihoodOptions& options = {});

/// An estimate of the expected log predictive density (elpd): higher is better.
struct Criterion {
  enum class Kind { kLoo, kWaic };

  Kind kind = Kind::kLoo;
  double elpd = 0;
  /// Of `elpd`.
  double se = 0;
  /// The effective number of parameters.
  double p = 0;

  /// Each is `[observation]`, on the host. WAIC has no `pareto_k`.
  at::Tensor pointwise_elpd;
  at::Tensor pointwise_p;
  at::Tensor pareto_k;
  /// An observation is unreliable if its Pareto k, or for WAIC its p, is above this.
  double threshold = 0;
  std::vector<int64_t> unreliable;
  /// Why the estimate is in doubt, and what to try next.
  std::vector<std::string> warnings;

  int64_t draws = 0;  ///< Of all chains.
  /// Names the observations.
  Variable site;
  /// The site's data, by which `compare` tells that fits belong together. May be undefined.
  at::Tensor observed;

  /// WAIC or LOOIC: lower is better.
  double deviance() const { return -2 * elpd; }
  std::string to_string() const;
};

/// The widely applicable information criterion. Uses the fit's "log_likelihood" group if it has
/// one, and otherwise runs the model.
Criterion waic(const Fit& fit, const LikelihoodOptions& options = {});
/// Leave-one-out cross-validation by Pareto-smoothed importance sampling; otherwise as `waic`.
Criterion loo(const Fit& fit, const LikelihoodOptions& options = {});

/// From log-likelihoods `[draw, observation]` or `[chain, draw, observation...]`, on their device.
Criterion waic(const at::Tensor& log_likelihood);
/// Draws that come in chains get their relative efficiency estimated; others count as independent.
Criterion loo(const at::Tensor& log_likelihood);

struct Comparison {
  struct Row {
    std::string name;
    Criterion criterion;
    /// From the best model, with its standard error.
    double elpd_diff = 0;
    double se_diff = 0;
    /// In the mixture of the models that predicts best (stacking; Yao et al., 2018).
    double weight = 0;
  };

  /// The best first.
  std::vector<Row> rows;

  std::string to_string() const;
};

/// Ranks named models by criteria of one kind. Refuses those of different observations.
Comparison compare(const std::vector<std::pair<std::string, Criterion>>& models);
/// The same by `loo`.
Comparison compare(const std::vector<std::pair<std::string, Fit>>& fits,
                   const LikelihoodOptions& options = {});
/// The same, with the names "model 1", "model 2" and so on.
Comparison compare(const std::vector<Fit>& fits, const LikelihoodOptions& options = {});

std::ostream& operator<<(std::ostream& stream, const Criterion& criterion);
std::ostream& operator<<(std::ostream& stream, const Comparison& comparison);

}  // namespace bayesgpu
