#pragma once
#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <vector>

#include "csrc/mcmc/metric.h"
#include "csrc/mcmc/schedule.h"

namespace bayesgpu::sampling {

constexpr int64_t padded_width(int64_t chains) {
  return (chains + kTileLanes - 1) / kTileLanes * kTileLanes;
}

/// The draws of one window.
struct Trace {
  /// `[1 or 2, chain, draw, dim]`: positions, then gradients if they were kept.
  at::Tensor points;
  /// `[statistic, chain, draw]`
  at::Tensor statistics;

  bool has_gradients() const { return points.size(0) == 2; }
};

enum class Keep { kPositions = 1, kPositionsAndGradients = 2 };

/// A batch of chains on one device. Between windows their positions, step sizes and metric may
/// be changed freely.
class Chains {
 public:
  /// Is told the fraction of the window that is done, every few hundredths of a second and at its
  /// end. It may throw.
  using Observer = std::function<void(double)>;

  /// Starts at `positions` (`[chain, dim]`) with the identity metric and steps of 1.
  Chains(std::unique_ptr<Schedule> schedule, const at::Tensor& positions, uint64_t seed,
         int max_depth, Observer observer = {});

  /// Bytes that chains need on their device, traces aside.
  static double memory(double count, double dim, int max_depth);

  int64_t count() const { return positions_.size(0); }
  int64_t dim() const { return positions_.size(1); }
  /// `[chain, dim]`; may be written in place.
  const at::Tensor& positions() const { return positions_; }
  std::vector<double> step_sizes() const;
  void set_step_sizes(const std::vector<double>& step_sizes);
  const Metric& metric() const { return metric_; }
  void set_metric(Metric metric);
  /// Evaluations so far, of all chains.
  int64_t gradients() const;

  /// `window.max_depth` must not exceed the constructor's.
  Trace run(const Window& window, Keep keep = Keep::kPositions);

 private:
  uint64_t seed_;
  Observer observer_;
  at::Tensor positions_;
  at::Tensor step_sizes_;
  at::Tensor states_;
  at::Tensor vectors_;
  Metric metric_;
  // The metric as the kernel reads it.
  at::Tensor scales_;
  at::Tensor directions_;
  at::Tensor stretches_;
  std::unique_ptr<Schedule> schedule_;
};

}  // namespace bayesgpu::sampling
