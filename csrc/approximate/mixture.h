#pragma once
#include <optional>
#include <span>
#include <vector>

#include "csrc/approximate/gaussian.h"
#include "csrc/approximate/session.h"

// Drawing from an equal mixture of normal distributions, and weighing the draws by the posterior.

namespace bayesgpu::approximate {

using Mixture = std::vector<Gaussian>;

struct Sample {
  at::Tensor positions;
  Vector lp;
  /// `[draw, part]`: the squared length of the z by which each part would give the draw.
  Vector distances;

  int64_t size() const { return std::ssize(lp); }
  void append(const Sample& more);
};

struct Recipe {
  Stream stream;
  /// The place in that stream.
  int64_t first = 0;
  int64_t count;
  /// If set, it may change each draw's z.
  c10::function_ref<void(int64_t draw, std::span<double> z)> reshape;
  /// The part that gives all draws. Otherwise the parts take turns.
  std::optional<int64_t> source;
};

Sample draw(const Session& session, const Mixture& parts, const Recipe& recipe);

/// Of the posterior to the mixture, less a constant. Each part counts once at each of `widths`, by
/// which its z is multiplied.
Vector log_ratios(const Sample& sample, const Mixture& parts, const Vector& widths = {1});

double log_mean_exp(View logs);

}  // namespace bayesgpu::approximate
