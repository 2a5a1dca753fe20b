#pragma once
#include <ATen/core/Tensor.h>

#include <vector>

namespace bayesgpu {

/// Device copies of a model's host constants, kept from one evaluation to the next.
///
/// A model needs the same constants in the same order each time, though it may compute them
/// afresh. So the k-th request of an evaluation is compared with the k-th of the one before.
class ConstantCache {
 public:
  void begin_evaluation() { next_ = copies_made_ = 0; }
  /// A copy of the CPU tensor on `device`, which must not be written.
  at::Tensor copy_on(const at::Tensor& constant, at::Device device);
  /// How many requests of this evaluation needed a transfer.
  size_t copies_made() const { return copies_made_; }

 private:
  struct Entry {
    at::Tensor source;
    int64_t version = 0;
    at::Tensor copy;
  };
  std::vector<Entry> entries_;
  size_t next_ = 0;
  size_t copies_made_ = 0;
};

}  // namespace bayesgpu
