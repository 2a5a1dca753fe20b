#pragma once
#include <bayesgpu/distribution.h>
#include <bayesgpu/variable.h>

#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

/// A parameter's part of a flat vector.
struct Block {
  int64_t offset = 0;
  std::vector<int64_t> shape;

  int64_t size() const;
  /// Maps `[..., length]` to `[..., shape...]`.
  at::Tensor in(const at::Tensor& flat) const;
};

/// What tracing learned about one declaration of a model.
struct Site {
  enum class Kind { kSample, kObserve, kImpute, kConstant, kDeterministic, kFactor };

  /// What is known of one of `Distribution::inputs()`.
  struct Input {
    /// Whether it depends on parameters. Tracing checked it otherwise.
    bool varies = true;
    /// Set for probabilities with no structural zero.
    bool positive = false;
  };

  Kind kind = Kind::kSample;
  std::string name;
  std::vector<int64_t> shape;
  /// How many last axes of `shape` make one event of the distribution.
  int64_t event_axes = 0;

  /// What has draws: a parameter, a deterministic, or the missing entries of an imputed site.
  Variable variable;
  /// Where a parameter lies in the position, and in the values.
  Block position;
  Block values;
  /// The distribution's support, unless that depends on parameters.
  std::optional<Support> fixed_support;
  std::vector<Input> inputs;

  /// The data of an observed site, unless they depend on parameters, or a constant's value.
  at::Tensor value;
  /// Whether an observed value depends on parameters.
  bool value_varies = false;
  /// The row-major indices of the events that are observed. Undefined if all are.
  at::Tensor present;
  /// Whether some of those lack a part.
  bool partly_missing = false;
  /// The row-major indices of the entries that an imputed site makes parameters of.
  at::Tensor imputed;

  bool has_parameter() const { return kind == Kind::kSample || kind == Kind::kImpute; }
  at::IntArrayRef batch() const;
  /// The support of the site's parameter, from that of its distribution.
  Support parameter_support(Support support) const;
  /// An imputed site's data, with `entries` in place of the missing ones.
  at::Tensor filled(const at::Tensor& data, const at::Tensor& entries) const;
  /// As the model wrote it, such as `observe("y")`.
  std::string call() const;
};

/// A vector of some entries of an array, given by their row-major `indices` on the host and
/// labelled by their places.
Variable variable_at(const std::string& name, at::IntArrayRef shape, const at::Tensor& indices);

}  // namespace bayesgpu
