#pragma once
#include <bayesgpu/data.h>
#include <c10/util/ScopeExit.h>

#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "csrc/scope/call_observer.h"

namespace bayesgpu {

/// Watches one run of a model, to learn what each tensor is computed from and to catch mistakes
/// that ATen would let pass: a bad index, a write into a parameter, a NaN that is compared or
/// rounded.
class Probe : public CallObserver {
 public:
  explicit Probe(const Data& data);

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override;

  /// While the result lives, calls are a site's checks and not the model's: they may compare
  /// missing values and read what varies.
  [[nodiscard]] auto checking_site() {
    return c10::make_scope_exit(
        [this, before = std::exchange(checking_site_, true)] { checking_site_ = before; });
  }
  bool is_checking_site() const { return checking_site_; }
  void mark_parameter(const at::Tensor& tensor);
  /// The columns that `tensor` and its views are computed from. A parameter comes from none.
  std::set<std::string>& columns_of(const at::Tensor& tensor) { return origin(tensor).columns; }
  /// Whether tensor operations lead from a parameter to `tensor`.
  bool varies(const at::Tensor& tensor) const;
  /// Names the column and row of a NaN in the data that `tensor` is computed from.
  std::optional<std::string> missing_source(const at::Tensor& tensor);
  /// Names a call that made a NaN out of numbers, such as log(-1), on the way to `tensor`.
  const std::string& invalid_source(const at::Tensor& tensor) { return origin(tensor).invalid; }

  /// Whether the host has read something that varies. After that, anything may.
  bool branches() const { return branches_; }
  /// Whether a write may have changed something that autograd saves.
  bool overwrites() const { return overwrites_; }
  /// The first NaN of the data that was combined with a parameter.
  const std::optional<std::string>& missing_predictor() const { return missing_predictor_; }
  /// The entries of all results that vary: a bound on the memory that one chain needs.
  int64_t varying_entries() const { return varying_entries_; }

 private:
  using Arguments = std::span<const c10::IValue>;

  /// What is known of one storage.
  struct Origin {
    /// Keeps its address from being reused.
    std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> pin;
    std::set<std::string> columns;
    /// Empty, or the message of `invalid_source`.
    std::string invalid;
    /// Whether the columns reached it without meeting a parameter, so that a NaN is theirs.
    bool holds_data = false;
    bool varies = false;
    bool writable = false;
    bool read = false;
  };

  Origin& origin(const at::Tensor& tensor);
  void check_complete(const at::Tensor& tensor);
  void note_operands(const c10::FunctionSchema& schema, Arguments arguments, const Origin& sources);
  void check_indices(const c10::FunctionSchema& schema, Arguments arguments);
  void check_index(const at::Tensor& index, int64_t size);

  const Data& data_;
  std::unordered_map<const void*, std::string> column_at_;
  std::unordered_map<const c10::StorageImpl*, Origin> origins_;
  /// The integer that the previous call read, since `x[index]` reads its index and then selects.
  at::Tensor integer_just_read_;
  bool checking_site_ = false;
  bool branches_ = false;
  bool overwrites_ = false;
  std::optional<std::string> missing_predictor_;
  int64_t varying_entries_ = 0;
};

}  // namespace bayesgpu
