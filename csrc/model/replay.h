#pragma once
#include <functional>

#include "csrc/model/trace.h"

namespace bayesgpu {

/// What a run of a traced model does at each kind of site. Only `sample` is required.
/// An imputed site calls `sample` for its missing entries, and then `observe`.
struct SiteHandlers {
  std::function<at::Tensor(const Site&, const Distribution&)> sample;
  std::function<void(const Site&, const Distribution&, const at::Tensor&)> observe;
  std::function<void(const Site&, const at::Tensor&)> deterministic;
  std::function<void(const Site&, const at::Tensor&)> factor;
  /// If set, the run ends after this site.
  const Site* last = nullptr;
  /// Whether a `constant` returns the traced value, in place of its argument.
  bool keeps_constants = false;
};

/// Runs the model again. Throws std::invalid_argument if its sites are not the traced ones.
void replay(const Trace& trace, const SiteHandlers& handlers);

/// One site's part of the log density.
struct SiteTerms {
  const Site& site;
  /// One for each event that the site does not leave out. An imputed site may have two parts.
  at::Tensor terms;
  /// Of those same events. Null for a factor, and for a Jacobian that stands alone.
  const Distribution* distribution = nullptr;
  at::Tensor value;
  /// Their row-major indices in the site's batch. Undefined if they are all of it.
  at::Tensor events;
};

/// Runs the model at a `[dim]` position, under the caller's ModelScope, and reads no tensor.
/// Without `jacobian`, the terms are those of the density on the parameters' own scale.
void for_each_term(const Trace& trace, const at::Tensor& position,
                   const std::function<void(const SiteTerms&)>& visit, bool jacobian = true);

/// The log density of each event that an observed site does not leave out.
at::Tensor observed_terms(const Site& site, const Distribution& distribution,
                          const at::Tensor& value);

}  // namespace bayesgpu
