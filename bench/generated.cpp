#include "bench/generated.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

struct Random {
  at::Generator generator = at::detail::createCPUGenerator(1);

  at::Tensor normal(at::IntArrayRef shape) const {
    return at::randn(shape, generator, at::kDouble);
  }
  at::Tensor codes(int64_t levels, int64_t rows) const {
    return at::randint(levels, {rows}, generator, at::kLong);
  }
  /// To two decimals, which keeps the JSON that Stan needs of them small.
  at::Tensor predictors(at::IntArrayRef shape) const { return normal(shape).round_(2); }
};

}  // namespace

bayesgpu::Data logistic_data(Size size) {
  const Random random;
  const at::Tensor x = random.predictors({size.rows, size.columns});
  const at::Tensor beta = random.normal({size.columns}) / std::sqrt(size.columns);
  return {{"x", x}, {"y", (x.matmul(beta) - 0.5).sigmoid().bernoulli(random.generator)}};
}

bayesgpu::Data horseshoe_data(Size size) {
  const Random random;
  const at::Tensor x = random.predictors({size.rows, size.columns});
  const at::Tensor beta = at::zeros({size.columns}, at::kDouble);
  beta.slice(0, 0, size.columns, 10).fill_(0.4);
  return {{"x", x}, {"y", 1 + x.matmul(beta) + random.normal({size.rows})}};
}

bayesgpu::Data crossed_data(Size size) {
  const Random random;
  const int64_t items = std::max<int64_t>(1, size.columns / 5);
  const int64_t users = size.columns - items;
  const at::Tensor user = random.codes(users, size.rows);
  const at::Tensor item = random.codes(items, size.rows);
  const at::Tensor x = random.predictors({size.rows});
  at::Tensor y = 3 + 0.5 * x + random.normal({size.rows});
  y += 0.4 * random.normal({users}).index_select(0, user);
  y += 0.3 * random.normal({items}).index_select(0, item);
  return {{"users", at::scalar_tensor(users, at::kLong)},
          {"items", at::scalar_tensor(items, at::kLong)},
          {"user", user},
          {"item", item},
          {"x", x},
          {"y", y}};
}

bayesgpu::Data volatility_data(Size size) {
  const Random random;
  const at::Tensor h = 0.4 * random.normal({size.rows});
  auto* values = h.mutable_data_ptr<double>();
  for (int64_t t = 1; t < size.rows; ++t) values[t] += 0.9 * values[t - 1];
  return {{"y", ((h - 1) / 2).exp() * random.normal({size.rows})}};
}

bayesgpu::Data gp_data(Size size) {
  const at::Tensor x = at::linspace(0, 10, size.rows, at::kDouble);
  return {{"x", x}, {"y", x.sin() + 0.5 * (2.3 * x).cos() + 0.3 * Random().normal({size.rows})}};
}

bayesgpu::Data network_data(Size size) {
  constexpr int64_t kInputs = 8;
  const Random random;
  const at::Tensor w0 = 0.6 * random.normal({kInputs, size.columns});
  const at::Tensor b0 = 0.5 * random.normal({size.columns});
  const at::Tensor v0 = random.normal({size.columns}).sign();
  const auto near = [&](const at::Tensor& mean) {
    return mean + 0.2 * random.normal(mean.sizes());
  };
  const at::Tensor w = near(w0);
  const at::Tensor b = near(b0);
  const at::Tensor v = near(v0);
  const at::Tensor x = random.predictors({size.rows, kInputs});
  // Data that outweigh the priors let the units change places, and the posterior has many modes.
  const double noise = 0.05 * std::sqrt(size.rows);
  const at::Tensor y = (x.matmul(w) + b).tanh().matmul(v) + noise * random.normal({size.rows});
  return {{"H", at::scalar_tensor(size.columns, at::kLong)},
          {"w0", w0},
          {"b0", b0},
          {"v0", v0},
          {"x", x},
          {"y", y}};
}

}  // namespace bench
