#pragma once
#include <bayesgpu/bayesgpu.h>
#include <gmock/gmock.h>

#include <stdexcept>
#include <string>

#include "csrc/model/posterior.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {

inline Model from_source(const std::string& text) { return load_model(ModelFile{"m.py", text}); }

/// Matches a function that throws a one-line std::invalid_argument which holds all the parts.
template <class... Parts>
auto refuses(const Parts&... parts) {
  return testing::ThrowsMessage<std::invalid_argument>(
      testing::AllOf(testing::HasSubstr(parts)..., testing::Not(testing::HasSubstr("\n"))));
}

/// Expects the same log density and gradient from the two models at a few positions.
inline void expect_same_density(const Model& actual, const Model& expected, const Data& data,
                                at::Device device, double tolerance = 1e-11) {
  const LogDensity first = Posterior(actual, data).log_density();
  const LogDensity second = Posterior(expected, data).log_density();
  ASSERT_EQ(first.dim(), second.dim());
  for (const double scale : {1.0, -0.3}) {
    const at::Tensor position = (second.example * scale).to(device);
    const auto [value, gradient] = differentiate(first, position);
    const ValueAndGradient wanted = differentiate(second, position);
    EXPECT_TRUE(value.allclose(wanted.value, tolerance, tolerance)) << value << wanted.value;
    EXPECT_TRUE(gradient.allclose(wanted.gradient, tolerance, tolerance))
        << gradient << wanted.gradient;
  }
}

/// A fit that fails unless the model compiles.
inline Fit compiled_fit(const Model& model, const Data& data, const std::string& device) {
  return mcmc(model, data, {.seed = 1, .device = device, .engine = "compiled"});
}

// Four standard errors of the fit, whose ESS must be enough to make that a test.
inline void expect_mean(const at::Tensor& draws, double mean, double reference_error = 0) {
  ASSERT_GT(ess_bulk(draws).item<double>(), 400);
  EXPECT_NEAR(draws.mean().item<double>(), mean,
              4 * std::hypot(mcse_mean(draws).item<double>(), reference_error));
}

}  // namespace bayesgpu::test
