#pragma once
#include <bayesgpu/bayesgpu.h>
#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "csrc/model/posterior.h"
#include "tests/diagnostics/fixtures.h"

namespace bayesgpu::test {

inline at::Tensor column(const std::vector<double>& values) { return at::tensor(values); }

/// A model file with this body.
inline Model source(const std::string& body) {
  return load_model(ModelFile{"model.py", "def model(data):" + body});
}

/// A fit with the given `[chain, draw, value]`, which takes no sampling.
inline Fit fit_with(const Model& model, const Data& data, const at::Tensor& values) {
  const Posterior posterior(model, data);
  FitState state = state_of(values, values.device());
  state.variables = posterior.variables();
  state.derive = [posterior](const std::string& name, const at::Tensor& rows) {
    return posterior.derive(name, rows);
  };
  state.origin = origin_of(posterior, {});
  return Fit(std::move(state));
}

/// The same with independent draws at standard normal positions.
inline Fit fake_fit(const Model& model, const Data& data, at::Device device, int64_t draws = 500) {
  const Posterior posterior(model, data);
  const at::Tensor values = posterior.constrain(normal_draws({4 * draws, posterior.dim()}));
  return fit_with(model, data, values.view({4, draws, -1}).to(device));
}

template <class Call>
void expect_refusal(const Call& call, const std::vector<std::string>& parts) {
  try {
    call();
    ADD_FAILURE() << "Expected a refusal with: " << parts.front();
  } catch (const std::invalid_argument& error) {
    for (const std::string& part : parts) EXPECT_THAT(error.what(), testing::HasSubstr(part));
  }
}

/// Of independent draws with light tails, within four and a half standard errors.
inline void expect_moments(const at::Tensor& draws, double mean, double sd) {
  const double error = 4.5 * sd / std::sqrt(draws.numel());
  EXPECT_NEAR(draws.mean().item<double>(), mean, error);
  EXPECT_NEAR(draws.std().item<double>(), sd, error);
}

}  // namespace bayesgpu::test
