#pragma once
#include <optional>
#include <vector>

#include "csrc/approximate/gaussian.h"
#include "csrc/approximate/session.h"

namespace bayesgpu::approximate {

inline constexpr int64_t kUsualPaths = 8;

/// The best approximation along one path.
struct Path {
  Gaussian gaussian;
  /// Its evidence lower bound, less a constant.
  double elbo;
};

/// Runs L-BFGS from `count` starts. Gives what each path found, from the best to the worst.
/// Those that could not begin are left out, but there is at least one.
std::vector<Path> follow_paths(const Session& session, int64_t count, const Init& init,
                               std::optional<int64_t> max_iterations = {},
                               std::optional<int64_t> history = {});

}  // namespace bayesgpu::approximate
