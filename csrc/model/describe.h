#pragma once
#include <bayesgpu/distribution.h>

#include <optional>
#include <string>

// Finding the entry that a message is about, and putting it into words.

namespace bayesgpu {

/// The row-major index of the first entry that is set, if the mask is defined and has one.
std::optional<int64_t> first_set(const at::Tensor& mask);

/// The part of `tensor` that belongs to a row-major event of `batch`, to which it broadcasts.
at::Tensor event_at(const at::Tensor& tensor, int64_t event_axes, at::IntArrayRef batch,
                    int64_t event);

/// Where a row-major entry lies, such as " in row 2 (0-based)". Empty for a scalar.
std::string describe_place(at::IntArrayRef shape, int64_t entry);

/// Numbers with the digits that tell them apart, such as "[0.5, 2]". Long axes are cut short.
std::string describe_values(const at::Tensor& values);

/// A row-major entry of `tensor` when broadcast to `shape`.
inline std::string describe_entry(const at::Tensor& tensor, at::IntArrayRef shape, int64_t entry) {
  return describe_values(event_at(tensor, 0, shape, entry));
}

/// The distribution of one event of a batch, such as "Normal(mean = 0, sd = 1.5)".
std::string describe_distribution(const Distribution& distribution, at::IntArrayRef batch,
                                  int64_t event);

}  // namespace bayesgpu
