#include <ATen/TensorOperators.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky.h>
#include <ATen/ops/where.h>
#include <gmock/gmock.h>

#include "csrc/support/parallel.h"
#include "kernels/platform.h"
#include "tests/compiler/compare.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Q = const at::Tensor&;

class CompiledEngine : public OnDevice {
 protected:
  static std::unique_ptr<Engine> compile(const LogDensity& density) {
    return make_compiled_engine(density, {device(), kWidth});
  }

  /// All chains at `usual`, but for chain 3.
  static ValueAndGradient with_one_outlier(Engine& engine, double usual, double outlier) {
    const at::Tensor positions = noise({1, kWidth}, 0).fill_(usual);
    positions[0][3] = outlier;
    return evaluate(engine, positions, device());
  }

  static LogDensity recorded_at(double example, std::function<at::Tensor(Q)> function) {
    return {std::move(function), noise({1}, 0).fill_(example)};
  }
};
BG_TEST_ON_DEVICES(CompiledEngine);

TEST_P(CompiledEngine, MatchesAutogradOnExamples) {
  for (const TestProgram& program : example_programs()) {
    SCOPED_TRACE(program.name);
    EXPECT_NO_THROW(expect_matches_autograd(*compile(program.density), program.density, device()));
  }
}

TEST_P(CompiledEngine, MatchesAutogradOnRandomPrograms) {
  const char* count = std::getenv("BAYESGPU_RANDOM_PROGRAMS");
  for (int seed = 0; seed < (count != nullptr ? std::stoi(count) : 25); ++seed) {
    SCOPED_TRACE(seed);
    const LogDensity density = random_program(seed);
    EXPECT_NO_THROW(expect_matches_autograd(*compile(density), density, device()));
  }
}

TEST_P(CompiledEngine, GammaFunctionsHoldFromTinyToHugeArguments) {
  const auto engine = compile(recorded_at(5, [](Q q) { return q.lgamma().sum(); }));
  for (const double x :
       {1e-300, 1e-8, 0.3, 1.0, 2.0, 9.99, 10.0, 171.5, 1e15, 1e300, -0.5, -33.3}) {
    const ValueAndGradient result = with_one_outlier(*engine, 5, x);
    const auto slope = noise({}, 0).fill_(x).digamma().item<double>();
    EXPECT_NEAR(result.value[3].item<double>(), std::lgamma(x),
                2e-14 * (1 + std::abs(std::lgamma(x))))
        << x;
    EXPECT_NEAR(result.gradient[0][3].item<double>(), slope, 2e-14 * (1 + std::abs(slope))) << x;
  }
  EXPECT_EQ(with_one_outlier(*engine, 5, 0).value[3].item<double>(), HUGE_VAL);
  EXPECT_EQ(with_one_outlier(*engine, 5, -2).value[3].item<double>(), HUGE_VAL);
}

TEST_P(CompiledEngine, ExpLogAndTanhHoldToAFewUnitsInTheLastPlace) {
  constexpr int64_t kCount = 40'000;
  const at::Tensor x = noise({1, kCount}, 1) * (noise({1, kCount}, 2) * 3).exp();
  x.slice(1, 0, 2000) *= (noise({2000}, 3) * 250).exp();
  const double edges[] = {0,      -1,   1,      5e-324,   1e-310,    1.7e308, 709.78,
                          709.79, -745, -745.2, HUGE_VAL, -HUGE_VAL, NAN,     -1 + 1e-16};
  std::ranges::copy(edges, x.data_ptr<double>());
  const std::tuple<at::Tensor (at::Tensor::*)() const, long double (*)(long double), int> cases[] =
      {{&at::Tensor::exp, expl, 2},
       {&at::Tensor::log, logl, 2},
       {&at::Tensor::log1p, log1pl, 2},
       {&at::Tensor::tanh, tanhl, 4}};
  for (const auto& [method, exact, units] : cases) {
    const auto engine = make_compiled_engine(
        recorded_at(5, [call = method](Q q) { return (q.*call)().sum(); }), {device(), kCount});
    const at::Tensor values = evaluate(*engine, x, device()).value;
    for (int64_t i = 0; i < kCount; ++i) {
      const double argument = x.data_ptr<double>()[i];
      const double actual = values.data_ptr<double>()[i];
      const auto expected = static_cast<double>(exact(argument));
      const double unit = std::nextafter(std::abs(expected), HUGE_VAL) - std::abs(expected);
      ASSERT_TRUE(std::isnan(expected)
                      ? std::isnan(actual)
                      : actual == expected || std::abs(actual - expected) <= units * unit)
          << argument << " gave " << actual;
    }
  }
}

TEST_P(CompiledEngine, SumsOfLogarithmsHoldWhereTheirProductsWouldNot) {
  const at::Tensor x = noise({45}, 1).abs() + 0.1;
  const LogDensity densities[] = {
      recorded_at(5, [=](Q q) { return (q * x).log().sum(); }),
      recorded_at(5, [=](Q q) { return (q * x).log1p().sum(); }),
      recorded_at(5, [=](Q q) { return (q * x.outer(x.slice(0, 0, 19))).log1p().sum(); })};
  for (const LogDensity& density : densities) {
    const auto engine = compile(density);
    const at::Tensor usual = with_one_outlier(*engine, 2, 2).value;
    for (const double scale : {1e-300, 1e-19, 1e-14, 1e18, 1e300, 0.0, -1e-3, -50.0, HUGE_VAL}) {
      const at::Tensor values = with_one_outlier(*engine, 2, scale).value;
      const at::Tensor expected = density.function(noise({1}, 0).fill_(scale));
      EXPECT_TRUE(values[3].allclose(expected, 1e-14, 0, /*equal_nan=*/true)) << scale;
      EXPECT_TRUE(values[2].equal(usual[2])) << scale;
    }
  }
}

TEST_P(CompiledEngine, LeavesOutTheBackwardPassWhenAsked) {
  const LogDensity density = density_of(3, [](Q q) { return q.sin().sum(); });
  const EngineSettings settings{.device = device(), .width = kWidth, .gradients = false};
  const at::Tensor positions = noise({3, kWidth}, 1);
  for (const auto& engine :
       {make_compiled_engine(density, settings), make_autograd_engine(density, settings)}) {
    const ValueAndGradient result = evaluate(*engine, positions, device());
    EXPECT_TRUE(result.value.allclose(positions.sin().sum(0), 0, 1e-14));
    EXPECT_EQ(result.gradient.count_nonzero().item<int64_t>(), 0);
  }
  EXPECT_THAT(lower(as_evaluated(density, settings), *make_cpu_target()).text,
              testing::Not(HasSubstr("cos(")));
}

TEST_P(CompiledEngine, AFailedCholeskyRejectsOnlyItsChain) {
  const auto engine = compile(recorded_at(
      9, [](Q q) { return at::linalg_cholesky(at::eye(2) * q + 1).diagonal().log().sum(); }));
  const at::Tensor values = with_one_outlier(*engine, 3, -0.5).value;
  EXPECT_EQ(values[3].item<double>(), -HUGE_VAL);
  EXPECT_NEAR(values[4].item<double>(), std::log(15) / 2, 1e-12);
  EXPECT_EQ(engine->find_fault(noise({0, 1}, 0)), std::nullopt);
}

TEST_P(CompiledEngine, AFailedArgumentCheckRejectsOnlyItsChain) {
  const auto engine = compile(recorded_at(9, [](Q q) {
    TORCH_CHECK_VALUE((q > 0)._is_all_true().item<bool>(), "the scale must be positive");
    return q.square().sum();
  }));
  const at::Tensor values = with_one_outlier(*engine, 3, -1).value;
  EXPECT_EQ(values[3].item<double>(), -HUGE_VAL);
  EXPECT_EQ(values[4].item<double>(), 9);
  EXPECT_EQ(engine->find_fault(noise({0, 1}, 0)), std::nullopt);
}

TEST_P(CompiledEngine, RemembersThatAChainLeftTheRecordedBranch) {
  const auto engine = compile(
      recorded_at(0, [](Q q) { return (q < 50).item<bool>() ? q.square().sum() : q.sum(); }));
  with_one_outlier(*engine, 1, NAN);
  EXPECT_EQ(engine->find_fault(noise({0, 1}, 0)), std::nullopt);
  with_one_outlier(*engine, 1, 60);
  with_one_outlier(*engine, 1, 1);
  EXPECT_THAT(engine->find_fault(noise({0, 1}, 0)), testing::Optional(HasSubstr("branches")));
}

TEST_P(CompiledEngine, NeverFreezesAValueThatTheHostRead) {
  EXPECT_THAT([] { compile(density_of(2, [](Q q) { return q[0] * q[1].item<double>(); })); },
              ThrowsMessage<CompileError>(HasSubstr("item()")));
  EXPECT_THAT([] { compile(density_of(30, [](Q q) { return q.masked_select(q > 0).sum(); })); },
              ThrowsMessage<CompileError>(HasSubstr("branches")));
  EXPECT_THAT(
      [] { compile(density_of(2, [](Q q) { return q[0] * q.const_data_ptr<double>()[1]; })); },
      ThrowsMessage<CompileError>(HasSubstr("autograd's is")));
}

TEST_P(CompiledEngine, FindsAHiddenBranchAtTheDraws) {
  const auto engine = compile(
      recorded_at(0, [](Q q) { return q.sum() * (q.const_data_ptr<double>()[0] < 50 ? 1 : 2); }));
  EXPECT_EQ(engine->find_fault(noise({2, 1}, 0)), std::nullopt);
  EXPECT_NE(engine->find_fault(noise({2, 1}, 0).add(60).to(device())), std::nullopt);
}

TEST_P(CompiledEngine, AllowsForUnderflowThatSimplifyingAvoids) {
  const LogDensity density = recorded_at(0, [](Q q) { return (q.abs() * -1e5).exp().log().sum(); });
  EXPECT_NO_THROW(
      make_compiled_engine(density, {.device = device(), .width = kWidth, .gradients = false}));
}

TEST_P(CompiledEngine, AllowsForIllConditioning) {
  const at::Tensor x = noise({11}, 0).fill_(1).cumsum(0) * 2;
  const at::Tensor distances = (x.unsqueeze(1) - x).square() / 400;
  EXPECT_NO_THROW(compile(density_of(12, [=](Q q) {
    const at::Tensor covariance = (-distances * (q[0] / 9).exp()).exp() + 1e-10 * at::eye(11);
    return at::linalg_cholesky(covariance).mv(q.slice(0, 1)).exp().sum();
  })));
}

TEST(CompiledOnCpu, GivesTheSameBitsWithAnyThreadsAndInTiles) {
  const auto run = [](Engine& engine, const at::Tensor& positions, int threads) {
    const ThreadLimit limit(threads);
    return evaluate(engine, positions, at::kCPU);
  };
  for (const int64_t rows : {50, 9'000}) {
    const LogDensity density = multilevel_regression(rows, 3, 7, 1);
    const auto engine = make_compiled_engine(density, {at::kCPU, kWidth});
    const at::Tensor positions = noise({density.dim(), kWidth}, 3);
    const ValueAndGradient serial = run(*engine, positions, 1);
    EXPECT_TRUE(serial.gradient.equal(run(*engine, positions, 3).gradient));

    const auto tile = engine->make_tile_engine();
    ASSERT_EQ(tile != nullptr, rows == 50);
    if (tile == nullptr) continue;
    const at::Tensor second = positions.narrow(1, kTileLanes, kTileLanes).contiguous();
    const at::Tensor values = second.new_empty({kTileLanes});
    const at::Tensor gradients = second.new_empty(second.sizes());
    tile->evaluate(second.data_ptr<double>(), values.data_ptr<double>(),
                   gradients.data_ptr<double>());
    EXPECT_TRUE(values.equal(serial.value.slice(0, kTileLanes)));
    EXPECT_TRUE(gradients.equal(serial.gradient.slice(1, kTileLanes)));
  }
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(Lowering, LeavesToAtenOnlyWhatItShould) {
  for (const TestProgram& program : example_programs()) {
    const Lowered lowered = lower(program.density, *make_cpu_target());
    EXPECT_THAT(lowered.library_calls, testing::UnorderedElementsAreArray(program.library_calls))
        << program.name;
  }
}

TEST(Lowering, FusesAWideProductOnTheCpuButLeavesItToALibraryOnAGpu) {
  const LogDensity density = multilevel_regression(1'000, 100, 20, 1);
  EXPECT_THAT(lower(density, *make_cpu_target()).library_calls, testing::IsEmpty());
  EXPECT_EQ(compiler::record(density, GridTarget::kLimits).calls.size(), 2);
}

TEST(Lowering, OtherDataOfAnotherLengthGiveTheSameSource) {
  const auto target = make_cpu_target();
  EXPECT_EQ(lower(multilevel_regression(100, 11, 20, 1), *target).text,
            lower(multilevel_regression(30'000, 11, 20, 2), *target).text);
}

TEST(Lowering, ReadsTheRowsOnceAndStoresNone) {
  const Lowered lowered = lower(multilevel_regression(1'000, 11, 20, 1), *make_cpu_target());
  EXPECT_EQ(std::ranges::count_if(lowered.plan.stages,
                                  [](const compiler::Stage& stage) {
                                    return std::get<compiler::Phase>(stage).rows == 1'000;
                                  }),
            1);
  EXPECT_LT(lowered.schedule.work_size, 200);
  // One for the scale and one for each row, shared by the forward and the backward pass.
  EXPECT_EQ(occurrences(lowered.text, "exp("), 2);
}

}  // namespace
}  // namespace bayesgpu::test
