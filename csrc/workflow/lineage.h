#pragma once
#include <compare>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "csrc/model/probe.h"
#include "csrc/scope/vmap.h"

namespace bayesgpu::workflow {

using Names = std::set<std::string>;

/// Identifies a call in runs of one model on different data.
struct CallKey {
  std::string op;
  Names columns;
  bool varies = false;
  /// How many such calls came before.
  int64_t ordinal = 0;

  auto operator<=>(const CallKey&) const = default;
};

/// The results of calls that combine the rows of the data, such as a column's mean.
using Statistics = std::map<CallKey, Tensors>;

/// Watches one run of a model, to learn which columns each tensor comes from and which statistics
/// are taken of them.
class Lineage : public CallObserver {
 public:
  /// Passes each call on to `probe`. Calls listed in `imposed` get those results in place of their
  /// own, or just other results if the shapes differ.
  Lineage(const Data& data, Probe& probe, const Statistics& imposed);

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override;

  /// While the result lives, calls are not the model's.
  [[nodiscard]] auto pause() {
    paused_ = true;
    return c10::make_scope_exit([this] { paused_ = false; });
  }

  const Names& columns_of(const at::Tensor& tensor);
  const Statistics& statistics() const { return statistics_; }

 private:
  using Axes = std::set<int64_t>;

  /// A tensor, which is held so that its address is not reused, and its axes that run over rows.
  struct Rows {
    at::Tensor tensor;
    Axes axes;
  };

  Names& columns_in(const at::Tensor& tensor);
  Axes rows_of(const at::Tensor& tensor);
  void watch_baselines(std::span<c10::IValue> arguments, const std::vector<Rows>& inputs);
  int64_t single_row_among(const at::Tensor& tensor) const;
  void impose(const CallKey& key, const Tensors& results);

  const Data& data_;
  Probe& probe_;
  const Statistics& imposed_;
  bool paused_ = false;
  std::unordered_map<const void*, std::string> column_at_;
  std::unordered_map<const c10::StorageImpl*, std::pair<c10::Storage, Names>> columns_;
  std::unordered_map<const c10::TensorImpl*, Rows> rows_;
  /// Tensors that come from one row alone, each with the number of rows that it was picked from.
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, int64_t>> single_rows_;
  std::map<CallKey, int64_t> calls_;
  Statistics statistics_;
};

/// Whether they have one shape and, to rounding, the same entries. NaN equals itself.
bool same_values(const at::Tensor& a, const at::Tensor& b);

}  // namespace bayesgpu::workflow
