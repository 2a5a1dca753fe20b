#pragma once
#include <cmath>

#include "kernels/platform.h"

namespace bayesgpu::sampling {

/// Keeps flat and broken densities from driving the step size to infinity or zero.
BG_HOST_DEVICE double bounded_step_size(double step_size) {
  return step_size < 1e-20 ? 1e-20 : step_size > 1e7 ? 1e7 : step_size;
}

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
    return bounded_step_size(std::exp(log_step));
  }

  BG_HOST_DEVICE double average() const { return bounded_step_size(std::exp(mean_log_step)); }
};

/// Doubles or halves the step size until one leapfrog step's acceptance crosses 0.8.
struct StepSearch {
  int trials;
  bool growing;

  /// Returns whether to try again with the changed `step_size`.
  BG_HOST_DEVICE bool update(double energy_error, double& step_size) {
    constexpr double kLargestError = 0.2231435513142097;  // -log(0.8)
    constexpr int kMostTrials = 60;
    const bool accepted = energy_error < kLargestError;
    if (trials++ == 0) growing = accepted;
    if (!accepted || growing) step_size = bounded_step_size(step_size * (accepted ? 2 : 0.5));
    return accepted == growing && trials < kMostTrials;
  }
};

}  // namespace bayesgpu::sampling
