#include "csrc/scope/constant_cache.h"

#include <cstring>

namespace bayesgpu {
namespace {

// By bytes, so that NaN equals itself.
bool same_contents(const at::Tensor& a, const at::Tensor& b) {
  if (a.scalar_type() != b.scalar_type() || a.sizes() != b.sizes()) return false;
  if (a.numel() == 0) return true;
  if (a.const_data_ptr() == b.const_data_ptr() && a.strides() == b.strides()) return true;
  return std::memcmp(a.contiguous().const_data_ptr(), b.contiguous().const_data_ptr(),
                     a.nbytes()) == 0;
}

}  // namespace

at::Tensor ConstantCache::copy_on(const at::Tensor& constant, at::Device device) {
  if (next_ == entries_.size()) entries_.emplace_back();
  Entry& entry = entries_[next_++];
  if (!entry.source.defined() || entry.source._version() != entry.version ||
      !same_contents(entry.source, constant)) {
    entry = {constant, constant._version(), constant.to(device)};
    ++copies_made_;
  }
  return entry.copy;
}

}  // namespace bayesgpu
