#pragma once
#include <vector>

#include "csrc/approximate/curvature.h"
#include "csrc/approximate/search.h"
#include "csrc/approximate/session.h"

// What to make of several searches for the mode.

namespace bayesgpu::approximate {

inline constexpr int64_t kLbfgsIterations = 5000;
/// The Hessian takes time as the cube of the dimension, and memory as its square.
inline constexpr int64_t kMostHessianDimensions = 10'000;

struct Mode {
  Point point;
  /// Its `axes` are undefined if no Hessian was taken.
  Curvature curvature;
  /// The log densities of other optima that were found, highest first.
  Vector rivals;
};

/// Runs the searches and takes the best optimum. Whatever is doubtful about it goes into the
/// session's warnings and notices.
Mode find_mode(const Session& session, const Searches& searches, bool with_hessian);

/// For each of `others`, whether the log density dips by `depth` between it and `from`.
std::vector<bool> lie_apart(Evaluator& evaluator, const Vector& from,
                            const std::vector<const Vector*>& others, double depth);

}  // namespace bayesgpu::approximate
