#pragma once
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu {

/// The posterior of one scalar. A statistic that the draws cannot give is NaN.
struct EntrySummary {
  std::string key;    ///< "beta[0]"
  std::string label;  ///< The key with labels in place of indices, where there are any.
  double mean = 0;
  double sd = 0;
  double mcse_mean = 0;
  double q2_5 = 0;
  double q25 = 0;
  double q50 = 0;
  double q75 = 0;
  double q97_5 = 0;
  double ess_bulk = 0;
  double ess_tail = 0;
  double rhat = 0;
  /// Rank-normalised and folded, like `rhat`. NaN without superchains.
  double nested_rhat = 0;
  /// Of `optimize` alone, which gives no other statistic: the optimum and its standard error.
  double estimate = std::numeric_limits<double>::quiet_NaN();
  double se = std::numeric_limits<double>::quiet_NaN();
};

/// The statistics of a fit, and the verdict on it.
struct Summary {
  /// Parameters and deterministics in the order of their sites, then "lp".
  std::vector<EntrySummary> entries;

  int64_t chains = 0;
  int64_t draws = 0;  ///< Of each chain.
  /// If not 0, the verdict and the printed table use nested R-hat.
  int64_t superchains = 0;
  int64_t divergences = 0;
  double mean_depth = 0;
  int64_t max_depth = 0;         ///< The deepest tree that was built.
  int64_t depth_limit_hits = 0;  ///< Draws whose trajectory the depth limit cut short.
  double e_bfmi = 0;             ///< The median over chains.

  /// False for draws that no Markov chain made, such as a prior's. An approximation's verdict
  /// rests on `pareto_k` instead.
  bool has_verdict = true;
  bool converged = false;
  /// Why the fit has not converged, and what to try next. Empty if it has.
  std::vector<std::string> warnings;
  /// Things worth knowing that do not put the result in doubt.
  std::vector<std::string> notices;

  /// As in RunInfo.
  std::string method = "nuts";
  double mean_steps = 0;  ///< Evaluations of the density for each iteration.
  /// As in RunInfo.
  std::optional<double> pareto_k;

  /// The entry with this key or label. Throws std::invalid_argument if there is none.
  const EntrySummary& operator[](std::string_view key) const;

  /// The table and the verdict. A table of more than `max_rows` rows is abridged, keeping the
  /// entries with the worst diagnostics.
  std::string to_string(int64_t max_rows = 60) const;
};

std::ostream& operator<<(std::ostream& stream, const Summary& summary);

}  // namespace bayesgpu
