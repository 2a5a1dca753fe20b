#pragma once
#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros.h>
#include <bayesgpu/model.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <vector>

#include "csrc/mcmc/device.h"
#include "csrc/mcmc/host_vectors.h"
#include "csrc/mcmc/run.h"
#include "csrc/support/parallel.h"
#include "tests/mcmc/targets.h"

namespace bayesgpu::sampling {

/// Evaluates a Target on the host, whatever the device of its tensors.
class AnalyticEngine : public Engine {
 public:
  explicit AnalyticEngine(Target target) : target_(std::move(target)) {}

  std::string name() const override { return "analytic"; }

  void evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                const at::Tensor& gradients) override {
    const at::Tensor x = positions.cpu();
    const at::Tensor lp = log_densities.cpu();
    const at::Tensor slopes = gradients.cpu();
    evaluate_columns(x.size(1), x.data_ptr<double>(), lp.data_ptr<double>(),
                     slopes.data_ptr<double>());
    if (tamper) tamper(x, lp, slopes);
    log_densities.copy_(lp);
    gradients.copy_(slopes);
  }

  std::unique_ptr<TileEngine> make_tile_engine() override {
    return tamper ? nullptr : std::make_unique<Tile>(*this);
  }

  bool capturable() const override { return claims_capturable; }

  std::optional<std::string> find_fault(const at::Tensor& positions) override {
    return fault ? fault(positions) : std::nullopt;
  }

  /// Falsely: a copy to the host breaks a capture.
  bool claims_capturable = false;
  /// Changes the results of a whole batch, given on the CPU as in `evaluate`.
  std::function<void(const at::Tensor&, const at::Tensor&, const at::Tensor&)> tamper;
  std::function<std::optional<std::string>(const at::Tensor&)> fault;

 private:
  struct Tile : TileEngine {
    explicit Tile(const AnalyticEngine& owner) : engine(owner) {}
    void evaluate(const double* positions, double* log_densities, double* gradients) override {
      engine.evaluate_columns(kTileLanes, positions, log_densities, gradients);
    }
    const AnalyticEngine& engine;
  };

  void evaluate_columns(int64_t width, const double* positions, double* log_densities,
                        double* gradients) const {
    for (int64_t lane = 0; lane < width; ++lane) {
      log_densities[lane] = target_.evaluate(positions + lane, gradients + lane, width);
    }
  }

  Target target_;
};

/// `values` are `[chain, draw]`. The chains are independent, so their spread gives the error.
inline void expect_mean(const at::Tensor& values, double expected, double largest_error) {
  const at::Tensor means = values.mean(1);
  const double error = means.std().item<double>() / std::sqrt(means.size(0));
  ASSERT_LT(error, largest_error);
  EXPECT_NEAR(means.mean().item<double>(), expected, 4 * error);
}

/// Chains at the origin, on the schedule that a fit would use.
inline Chains chains_at_origin(Engine& engine, int64_t count, int64_t dim, at::Device device,
                               uint64_t seed) {
  const at::Tensor origin = at::zeros({count, dim}, at::dtype(at::kDouble).device(device));
  return {make_schedule(engine, {origin.device(), padded_width(count)}, dim), origin, seed, 10};
}

/// What `mcmc` does, with this engine in place of the model's.
inline Fit fit_with_engine(std::unique_ptr<Engine> engine, int64_t dim, const Options& options) {
  const Posterior posterior(as_model({[](const at::Tensor& q) { return -q.square().sum(); }, dim}),
                            {});
  const ThreadLimit threads(options.threads.value_or(thread_count()));
  Progress progress(nullptr);
  Run run(posterior, std::move(engine), resolve(options, {dim, dim, 0}), options.init, progress, {},
          {});
  return run.sample();
}

inline Fit fit_target(const Target& target, const Options& options) {
  return fit_with_engine(std::make_unique<AnalyticEngine>(target), target.dim, options);
}

}  // namespace bayesgpu::sampling
