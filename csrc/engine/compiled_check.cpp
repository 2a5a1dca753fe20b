#include "csrc/engine/compiled_check.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <vector>

namespace bayesgpu {
namespace {

// The value, then the gradient.
using Numbers = std::vector<double>;

// Simplified code has x for log(exp(x)), which for autograd is -inf from about here down. A
// model that threw, whose gradient is -inf too, has no such excuse.
constexpr double kUnderflow = -700;

Numbers flatten(const ValueAndGradient& result) {
  const at::Tensor gradient = result.gradient.contiguous();
  Numbers numbers = {result.value.item<double>()};
  numbers.insert(numbers.end(), gradient.const_data_ptr<double>(),
                 gradient.const_data_ptr<double>() + gradient.numel());
  return numbers;
}

// A model that throws, as a failed Cholesky does, rejects the position.
Numbers reference(const LogDensity& density, const at::Tensor& position) {
  try {
    return flatten(differentiate(density, position));
  } catch (const std::exception&) {
    return Numbers(1 + position.numel(), -HUGE_VAL);
  }
}

at::Tensor jitter(const at::Tensor& position, double absolute, double relative,
                  std::mt19937& random) {
  at::Tensor moved = position.clone(at::MemoryFormat::Contiguous);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (double& x : std::span(moved.mutable_data_ptr<double>(), moved.numel())) {
    x += uniform(random) * (absolute + relative * std::abs(x));
  }
  return moved;
}

bool all_finite(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

}  // namespace

at::Tensor check_points(const LogDensity& density) {
  constexpr double kDistances[] = {0.5, 0.05, 2};
  std::mt19937 random;
  at::Tensor points = density.example.new_empty({std::ssize(kDistances), density.dim()});
  for (int64_t i = 0; i < points.size(0); ++i) {
    points.select(0, i).copy_(jitter(density.example, kDistances[i], 0, random));
  }
  return points;
}

std::optional<std::string> compare_with_autograd(const LogDensity& density,
                                                 const at::Tensor& position,
                                                 const ValueAndGradient& compiled) {
  const Numbers actual = flatten(compiled);
  const Numbers expected = reference(density, position.clone(at::MemoryFormat::Contiguous));
  const bool may_have_underflowed = actual[0] < kUnderflow && expected.back() != -HUGE_VAL;
  if (expected[0] == -HUGE_VAL && all_finite(actual) && !may_have_underflowed) {
    return "the compiled model accepts a position that autograd rejects";
  }
  // Simplified code may stay finite where autograd's infinities cancel to NaN.
  if (!all_finite(expected)) return std::nullopt;

  double steepest = 0;
  for (const double slope : std::span(expected).subspan(1)) {
    steepest = std::max(steepest, std::abs(slope));
  }
  Numbers allowed(expected.size());
  for (size_t i = 0; i < allowed.size(); ++i) {
    allowed[i] = 1e-9 * (1 + std::abs(expected[i])) + (i == 0 ? 0 : 1e-11 * steepest);
  }
  // Where rounding matters more than that, autograd's own result moves as much with the last
  // digits of the position. Only a suspect is worth these further gradients.
  constexpr int kProbes = 4;
  std::mt19937 random;
  for (int probe = 0;; ++probe) {
    size_t i = 0;
    while (i < expected.size() && std::abs(actual[i] - expected[i]) <= allowed[i]) ++i;
    if (i == expected.size()) return std::nullopt;
    if (probe == kProbes) {
      return c10::str("the compiled ", i == 0 ? "log density" : "gradient", " is ", actual[i],
                      " where autograd's is ", expected[i], ", a difference of ",
                      actual[i] - expected[i]);
    }
    const Numbers nearby = reference(density, jitter(position, 1e-13, 1e-13, random));
    if (!all_finite(nearby)) return std::nullopt;
    for (size_t j = 0; j < allowed.size(); ++j)
      allowed[j] += 25 * std::abs(nearby[j] - expected[j]);
  }
}

}  // namespace bayesgpu
