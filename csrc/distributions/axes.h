#pragma once
#include <ATen/core/Tensor.h>

#include <algorithm>

// Telling the axes of a batch from those of an event.

namespace bayesgpu {

/// The axes before the last `event_axes`; none if there are no more than those.
inline at::IntArrayRef batch_of(at::IntArrayRef shape, int64_t event_axes) {
  return shape.slice(0, std::max<int64_t>(0, std::ssize(shape) - event_axes));
}

inline at::IntArrayRef event_of(at::IntArrayRef shape, int64_t event_axes) {
  return shape.slice(batch_of(shape, event_axes).size());
}

inline at::DimVector joined(at::IntArrayRef first, at::IntArrayRef second) {
  at::DimVector shape(first);
  shape.append(second.begin(), second.end());
  return shape;
}

/// With leading axes of length 1, if it has fewer than `axes`.
inline at::Tensor with_axes(at::Tensor tensor, int64_t axes) {
  while (tensor.dim() < axes) tensor = tensor.unsqueeze(0);
  return tensor;
}

/// Marks the events in which the mask has an entry set. Undefined if the mask is.
inline at::Tensor any_in_event(at::Tensor mask, int64_t event_axes) {
  for (; mask.defined() && event_axes > 0 && mask.dim() > 0; --event_axes) mask = mask.any(-1);
  return mask;
}

/// Marks the events in which the mask has every entry set.
inline at::Tensor all_in_event(at::Tensor mask, int64_t event_axes) {
  for (; event_axes > 0; --event_axes) mask = mask.all(-1);
  return mask;
}

/// With trailing axes of length 1, so that what holds one entry for each event broadcasts to them.
/// A scalar stays one, and so may meet tensors on any device.
inline at::Tensor per_event(at::Tensor tensor, int64_t event_axes) {
  for (; event_axes > 0 && tensor.dim() > 0; --event_axes) tensor = tensor.unsqueeze(-1);
  return tensor;
}

/// Sets in `mask` what is set in `more`. Either may be undefined.
inline void add_to_mask(at::Tensor& mask, const at::Tensor& more) {
  if (more.defined()) mask = mask.defined() ? mask.logical_or(more) : more;
}

}  // namespace bayesgpu
