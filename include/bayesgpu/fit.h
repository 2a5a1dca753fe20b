#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/data.h>
#include <bayesgpu/options.h>
#include <bayesgpu/run_info.h>
#include <bayesgpu/summary.h>
#include <bayesgpu/variable.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace bayesgpu {

class Context;
struct Assessment;
struct DrawGroup;
struct FitState;
struct ModelFile;

struct SaveOptions {
  /// Whether earlier output of the same kind may be replaced. Nothing else ever is.
  bool force = false;
};

/// Posterior draws and their diagnostics. Immutable, cheap to copy and safe to share among threads.
///
/// Draws come in ArviZ's groups, such as "posterior" and "prior". A Fit shows its posterior, or
/// else all groups of a simulation together, and `group` gives one that shows a single group.
class Fit {
 public:
  explicit Fit(FitState state);
  /// Reuses the statistics in `assessment`, which must be of the same draws.
  Fit(FitState state, Assessment assessment);

  /// Every parameter and deterministic, "lp", and the verdict.
  Summary summary() const;
  /// The same with the named variables only. The verdict still covers every parameter.
  Summary summary(const std::vector<std::string>& names) const;

  /// A copy of the draws of a parameter, a deterministic or "lp", as `[chain, draw, shape...]` on
  /// the fit's device. Throws std::invalid_argument, listing the names, for an unknown one.
  at::Tensor draws(std::string_view name) const;
  /// A copy of what the sampler reported of each draw. Throws std::invalid_argument if no sampler
  /// ran.
  SampleStats stats() const;

  bool converged() const;
  /// Why the fit has not converged, and what to try next. Empty if it has.
  const std::vector<std::string>& warnings() const;

  int64_t chain_count() const;
  /// Of each chain.
  int64_t draw_count() const;
  /// Parameters and deterministics, in the order of their sites.
  const std::vector<Variable>& variables() const;
  const RunInfo& info() const;

  std::vector<std::string> groups() const;
  /// Throws std::invalid_argument, listing the names, for an unknown one.
  Fit group(std::string_view name) const;

  /// What was fitted.
  const Data& data() const;
  /// The values of the model's `constant` sites.
  const Data& constants() const;
  /// As they were given; `info` has what was chosen.
  const Options& options() const;
  /// Null for a model that came from no file.
  const ModelFile* model_file() const;
  /// A loaded fit loads its model file here, and that is code: ask only if you trust the store.
  /// Throws std::invalid_argument if it has none.
  std::function<void(Context&, const Data&)> model() const;

  /// Writes all groups as a Zarr store, which ArviZ and `load_fit` open. It appears whole or not at
  /// all. Throws std::invalid_argument for a path that is taken or cannot be written, and
  /// std::runtime_error if writing fails on the way.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

  // For the library's own use.
  const FitState& state() const;
  const DrawGroup& shown_group() const;

 private:
  struct Shared;
  std::shared_ptr<const Shared> shared_;
  size_t shown_ = 0;
};

}  // namespace bayesgpu
