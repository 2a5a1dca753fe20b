#pragma once
#include <limits>
#include <numbers>

namespace bayesgpu {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kPi = std::numbers::pi;
inline constexpr double kRootHalf = std::numbers::sqrt2 / 2;
inline constexpr double kLog2 = std::numbers::ln2;
inline constexpr double kLogPi = 1.1447298858494002;
inline constexpr double kLogRoot2Pi = (kLog2 + kLogPi) / 2;

}  // namespace bayesgpu
