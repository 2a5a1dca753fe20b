#include <ATen/TensorOperators.h>
#include <gmock/gmock.h>

#include "tests/compiler/compare.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

using Q = const at::Tensor&;

class Float32Rows : public OnDevice {
 protected:
  static std::unique_ptr<Engine> compile(const LogDensity& density) {
    return make_compiled_engine(density,
                                {.device = device(), .width = kWidth, .float32_rows = true});
  }

  static std::string reviewed(Engine& engine, const at::Tensor& positions) {
    engine.review_precision(positions.to(device()));
    return engine.precision();
  }
};
BG_TEST_ON_DEVICES(Float32Rows);

TEST_P(Float32Rows, MatchAutogradToTheirOwnRounding) {
  const LogDensity density = every_kind_of_row();
  expect_float32_matches_autograd(*compile(density), density, device());
}

TEST_P(Float32Rows, BeginOnceTheyAreAccurateAndEndForGoodWhenTheyAreNot) {
  const at::Tensor x = noise({1'000}, 1);
  const auto engine = compile(density_of(1, [=](Q q) { return (q[0] + x).abs().sum(); }));
  const at::Tensor near = noise({4, 1}, 2) + 2;
  const at::Tensor far = near * 1e6;
  EXPECT_EQ(reviewed(*engine, far), "float64");
  EXPECT_EQ(reviewed(*engine, near), "float32");
  EXPECT_EQ(engine->find_fault(far.to(device())), std::nullopt);
  EXPECT_EQ(engine->precision(), "float32");
  EXPECT_EQ(reviewed(*engine, far), "float64");
  EXPECT_EQ(reviewed(*engine, near), "float64");
}

TEST_P(Float32Rows, AreNotUsedForDataBeyondTheirRangeOrForFewRows) {
  const at::Tensor huge = noise({1'000}, 1).abs() * 1e50;
  const at::Tensor positions = noise({4, 1}, 2);
  EXPECT_EQ(reviewed(*compile(density_of(1, [=](Q q) { return (q[0].exp() + huge).log().sum(); })),
                     positions),
            "float64");
  EXPECT_EQ(reviewed(*compile(density_of(1, [](Q q) { return q.sin().sum(); })), positions),
            "float64");
}

}  // namespace
}  // namespace bayesgpu::test
