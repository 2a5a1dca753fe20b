#pragma once
#include <gtest/gtest.h>

#include <set>

#include "csrc/compiler/codegen/emit.h"
#include "csrc/compiler/record/recorder.h"
#include "csrc/engine/target.h"
#include "tests/compiler/programs.h"

namespace bayesgpu::test {

constexpr int64_t kWidth = 16;

/// Values `[kWidth]` and gradients `[dim, kWidth]`, on the CPU.
inline ValueAndGradient evaluate(Engine& engine, const at::Tensor& positions, at::Device device) {
  const at::Tensor there = positions.to(device);
  // Not zeros, since the engine must write every element.
  const at::Tensor values = there.new_full({positions.size(1)}, 777);
  const at::Tensor gradients = there.new_full(there.sizes(), 777);
  engine.evaluate(there, values, gradients);
  return {values.cpu(), gradients.cpu()};
}

/// Rounding alone separates the two; 1e-10 leaves room for sums of 20,000 terms.
inline void expect_matches_autograd(Engine& engine, const LogDensity& density,
                                    at::Device device = at::kCPU) {
  const at::Tensor positions = noise({density.dim(), kWidth}, 7);
  const ValueAndGradient actual = evaluate(engine, positions, device);
  for (const int64_t chain : {0, 5, 10, 15}) {
    const ValueAndGradient expected = differentiate(density, positions.select(1, chain).clone());
    const auto value = expected.value.item<double>();
    EXPECT_NEAR(actual.value[chain].item<double>(), value, 1e-10 * (1 + std::abs(value)));
    const at::Tensor error = actual.gradient.select(1, chain).sub(expected.gradient).abs();
    EXPECT_LT(error.div(expected.gradient.abs().add(1)).max().item<double>(), 1e-10);
  }
}

/// A float32 has 7 digits, and the program's few hundred terms are up to 1,000 times its results.
inline void expect_float32_matches_autograd(Engine& engine, const LogDensity& density,
                                            at::Device device = at::kCPU) {
  const at::Tensor positions = noise({density.dim(), kWidth}, 7).div(2);
  const ValueAndGradient exact = evaluate(engine, positions, device);
  engine.review_precision(positions.t().to(device));
  ASSERT_EQ(engine.precision(), "float32");
  const ValueAndGradient rounded = evaluate(engine, positions, device);
  EXPECT_FALSE(rounded.value.equal(exact.value));
  const ValueAndGradient expected = differentiate(density, positions.select(1, 5).clone());
  EXPECT_TRUE(rounded.value[5].allclose(expected.value, 1e-4, 1e-4));
  EXPECT_TRUE(rounded.gradient.select(1, 5).allclose(expected.gradient, 1e-4, 1e-4));
}

struct Lowered {
  compiler::Plan plan;
  compiler::Schedule schedule;
  std::string text;
  std::set<std::string> library_calls;
};

inline Lowered lower(const LogDensity& density, const Target& target, bool with_float32 = false) {
  compiler::Recording recording = compiler::record(density, target.limits());
  Lowered lowered{compiler::make_plan(recording.program, target.plan_options())};
  lowered.schedule = compiler::make_schedule(lowered.plan, target.split_policy());
  lowered.text = compiler::emit(lowered.plan, lowered.schedule, with_float32).text;
  for (const compiler::Stage& stage : lowered.plan.stages) {
    if (const auto* call = std::get_if<compiler::CallStage>(&stage)) {
      lowered.library_calls.emplace(recording.calls.at(call->call).name());
    }
  }
  return lowered;
}

}  // namespace bayesgpu::test
