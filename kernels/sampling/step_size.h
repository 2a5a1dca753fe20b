#pragma once
#include <cmath>

#include "kernels/platform.h"

namespace bayesgpu::sampling {

/// Keeps flat and broken densities from driving the step size to infinity or zero.
constexpr double kLargestStep = 1e7;
constexpr double kSmallestStep = 1e-20;

BG_HOST_DEVICE double bounded_step_size(double step_size, double largest) {
  return step_size < kSmallestStep ? kSmallestStep : step_size > largest ? largest : step_size;
}

/// Beyond this, steps that are matched to a normal no longer follow its orbits.
constexpr double kLargestMatchedStep = 2.2;

/// A leapfrog step is a kick of the momentum, a drift of the position, and another kick.
struct Leapfrog {
  double kick;
  double drift;

  /// The usual lengths are h / 2 and h. Those `matched` to a standard normal are tan(h / 2) and
  /// sin(h), which follow its orbits exactly. Any pair is reversible and keeps volume, but with
  /// these the energy error comes only from what the metric has failed to make standard normal.
  static BG_HOST_DEVICE Leapfrog of(double step, bool matched) {
    const double half = step / 2;
    if (!matched) return {half, step};
    constexpr double kLargestSquare = kLargestMatchedStep * kLargestMatchedStep / 4;
    const double square = half * half < kLargestSquare ? half * half : kLargestSquare;
    const double tangent = half * (15 - square) / (15 - 6 * square);  // Padé's approximant.
    return {tangent, 2 * tangent / (1 + tangent * tangent)};
  }
};

/// Hoffman and Gelman's (2014) dual averaging. It is restarted in every short window, so it shrinks
/// towards the step size it starts from, and harder than Stan's does.
struct DualAveraging {
  double centre;
  double mean_error;
  double mean_log_step;
  int count;

  static BG_HOST_DEVICE DualAveraging from(double step_size) {
    const double log_step = std::log(step_size);
    return {log_step, 0, log_step, 0};
  }

  /// Returns the step size to try next.
  BG_HOST_DEVICE double update(double acceptance, double target) {
    constexpr double kShrinkage = 0.15;
    constexpr double kDelay = 10;
    const double root = std::sqrt(static_cast<double>(++count));
    mean_error += (target - acceptance - mean_error) / (count + kDelay);
    const double log_step = centre - mean_error * root / kShrinkage;
    mean_log_step += (log_step - mean_log_step) / (root * std::sqrt(root));
    return std::exp(log_step);
  }

  BG_HOST_DEVICE double average() const { return std::exp(mean_log_step); }
};

/// Doubles or halves the step size until one leapfrog step's acceptance crosses 0.8.
struct StepSearch {
  int trials;
  bool growing;

  /// Returns whether to try again with the changed `step_size`.
  BG_HOST_DEVICE bool update(double energy_error, double& step_size, double largest) {
    constexpr double kLargestError = 0.2231435513142097;  // -log(0.8)
    constexpr int kMostTrials = 60;
    const bool accepted = energy_error < kLargestError;
    if (trials++ == 0) growing = accepted;
    if (!accepted || growing) {
      step_size = bounded_step_size(step_size * (accepted ? 2 : 0.5), largest);
    }
    return accepted == growing && step_size < largest && trials < kMostTrials;
  }
};

}  // namespace bayesgpu::sampling
