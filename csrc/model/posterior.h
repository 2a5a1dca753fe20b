#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/model.h>
#include <bayesgpu/variable.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "csrc/scope/log_density.h"

namespace bayesgpu {

struct Trace;

struct NamedTensor {
  std::string name;
  at::Tensor value;
};

/// A model bound to its data.
///
/// A *position* is the unconstrained `[dim]` vector that samplers move. *Values* are the entries
/// of all parameters on their own scale, in site order, flattened into `[value_count]`.
/// Copies share their state.
class Posterior {
 public:
  /// Runs the model to learn its sites. Throws std::invalid_argument for a mistake in either.
  Posterior(Model model, const Data& data);

  int64_t dim() const;
  int64_t value_count() const;
  /// Parameters and deterministics, in the order of their sites.
  const std::vector<Variable>& variables() const;
  /// The data of the `observe` sites, on the host, with NaN where they are missing. A site whose
  /// value depends on parameters has none.
  const std::vector<NamedTensor>& observations() const;
  /// The values of the `constant` sites, on the host.
  const std::vector<NamedTensor>& constants() const;
  /// What the user should know about the model and data, such as missing observations.
  const std::vector<std::string>& notices() const;
  /// Without `jacobian`, it is the density on the parameters' own scale, at a position.
  LogDensity log_density(bool jacobian = true) const;
  /// For those who replay the model.
  const Trace& traced() const;

  /// Maps positions `[n, dim]` to values `[n, value_count]`, on their device.
  at::Tensor constrain(const at::Tensor& positions) const;
  /// `positions` (`[n, dim]`) with the named parameters set. Each has its site's shape, or that
  /// with a leading axis of n. Throws std::invalid_argument for a bad name, shape or value.
  at::Tensor with_values(const at::Tensor& positions,
                         const std::map<std::string, at::Tensor>& parameters) const;
  /// A deterministic, `[n, shape...]`, from values `[n, value_count]`, in bounded memory.
  at::Tensor derive(const std::string& name, const at::Tensor& values) const;

  /// The parameter entry that a coordinate of the position belongs to, such as "beta[1]", or the
  /// parameter if its entries restrict each other.
  std::string coordinate_name(int64_t coordinate) const;
  /// Names the site, and row, that makes the density or gradient at `position` not finite.
  std::string explain_failure(const at::Tensor& position) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace bayesgpu
