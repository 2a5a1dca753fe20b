#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/data.h>
#include <c10/core/InferenceMode.h>

#include "tests/io/checks.h"

namespace bayesgpu::test {
namespace {

TEST(Data, WidensNumbersAndKeepsMasks) {
  const Data data{{"x", at::tensor({0.5F})}, {"n", at::tensor({3})}, {"m", at::ones({1}).gt(0)}};
  EXPECT_EQ(data["x"].scalar_type(), at::kDouble);
  EXPECT_EQ(data["n"].scalar_type(), at::kLong);
  EXPECT_EQ(data["m"].scalar_type(), at::kBool);
}

TEST(Data, IsUntouchedByLaterWritesToItsSource) {
  const at::Tensor source = at::tensor({1.0, 2.0});
  const Data data{{"x", source}};
  source.zero_();
  EXPECT_THAT(values(data["x"]), ElementsAre(1, 2));
}

TEST(Data, IsUntouchedByWritesToAColumn) {
  const Data data{{"x", at::tensor({1.0, 2.0})}};
  const at::Tensor column = data["x"];
  EXPECT_EQ(column.const_data_ptr(), data["x"].const_data_ptr());
  column[0].fill_(7);
  column.unsqueeze_(0).mul_(2);
  EXPECT_THAT(values(column), ElementsAre(14, 4));
  EXPECT_THAT(values(data["x"]), ElementsAre(1, 2));
  EXPECT_EQ(data["x"].dim(), 1);
}

TEST(Data, HoldsTensorsThatAutogradCanSave) {
  Data data{{"tracked", at::ones({2}).requires_grad_()}};
  {
    const c10::InferenceMode inference;
    data.set("inferred", at::ones({2}));
  }
  EXPECT_FALSE(data["tracked"].requires_grad());
  EXPECT_FALSE(data["inferred"].is_inference());
}

TEST(Data, KeepsLabelsAndChecksCodes) {
  Data data;
  data.set("g", at::tensor({1.0, 0.0}), {"a", "b"});
  EXPECT_EQ(data["g"].scalar_type(), at::kLong);
  EXPECT_EQ(data.levels("g"), 2);
  expect_error([&] { data.set("g", at::tensor({1, 2}), {"a", "b"}); },
               {"entry 1 is 2", "Subtract"});
  expect_error([&] { data.set("g", at::tensor({0.5}), {"a", "b"}); }, {"0.5"});
  expect_error([&] { data.set("g", at::tensor({0}), {"a", "a"}); }, {"\"a\" twice"});
}

TEST(Data, ExplainsMistakes) {
  const at::Tensor x = at::ones({2});
  Data data{{"x", x}, {"y", x}};
  expect_error([&] { data["z"]; }, {"\"z\"", R"("x", "y")"});
  expect_error([&] { data.levels("x"); }, {"\"x\"", "categorical"});
  expect_error([&] { data.set("z", {}); }, {"\"z\"", "undefined"});
  expect_error([&] { data.set("z", x.to(at::kComplexDouble)); }, {"real numbers"});
  expect_error([&] { return Data{{"x", x}, {"x", x}}; }, {"twice"});
}

}  // namespace
}  // namespace bayesgpu::test
