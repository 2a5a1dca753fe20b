#pragma once
#include <bayesgpu/data.h>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "csrc/scope/call_observer.h"

namespace bayesgpu {

/// Watches a run of a model, to learn which sources each tensor is computed from.
///
/// Sources are numbered: first the data's columns in the order of their names, then what `name` is
/// given. A named tensor hides the sources behind it.
class Flow : public CallObserver {
 public:
  /// Sorted.
  using Sources = std::vector<size_t>;

  explicit Flow(const Data& data);

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override;

  void name(const at::Tensor& tensor, size_t source);
  /// The source that the tensor is, rather than is computed from.
  std::optional<size_t> source_named(const at::Tensor& tensor) const;
  Sources sources_of(const at::Tensor& tensor) const;

  /// What has become plain numbers or conditions since the last call, other than to index a tensor.
  Sources take_host_reads();

  static void merge(Sources& into, const Sources& others);

 private:
  /// Of a tensor and not of its memory, since a view of a parameter may be a site of its own.
  struct Tag {
    /// Keeps the address from being reused.
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> pin;
    Sources sources;
    /// Earlier writes into its memory are accounted for.
    int64_t time = 0;
    bool is_named = false;
  };

  struct Writes {
    c10::weak_intrusive_ptr<c10::StorageImpl> pin;
    /// When each source was last written into the memory.
    std::map<size_t, int64_t> times;
  };

  void tag(const at::Tensor& tensor, Sources sources, bool is_named);
  void note_write(const at::Tensor& target, const Sources& sources);
  std::optional<size_t> column_of(const at::Tensor& tensor) const;

  /// The number and shape of the column at each address.
  std::unordered_map<const void*, std::pair<size_t, std::vector<int64_t>>> columns_;
  std::unordered_map<const c10::TensorImpl*, Tag> tags_;
  std::unordered_map<const c10::StorageImpl*, Writes> writes_;
  int64_t time_ = 0;
  Sources host_reads_;
  /// What the previous call read, since `x[index]` reads its index and then selects.
  Sources just_read_;
  std::optional<int64_t> integer_just_read_;
};

}  // namespace bayesgpu
