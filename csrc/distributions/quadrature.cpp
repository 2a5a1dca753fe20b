#include "csrc/distributions/quadrature.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <utility>
#include <vector>

#include "csrc/distributions/constants.h"

namespace bayesgpu {
namespace {

struct Rule {
  std::vector<double> nodes;
  std::vector<double> weights;
};

// On [0, 1], by Newton's method on the Legendre polynomial.
Rule gauss_legendre(int count) {
  Rule rule;
  for (int i = 0; i < count; ++i) {
    double x = std::cos(kPi * (i + 0.75) / (count + 0.5));
    double slope = 0;
    for (int step = 0; step < 5; ++step) {
      double value = x;
      double previous = 1;
      for (int k = 2; k <= count; ++k) {
        previous = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * previous) / k);
      }
      slope = count * (x * value - previous) / (x * x - 1);
      x -= value / slope;
    }
    rule.nodes.push_back((x + 1) / 2);
    rule.weights.push_back(1 / ((1 - x * x) * slope * slope));
  }
  return rule;
}

// Gauss-Legendre in log(1 + s / 3), out to where exp(-s) is lost in rounding. That spacing serves
// a Gaussian fall, an exponential one, and a singularity one unit before the start.
Rule tail_rule() {
  constexpr double kKnee = 3;
  const double span = std::log1p(36 / kKnee);
  Rule rule = gauss_legendre(32);
  for (size_t i = 0; i < rule.nodes.size(); ++i) {
    rule.nodes[i] = kKnee * std::expm1(span * rule.nodes[i]);
    rule.weights[i] *= span * (kKnee + rule.nodes[i]);
  }
  return rule;
}

at::Tensor apply(const Rule& rule, const at::Tensor& scale, const Integrand& integrand) {
  const auto on_device = [&](at::ArrayRef<double> numbers) {
    return at::tensor(numbers).to(scale.device());
  };
  const at::Tensor unit = scale.detach();
  const at::Tensor heights = integrand(unit.unsqueeze(-1) * on_device(rule.nodes));
  return unit * (heights * on_device(rule.weights)).sum(-1);
}

}  // namespace

at::Tensor integrate(const at::Tensor& length, int nodes, const Integrand& integrand) {
  return apply(gauss_legendre(nodes), length, integrand);
}

at::Tensor integrate_tail(const at::Tensor& slope, const at::Tensor& curvature,
                          const Integrand& integrand) {
  static const Rule rule = tail_rule();
  return apply(rule, (slope * slope + curvature).rsqrt(), integrand);
}

}  // namespace bayesgpu
