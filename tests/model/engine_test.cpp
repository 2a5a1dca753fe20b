#include "csrc/engine/engine.h"
#include "tests/model/operator_names.h"

#include <ATen/TensorIndexing.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "csrc/scope/call_observer.h"
#include "csrc/scope/constant_cache.h"
#include "csrc/scope/model_scope.h"
#include "tests/support/devices.h"

namespace bayesgpu {
namespace {

using Function = std::function<at::Tensor(const at::Tensor&)>;
constexpr int64_t kWidth = 8;

LogDensity density_of(Function function) {
  return {std::move(function), at::ones({2}, at::kDouble)};
}

// [2, kWidth]. The first coordinate is negative in chains 0 to 2.
at::Tensor some_positions() {
  return at::linspace(-0.55, 2.45, 2 * kWidth, at::kDouble).view({2, kWidth});
}

class AutogradEngineTest : public test::OnDevice {
 protected:
  static std::unique_ptr<Engine> engine_of(const Function& function) {
    return make_autograd_engine(density_of(function), {device(), kWidth});
  }

  static ValueAndGradient evaluate(const Function& function) {
    const at::Tensor positions = some_positions().to(device());
    const at::Tensor values = positions.new_empty({kWidth});
    const at::Tensor gradients = positions.new_empty({2, kWidth});
    engine_of(function)->evaluate(positions, values, gradients);
    return {values.cpu(), gradients.cpu()};
  }

  // Holds the engine and `differentiate` to plain arithmetic and its central differences.
  static void expect_matches(const Function& function,
                             const std::function<double(double, double)>& exact) {
    const ValueAndGradient batch = evaluate(function);
    for (int64_t chain = 0; chain < kWidth; ++chain) {
      const at::Tensor position = some_positions().select(1, chain);
      const auto a = position[0].item<double>();
      const auto b = position[1].item<double>();
      const double h = 1e-6;
      for (const auto& [value, gradient] :
           {ValueAndGradient{batch.value[chain], batch.gradient.select(1, chain)},
            differentiate(density_of(function), position.to(device()))}) {
        EXPECT_NEAR(value.item<double>(), exact(a, b), 1e-12);
        EXPECT_NEAR(gradient[0].item<double>(), (exact(a + h, b) - exact(a - h, b)) / (2 * h),
                    1e-6);
        EXPECT_NEAR(gradient[1].item<double>(), (exact(a, b + h) - exact(a, b - h)) / (2 * h),
                    1e-6);
      }
    }
  }
};
BG_TEST_ON_DEVICES(AutogradEngineTest);

TEST_P(AutogradEngineTest, RunsRecurrencesWrittenInPlace) {
  for (const bool uninitialised : {false, true}) {
    const auto recurrence = [&](const at::Tensor& q) {
      const at::Tensor y = at::tensor({0.5, -1.0, 2.0, 0.25});
      at::Tensor s = uninitialised ? at::empty({4}) : at::zeros({4});
      s[0] = 1.0;
      for (int64_t t = 1; t < 4; ++t) s[t] = q[0] * s[t - 1] + y[t];
      return (s * s).sum() * q[1];
    };
    expect_matches(recurrence, [](double a, double b) {
      double s = 1;
      double sum = 1;
      for (const double y : {-1.0, 2.0, 0.25}) sum += std::pow(s = a * s + y, 2);
      return sum * b;
    });
    EXPECT_TRUE(engine_of(recurrence)->capturable());
  }
}

TEST_P(AutogradEngineTest, AccumulatesIntoConstantsAndSavedResults) {
  const auto accumulate = [](const at::Tensor& q) {
    at::Tensor total = at::ones({}) * 3;
    at::Tensor scale = q[0].exp();
    total += scale * q[1];
    scale *= 2;
    total += scale * q[1];
    return total;
  };
  expect_matches(accumulate, [](double a, double b) { return 3 + 3 * std::exp(a) * b; });
  EXPECT_TRUE(engine_of(accumulate)->capturable());
}

TEST_P(AutogradEngineTest, RunsABranchingModelChainByChain) {
  const auto branching = [](const at::Tensor& q) {
    return q[0].item<double>() > 0 ? q[0] * q[1] : q[1].sin();
  };
  expect_matches(branching, [](double a, double b) { return a > 0 ? a * b : std::sin(b); });
  EXPECT_FALSE(engine_of(branching)->capturable());
}

TEST_P(AutogradEngineTest, TakesProductsAndMaximaOfParameters) {
  expect_matches([](const at::Tensor& q) { return q.prod() + q.max(); },
                 [](double a, double b) { return a * b + std::max(a, b); });
}

TEST_P(AutogradEngineTest, GivesAConstantDensityZeroGradient) {
  expect_matches([](const at::Tensor&) { return at::ones({}); }, [](double, double) { return 1; });
}

TEST_P(AutogradEngineTest, RejectsOnlyTheChainsOutsideTheDomain) {
  const Function cholesky = [](const at::Tensor& q) {
    return at::linalg_cholesky(at::eye(2) * q[0]).sum();
  };
  const Function checked = [](const at::Tensor& q) {
    if (!(q[0] > 0).item<bool>()) throw std::domain_error("the scale must be positive");
    return 2 * q[0].sqrt();
  };
  for (const Function& function : {cholesky, checked}) {
    const auto [values, gradients] = evaluate(function);
    const at::Tensor root = some_positions()[0].slice(0, 3).sqrt();
    EXPECT_TRUE(values.slice(0, 0, 3).isneginf().all().item<bool>());
    EXPECT_TRUE(values.slice(0, 3).allclose(2 * root));
    EXPECT_TRUE(gradients[0].slice(0, 3).allclose(1 / root));
    EXPECT_FALSE(engine_of(function)->capturable());
  }
}

TEST_P(AutogradEngineTest, LetsBugsThrough) {
  EXPECT_THROW(evaluate([](const at::Tensor& q) { return q[q[0].item<double>() > 0 ? 0 : 2]; }),
               c10::IndexError);
}

TEST_P(AutogradEngineTest, WorksInAnyModeAndLeavesNoGradientsBehind) {
  const at::Tensor weight = at::tensor({0.5F, 2.0F}).view({1, 2}).requires_grad_();
  const auto check = [&] {
    const at::Tensor made_in_mode = at::ones({1}, at::kDouble);
    expect_matches(
        [&](const at::Tensor& q) { return (at::linear(q, weight) * made_in_mode).sum(); },
        [](double a, double b) { return 0.5 * a + 2 * b; });
  };
  check();
  {
    const at::NoGradGuard no_grad;
    check();
    EXPECT_FALSE(at::GradMode::is_enabled());
  }
  const c10::InferenceMode inference;
  check();
  EXPECT_FALSE(weight.grad().defined());
}

TEST(ModelScopeTest, ComputesInFloat64) {
  const at::Tensor counts = at::tensor({int64_t{100001}});
  const at::Tensor narrow = at::tensor({0.5F});
  {
    const ModelScope scope;
    EXPECT_NEAR(counts.lgamma().item<double>(), 1051299.2218991219, 1e-9);
    EXPECT_EQ((counts * 0.1).item<double>(), 100001 * 0.1);
    EXPECT_EQ((counts / (counts + 2)).item<double>(), 100001.0 / 100003);
    EXPECT_EQ((narrow * 0.1).item<double>(), 0.05);
    EXPECT_EQ(at::where(counts > 0, 0.1, 0.2).item<double>(), 0.1);
    EXPECT_TRUE((counts < 100001.001).item<bool>());
    for (const at::Tensor& result : {at::zeros({2}), at::eye(2), at::ones({2}, at::kFloat),
                                     counts.to(at::kFloat), at::arange(0.0, 1.0, 0.5)}) {
      EXPECT_EQ(result.scalar_type(), at::kDouble);
    }
    EXPECT_EQ((at::arange(3) * 2 + counts).scalar_type(), at::kLong);
  }
  EXPECT_EQ(at::zeros({2}).scalar_type(), at::kFloat);
}

TEST(ModelScopeTest, RefusesRandomNumbers) {
  const ModelScope scope;
  EXPECT_THAT([] { at::randn({2}); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("randn")));
}

TEST(ModelScopeTest, MovesEachConstantToTheDeviceOnce) {
  const at::Tensor data = at::tensor({1.0, std::nan("")});
  const at::Tensor parameter = at::empty({2}, at::device(at::kMeta).dtype(at::kDouble));
  ConstantCache constants;
  const auto copies = [&](double factor) {
    ModelScope scope({.device = at::kMeta, .constants = &constants});
    EXPECT_EQ((data * 2)[0].item<double>(), 2);
    EXPECT_TRUE((parameter * data + data * factor).is_meta());
    at::Tensor state = at::zeros({2});
    state[1] = parameter[0];
    EXPECT_TRUE(scope.result(state).is_meta());
    return constants.copies_made();
  };
  EXPECT_EQ(copies(2), 3);
  EXPECT_EQ(copies(2), 0);
  EXPECT_EQ(copies(3), 1);
}

TEST(ModelScopeTest, ShowsAnObserverTheLeavesOfBothPasses) {
  test::OperatorNames names;
  differentiate(density_of([](const at::Tensor& q) { return q[0].sin().square().add_(1); }),
                at::ones({2}, at::kDouble), &names);
  EXPECT_THAT(names.seen,
              testing::IsSupersetOf({"aten::select", "aten::sin", "aten::pow", "aten::add_",
                                     "aten::cos", "aten::select_backward"}));
  EXPECT_FALSE(names.seen.contains("aten::square"));
}

}  // namespace
}  // namespace bayesgpu
