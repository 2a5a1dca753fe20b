#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/data.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <bayesgpu/options.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// Simulating from a model, and computing with a fit's draws.
//
// Each result is a Fit that shows all of its variables at once, and keeps them in ArviZ's groups.
// Draws beyond 512 MiB are computed again, to the same bits, whenever they are read. The model runs
// on several threads at once. Mistakes throw std::invalid_argument.

namespace bayesgpu {

/// Independent draws of the parameters and deterministics (group "prior") and of the observed sites
/// ("prior_predictive"), whose columns the data may lack. Refuses an improper prior or a `factor`.
///
/// Of the options it reads `chains` (4), `draws` (1,000), `seed`, `device`, `threads`, `output` and
/// `force`.
Fit prior(const Model& model, const Data& data = {}, const Options& options = {});

struct PredictOptions {
  /// Category columns whose unknown levels get entries drawn from their sites' distributions.
  std::vector<std::string> new_levels;
  /// Sites to draw afresh from their distributions, in place of the fitted values.
  std::vector<std::string> redraw;
  /// Sites with an entry for each row, whose fitted values apply because the new rows are the
  /// fitted ones, in their order.
  std::vector<std::string> reuse;
  /// Uses at most this many draws of each chain, evenly spaced. Default: all.
  std::optional<int64_t> draws;
  /// Default: a fresh one, which the result reports.
  std::optional<uint64_t> seed;
  /// "auto" is where the fit's draws are.
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::filesystem::path output;
  bool force = false;
  /// Default: the fit's. A loaded fit of a C++ model has none.
  Model model;
};

/// For each posterior draw, a replicate of every observed site ("posterior_predictive"), and the
/// deterministics and redrawn sites ("predictions").
Fit predict(const Fit& fit, const PredictOptions& options = {});

/// The same for new data, which need no outcome, all in "predictions". Category levels and
/// `constant`s are the fit's.
Fit predict(const Fit& fit, const Data& data, const PredictOptions& options = {});

/// One draw of the variables that a fit shows.
class Draw {
 public:
  explicit Draw(std::function<at::Tensor(const std::string&)> find) : find_(std::move(find)) {}
  at::Tensor operator[](const std::string& name) const { return find_(name); }

 private:
  std::function<at::Tensor(const std::string&)> find_;
};

/// A contrast or any other function of one draw, for all draws (group "derived").
Fit derive(const Fit& fit, const std::string& name,
           const std::function<at::Tensor(const Draw&)>& function);

/// The same for definitions such as "gap = beta[1] - beta[0]", in the language of model files. They
/// are code, and may use `torch`, `data` and the definitions before them.
Fit derive(const Fit& fit, const std::vector<std::string>& definitions);

/// `fit` with the groups of `more` added, in place of any of the same names, to be saved as one
/// store.
Fit combine(const Fit& fit, const std::vector<Fit>& more);

}  // namespace bayesgpu
