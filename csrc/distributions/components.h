#pragma once
#include <bayesgpu/distribution.h>

#include <functional>
#include <memory>
#include <vector>

#include "csrc/distributions/catalogue.h"

namespace bayesgpu {

/// The distributions among which a hidden state chooses: one for each state, or a single one whose
/// last batch axis is the state. A *row* is one of their events, which has one state.
class Components {
 public:
  /// Of a family whose first argument has one entry for each state.
  explicit Components(const Family::Arguments& arguments);

  int64_t count() const { return count_; }
  at::IntArrayRef event_shape() const { return parts_[0].event_shape(); }
  /// The shape of the rows, as far as the components' arguments give it.
  at::DimVector rows() const;
  /// Throws std::invalid_argument unless there is a component for each state, and all have the same
  /// kind of value.
  void check(const char* family, const char* states) const;

  /// The smallest that holds every component's.
  Support support() const;

  /// The log density of each row under each state: one tensor for each state, or a single one with
  /// the state last. It is 0 for a row that is missing.
  std::vector<at::Tensor> log_probs(const Variate& x) const;
  /// The same for any function of a component and a value.
  std::vector<at::Tensor> each(
      const at::Tensor& value,
      const std::function<at::Tensor(const Distribution&, const at::Tensor&)>& function) const;
  /// Either form as one tensor, `[rows..., state]`.
  at::Tensor stacked(const std::vector<at::Tensor>& terms, at::IntArrayRef rows) const;

  /// Draws of `shape`, each row from the component that `states` names.
  at::Tensor draw(const at::Tensor& states, at::IntArrayRef shape,
                  const at::Generator& generator) const;

 private:
  bool on_axis() const { return parts_.size() == 1; }
  int64_t event_axes() const { return parts_[0].event_axes(); }
  /// Makes room for the state in a tensor of rows, if it is on an axis.
  at::Tensor spread(const at::Tensor& tensor, int64_t event_axes) const;
  bool share_support() const;

  const std::vector<Distribution>& parts_;
  int64_t count_;
};

/// The two families of a combinator with components, which it enters in the catalogue.
class ComponentFamilies {
 public:
  /// `family.inner_axes` counts the axes of a list's components.
  ComponentFamilies(Family family, const char* parameter);

  Distribution make(const Family::Arguments& arguments, const Distribution& components) const;
  Distribution make(const Family::Arguments& arguments,
                    const std::vector<Distribution>& components) const;
  bool made(const Distribution& distribution) const;

 private:
  std::shared_ptr<const Family> of_list_;
  std::shared_ptr<const Family> on_axis_;
};

/// Undefined unless the distribution is a HiddenMarkov.
at::Tensor markov_state_probs(const Distribution& distribution, const Variate& x);

}  // namespace bayesgpu
