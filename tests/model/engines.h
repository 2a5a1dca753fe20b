#pragma once
#include <bayesgpu/tensor_functions.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "csrc/engine/engine.h"
#include "csrc/model/posterior.h"
#include "kernels/platform.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {

inline double normal(double x, double mean, double sd) {
  return -0.5 * std::pow((x - mean) / sd, 2) - std::log(sd * std::sqrt(2 * std::numbers::pi));
}

/// Base of suites that evaluate a posterior on both engines.
class OnEngines : public OnDevice {
 protected:
  struct Result {
    double value;
    std::vector<double> gradient;
  };

  static Result evaluate(Engine& engine, const std::vector<double>& position) {
    const at::Tensor positions =
        at::tensor(position).to(device()).unsqueeze(1).repeat({1, kTileLanes});
    const at::Tensor values = positions.new_empty({kTileLanes});
    const at::Tensor gradients = positions.new_empty(positions.sizes());
    engine.evaluate(positions, values, gradients);
    const at::Tensor last = gradients.select(1, -1).cpu().contiguous();
    return {values[-1].item<double>(),
            {last.data_ptr<double>(), last.data_ptr<double>() + last.numel()}};
  }

  // The autograd engine's result, which the compiled engine must share.
  static Result evaluate(const Posterior& posterior, const std::vector<double>& position) {
    const EngineSettings settings{device(), kTileLanes};
    Result result = evaluate(*make_autograd_engine(posterior.log_density(), settings), position);
    const Result compiled =
        evaluate(*make_compiled_engine(posterior.log_density(), settings), position);
    if (std::isfinite(result.value)) {
      EXPECT_NEAR(compiled.value, result.value, 1e-13 * std::abs(result.value));
      EXPECT_THAT(compiled.gradient,
                  testing::Pointwise(testing::DoubleNear(1e-11), result.gradient));
    } else {
      EXPECT_FALSE(std::isfinite(compiled.value));
    }
    return result;
  }

  static at::Tensor some_positions(int64_t count, int64_t dim) {
    return at::linspace(-2, 2, count * dim, at::kDouble).view({count, dim}).to(device());
  }
};

}  // namespace bayesgpu::test
