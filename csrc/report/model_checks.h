#pragma once
#include <bayesgpu/criteria.h>
#include <bayesgpu/report.h>

#include <string>
#include <vector>

namespace bayesgpu::plots {

/// What a report learns from a fit's model, on as many draws as keep it quick. Groups of draws that
/// the fit holds are used in place of the model. Members throw where there is neither.
class ModelChecks {
 public:
  ModelChecks(const Fit& fit, const ReportOptions& options) : fit_(fit), options_(options) {}

  bool holds(const std::string& group) const;
  const Model& model();
  /// The observed sites, in the order of their names.
  std::vector<std::string> sites() const;

  Fit prior_simulations();
  Fit posterior_simulations();
  Criterion cross_validate(const std::string& site);

 private:
  /// Between `fewest` and `most`, for about `budget` values of the observed sites.
  int64_t draws_within(double budget, int64_t fewest, int64_t most) const;
  /// The fit with at most this many draws.
  Fit thinned(int64_t most) const;

  const Fit& fit_;
  const ReportOptions& options_;
  Model model_;
};

}  // namespace bayesgpu::plots
