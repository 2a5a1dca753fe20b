#pragma once
#include <bayesgpu/fit.h>

#include <string>
#include <vector>

#include "csrc/report/reduce.h"

namespace bayesgpu::plots {

/// The entries of a fit that were asked for, numbered as in their summary.
class Selection {
 public:
  /// `names` are of variables or entries, or empty for all.
  Selection(Fit fit, const std::vector<std::string>& names);

  const Fit& fit() const { return fit_; }
  const Summary& summary() const { return summary_; }
  const EntrySummary& entry(size_t row) const { return summary_.entries[row]; }
  const Quantity& quantity(size_t row) const { return *places_[row].quantity; }
  /// Within its variable.
  int64_t index(size_t row) const { return places_[row].index; }
  bool is_lp(size_t row) const { return entry(row).key == "lp"; }
  bool is_parameter(size_t row) const {
    return !is_lp(row) && quantity(row).variable.kind == Variable::Kind::kParameter;
  }
  bool is_constant(size_t row) const { return entry(row).sd == 0; }

  bool fails_rhat(size_t row) const;
  bool fails(size_t row, double EntrySummary::* ess) const;
  bool fails(size_t row) const;

  /// At most `most` rows, as for an abridged table: first those that fail, the worst parameter
  /// leading. Constants come only if there is nothing else, or if they were named.
  std::vector<size_t> choose(int64_t most) const;

  /// Each row's draws, `[chain, draw]`.
  std::vector<at::Tensor> draws(const std::vector<size_t>& rows) const;

 private:
  struct Place {
    const Quantity* quantity;
    int64_t index;
  };

  Fit fit_;
  Summary summary_;
  std::vector<Place> places_;
  bool is_named_;
};

}  // namespace bayesgpu::plots
