#pragma once
#include <memory>
#include <string>
#include <vector>

#include "csrc/approximate/vectors.h"
#include "csrc/engine/engine.h"

namespace bayesgpu {
class Posterior;
}

namespace bayesgpu::approximate {

/// A position with its log density and gradient.
struct Point {
  Vector position;
  Vector gradient;
  double value = 0;
};

/// Evaluates any number of positions that are on the host, with an engine on any device. As an
/// Engine it takes host tensors of any width.
class Evaluator : public Engine {
 public:
  /// `engine` was made with `settings`.
  Evaluator(const Posterior& posterior, Engine& engine, const EngineSettings& settings);

  int64_t dim() const { return std::ssize(constrained_); }
  /// Marks the coordinates that are logarithms, logits or parts of a structure.
  const std::vector<bool>& constrained() const { return constrained_; }
  /// About how many operations one evaluation takes.
  double work() const { return work_; }
  /// Of positions evaluated so far.
  int64_t count() const { return count_; }

  /// `positions` and `gradients` hold a row for each of the `values`; `gradients` may be empty. A
  /// value is -inf unless it is finite.
  void evaluate_rows(View positions, std::span<double> values, std::span<double> gradients);
  /// The same for `[n, dim]`.
  Vector values_at(const at::Tensor& positions);
  ValueAndGradient gradients_at(const at::Tensor& positions);

  std::string name() const override { return engine_.name(); }
  void evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                const at::Tensor& gradients) override;

 private:
  /// What one thread evaluates at a time, in the engine's layout on the host.
  struct Batch {
    std::unique_ptr<TileEngine> tile;
    at::Tensor positions;
    at::Tensor values;
    at::Tensor gradients;
  };

  Batch make_batch(std::unique_ptr<TileEngine> tile) const;
  void run(const Batch& batch) const;

  Engine& engine_;
  EngineSettings settings_;
  std::vector<bool> constrained_;
  double work_;
  std::vector<Batch> batches_;
  int64_t count_ = 0;
};

}  // namespace bayesgpu::approximate
