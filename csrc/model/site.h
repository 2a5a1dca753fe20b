#pragma once
#include <bayesgpu/distribution.h>

#include <optional>
#include <string>
#include <vector>

namespace bayesgpu {

/// What tracing learned about one declaration of a model.
struct Site {
  enum class Kind { kSample, kObserve, kDeterministic, kFactor };

  Kind kind = Kind::kSample;
  std::string name;
  std::vector<int64_t> shape;
  std::vector<std::vector<std::string>> labels;

  /// Where a parameter's entries start in the position, and in the values.
  int64_t offset = 0;
  /// The distribution's support, unless that depends on parameters.
  std::optional<Support> fixed_support;
  /// Which of the distribution's arguments depend on parameters. Tracing checked the others.
  std::vector<bool> argument_varies;
  /// Whether an observed value depends on parameters.
  bool value_varies = false;
  /// The row-major indices of the observed entries. Undefined if none is missing.
  at::Tensor present;

  int64_t size() const;
  /// A parameter's part, `[..., shape...]`, of positions or values `[..., dim]`.
  at::Tensor entries_in(const at::Tensor& flat) const;
  /// As the model wrote it, such as `observe("y")`.
  std::string call() const;
};

/// Where a row-major entry lies, such as " in row 2 (0-based)". Empty for a scalar.
std::string describe_place(at::IntArrayRef shape, int64_t entry);

/// The row-major index of the first entry that is set, if the mask is defined and has one.
std::optional<int64_t> first_set(const at::Tensor& mask);

/// A row-major entry of `tensor` when broadcast to `shape`, with the digits that tell it apart.
std::string describe_entry(const at::Tensor& tensor, at::IntArrayRef shape, int64_t entry);

/// The distribution of one entry of an array, such as "Normal(mean = 0, sd = 1.5)".
std::string describe_distribution(const Distribution& distribution, at::IntArrayRef shape,
                                  int64_t entry);

}  // namespace bayesgpu
