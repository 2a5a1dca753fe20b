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

/// How a model takes the rows of a column one at a time.
enum class Loop { kOverTensors, kOverNumbers };

/// Watches one run of a model, to learn which statistics it takes of the data.
class Lineage : public CallObserver {
 public:
  /// Passes each call on to `probe`, which knows each tensor's columns. Calls listed in `imposed`
  /// get those results in place of their own, or just other results if the shapes differ.
  Lineage(const Data& data, Probe& probe, const Statistics& imposed);

  void on_call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
               c10::function_ref<void()> run) override;

  Statistics statistics() const;
  /// The columns in whose loops a statistic could hide.
  std::map<std::string, Loop> loops() const;

 private:
  using Axes = std::set<int64_t>;

  /// A tensor, which is held so that its address is not reused, and its axes that run over rows.
  struct Rows {
    at::Tensor tensor;
    Axes axes;
  };

  /// How a tensor that comes from one row alone was picked.
  struct Single {
    /// The number of rows that it was picked from, or 0 for any other tensor.
    int64_t among = 0;
    bool unbound = false;
  };

  /// How the single rows of a column were taken.
  struct Picks {
    std::set<int64_t> rows;
    bool unbound = false;
    bool as_numbers = false;

    bool are_many() const;
  };

  Axes rows_of(const at::Tensor& tensor);
  Single pick(const CallKey& key, std::span<const c10::IValue> arguments,
              const std::vector<Rows>& inputs, const Axes& along);
  void watch_baselines(std::span<c10::IValue> arguments, const std::vector<Rows>& inputs);
  Single single_of(const at::Tensor& tensor) const;
  void impose(const CallKey& key, const Tensors& results);

  const Data& data_;
  Probe& probe_;
  const Statistics& imposed_;
  std::unordered_map<const c10::TensorImpl*, Rows> rows_;
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, Single>> single_rows_;
  std::map<std::string, Picks> picks_;
  std::map<CallKey, int64_t> calls_;
  Statistics statistics_;
};

/// Whether they have one shape and, to rounding, the same entries. NaN equals itself.
bool same_values(const at::Tensor& a, const at::Tensor& b);

}  // namespace bayesgpu::workflow
