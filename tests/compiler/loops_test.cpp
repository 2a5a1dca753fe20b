#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <bayesgpu/loops.h>
#include <gmock/gmock.h>

#include <cmath>

#include "tests/compiler/compare.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

using at::Tensor;
using Q = const Tensor&;
using testing::HasSubstr;
using testing::ThrowsMessage;

// With no pattern, and no random operator, which a model may not call.
Tensor irregular(int64_t steps) { return at::arange(steps).square().sin() * 2; }

// Counts with ties and zeros, each of which could give its step code of its own.
Tensor counts(int64_t steps) { return irregular(steps).square().floor(); }

Tensor scalar_writes(Q q, int64_t steps) {
  const Tensor y = counts(steps);
  Tensor s = at::zeros({steps});
  for (int64_t t = 1; t < steps; ++t) {
    s[t].copy_(q[0].tanh() * s[t - 1] + (q[1] * y[t] - (1 - y[t - 1])).sin());
  }
  return -(s - y).square().sum();
}

Tensor row_and_column_writes(Q q, int64_t steps) {
  const Tensor y = counts(steps);
  Tensor rows = at::zeros({steps, 3});
  Tensor columns = at::zeros({12, steps});
  for (int64_t t = 1; t < steps; ++t) {
    rows[t].copy_((rows[t - 1].roll(1) * q.slice(0, 0, 3).tanh() + y[t]).tanh());
    columns.select(1, t).copy_((columns.select(1, t - 1) * q.tanh() + rows[t].sum()).sin());
  }
  return rows.square().sum() + columns.cos().sum();
}

Tensor window_of_earlier_steps(Q q, int64_t steps) {
  Tensor s = at::zeros({steps}) + 0.5;
  for (int64_t t = 3; t < steps; ++t)
    s[t].copy_(s.slice(0, t - 3, t).dot(q.slice(0, 0, 3) / 9).cos());
  return s.square().sum();
}

Tensor total_of_scaled_rows(Q q, int64_t steps) {
  const Tensor scaled = irregular(steps) * q[0] + q[1];
  Tensor total = scaled.square().sum();
  for (int64_t t = 0; t < steps; ++t) total += scaled[t];
  return total;
}

Tensor branches_on_data(Q q, int64_t steps) {
  const Tensor y = counts(steps);
  const Tensor gain = q[0].sigmoid();
  Tensor level = q[1];
  Tensor total = at::zeros({});
  for (int64_t t = 0; t < steps; ++t) {
    level = (level * gain + q[2]).tanh();
    if (y[t].item<double>() == 0) continue;
    total = total - (y[t] - level).square().log1p();
    level = level + gain * (y[t] - level);
  }
  return total;
}

Tensor scan_over_varying_inputs(Q q, int64_t steps) {
  const Tensor transition = q.slice(0, 0, 4).view({2, 2}).softmax(1);
  const Tensor weights =
      (irregular(steps).unsqueeze(1) - q.slice(0, 4, 6)).square().neg().exp() + 0.1;
  const auto step = [&](const std::vector<Tensor>& state, const std::vector<Tensor>& input) {
    const Tensor next = state[0].matmul(transition) * input[0];
    const Tensor mass = next.sum();
    return std::vector{next / mass, mass};
  };
  return scan(step, {q.slice(0, 6, 8).softmax(0), at::zeros({})}, {weights})[1].log().sum();
}

Tensor predator_and_prey(Q q, int64_t steps) {
  const Tensor rates = q.slice(0, 0, 4).sigmoid();
  const auto slope = [&](Q time, Q z) {
    return at::stack({(rates[0] - rates[1] * z[1]) * z[0] + time.sin() / 9,
                      (rates[3] * z[0] - rates[2]) * z[1]});
  };
  const Tensor times = (at::arange(steps / 20) + 1) * 0.2;
  return ode(slope, q.slice(0, 4, 6).sigmoid(), times, {.steps = 5}).sin().sum();
}

struct Loop {
  const char* name;
  Tensor (*function)(Q, int64_t);

  LogDensity density(int64_t steps) const {
    return density_of(12, [function = function, steps](Q q) { return function(q, steps); });
  }
};

constexpr Loop kLoops[] = {{"scalar_writes", scalar_writes},
                           {"row_and_column_writes", row_and_column_writes},
                           {"window_of_earlier_steps", window_of_earlier_steps},
                           {"total_of_scaled_rows", total_of_scaled_rows},
                           {"branches_on_data", branches_on_data},
                           {"scan_over_varying_inputs", scan_over_varying_inputs},
                           {"predator_and_prey", predator_and_prey}};

class Loops : public OnDevice {};
BG_TEST_ON_DEVICES(Loops);

TEST_P(Loops, CompileToWhatAutogradGives) {
  for (const Loop& loop : kLoops) {
    SCOPED_TRACE(loop.name);
    const LogDensity density = loop.density(200);
    expect_matches_autograd(*make_compiled_engine(density, {device(), kWidth}), density, device());
  }
}

TEST(RolledLoops, TakeNoMoreTextAndOnlyProportionateMemoryForMoreSteps) {
  for (const Loop& loop : kLoops) {
    const Lowered shorter = lower(loop.density(600), *make_cpu_target());
    const Lowered longer = lower(loop.density(1200), *make_cpu_target());
    // The steps that are left over at the ends may differ.
    EXPECT_LT(longer.text.size(), 1.3 * shorter.text.size()) << loop.name;
    EXPECT_LT(longer.schedule.work_size, 2.2 * shorter.schedule.work_size) << loop.name;
    EXPECT_THAT(longer.library_calls, testing::IsEmpty()) << loop.name;
  }
}

TEST(Scan, GivesTheStateAfterEachStepEvenIfTheStepWritesIntoIt) {
  const Tensor sums =
      scan([](Q total, Q x) { return total.add_(x); }, at::zeros({2}), at::arange(4));
  EXPECT_TRUE(sums.equal(at::arange(4.0).cumsum(0).unsqueeze(1).expand({4, 2})));
  EXPECT_EQ(scan([](Q s, Q) { return s; }, at::zeros({2}), at::zeros({0})).sizes(),
            at::IntArrayRef({0, 2}));
}

TEST(Ode, ConvergesToTheSolutionAtTheFourthOrder) {
  const Tensor times = at::arange(1, 4, at::kDouble);
  const auto error = [&](int64_t steps) {
    const Tensor y = ode([](Q t, Q state) { return state * t.cos(); },
                         at::zeros({}, at::kDouble) + 1, times, {.start = 0.5, .steps = steps});
    return (y - (times.sin() - std::sin(0.5)).exp()).abs().max().item<double>();
  };
  EXPECT_LT(error(20), 1e-7);
  EXPECT_NEAR(error(20) / error(40), 16, 2);
}

TEST(Ode, RefusesMistakesInWords) {
  const auto decay = [](Q, Q y) { return -y; };
  const Tensor one = at::zeros({1}) + 1;
  EXPECT_THAT([&] { ode(decay, one, at::arange(3).flip(0)); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("must not decrease")));
  EXPECT_THAT([&] { ode(decay, one, one, {.steps = 0}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("steps is 0")));
  EXPECT_THAT([&] { ode([](Q, Q y) { return y.sum(); }, one, one); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("returned shape []")));
}

}  // namespace
}  // namespace bayesgpu::test
