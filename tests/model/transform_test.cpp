#include "csrc/model/transform.h"

#include <ATen/ops/linalg_slogdet.h>
#include <bayesgpu/tensor_functions.h>
#include <gtest/gtest.h>

#include <cmath>

#include "csrc/scope/log_density.h"

namespace bayesgpu {
namespace {

std::vector<Support> supports() {
  std::vector<Support> all;
  for (const Structure structure : {Structure::kNone, Structure::kOrdered}) {
    for (Support support : {Support{}, Support{0}, Support{-2}, Support{{}, 3}, Support{-1, 4}}) {
      support.structure = structure;
      all.push_back(support);
    }
  }
  for (const Structure structure :
       {Structure::kSimplex, Structure::kSumToZero, Structure::kCovariance, Structure::kCorrelation,
        Structure::kCovarianceCholesky, Structure::kCorrelationCholesky}) {
    all.push_back({.structure = structure});
  }
  return all;
}

// The entries in which densities are measured. The others follow from them.
at::Tensor free_entries(Structure structure, const at::Tensor& value) {
  if (structure == Structure::kSimplex) return value.slice(0, 0, -1);
  if (axes_of(structure) < 2) return value;
  const bool unit =
      structure == Structure::kCorrelation || structure == Structure::kCorrelationCholesky;
  return value.index({at::ones(value.sizes(), at::kBool).tril(unit ? -1 : 0)});
}

at::Tensor some_position(const Support& support, int64_t size) {
  const at::DimVector shape(std::max<int64_t>(1, axes_of(support.structure)), size);
  const int64_t dim = position_shape(support.structure, shape)[0];
  return at::arange(dim, at::kDouble).mul(2.3).sin() * 1.5;
}

TEST(TransformTest, HasAutogradsJacobian) {
  for (const Support& support : supports()) {
    for (const int64_t size : {2, 4}) {
      const at::Tensor u = some_position(support, size);
      const auto entries = [&](const at::Tensor& q) {
        return free_entries(support.structure, constrain(support, q));
      };
      std::vector<at::Tensor> rows;
      for (int64_t i = 0; i < entries(u).numel(); ++i) {
        rows.push_back(
            differentiate({[&](const at::Tensor& q) { return entries(q)[i]; }}, u).gradient);
      }
      // This form also measures the plane of vectors that sum to zero.
      const at::Tensor jacobian = at::stack(rows);
      const auto volume =
          std::get<1>(at::linalg_slogdet(jacobian.t().mm(jacobian))).item<double>() / 2;
      const at::Tensor claimed = transform(support, u).log_jacobian;
      EXPECT_NEAR(claimed.defined() ? claimed.sum().item<double>() : 0, volume, 1e-9)
          << static_cast<int>(support.structure) << " of size " << size;
    }
  }
}

TEST(TransformTest, InvertsInBatchesAndKnowsItsLogarithms) {
  for (const Support& support : supports()) {
    for (const int64_t size : {1, 2, 5}) {
      SCOPED_TRACE(c10::str(static_cast<int>(support.structure), " of size ", size));
      const at::Tensor u =
          at::stack({some_position(support, size), 0.3 - some_position(support, size)});
      const Variate x = transform(support, u).variate;
      EXPECT_TRUE(x.value.equal(constrain(support, u)));
      EXPECT_TRUE(x.value[1].allclose(constrain(support, u[1]), 1e-14, 1e-14));
      const at::Tensor outside = support.excludes(x.value);
      EXPECT_FALSE(outside.defined() && outside.any().item<bool>());
      EXPECT_TRUE(unconstrain(support, x.value).allclose(u, 1e-10, 1e-10));
      const auto expect_log = [](const at::Tensor& known, const at::Tensor& of) {
        EXPECT_TRUE(!known.defined() || known.exp().allclose(of, 1e-12, 1e-14));
      };
      expect_log(x.log_above_lower, x.value - support.lower.value_or(0).tensor());
      expect_log(x.log_below_upper, support.upper.value_or(0).tensor() - x.value);
      if (x.factor.defined()) expect_log(x.log_diagonal, x.factor.diagonal(0, -2, -1));
    }
  }
}

TEST(TransformTest, KeepsItsDigitsNearBothBounds) {
  const at::Tensor u = at::tensor({100.0});
  EXPECT_DOUBLE_EQ(constrain({-1, 0}, u).item<double>(), -std::exp(-100));
  EXPECT_DOUBLE_EQ(constrain({0, 1}, -u).item<double>(), std::exp(-100));
  EXPECT_EQ(transform({0, 1}, u * 8).log_jacobian.item<double>(), -800);
  const Variate factor = transform({.structure = Structure::kCorrelationCholesky}, u * 8).variate;
  EXPECT_DOUBLE_EQ(factor.log_diagonal[1].item<double>(), std::log(2) - 800);
}

}  // namespace
}  // namespace bayesgpu
