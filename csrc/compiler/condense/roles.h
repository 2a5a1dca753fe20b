#pragma once
#include <functional>
#include <map>

#include "csrc/compiler/ir/plan.h"

namespace bayesgpu::compiler {

/// How a datum of each row enters a phase's totals.
enum class Role {
  kKey,        ///< In any way, so only equal values can be merged.
  kLinear,     ///< Through its mean.
  kQuadratic,  ///< Through its mean and its covariances.
};

/// The role of each of `leaves`, the row's own data and table entries among `needed`. Those that
/// are keys on entry stay so. Where a polynomial's degree is too high, the factors of least
/// `variety` become keys.
void assign_roles(const Expressions& expressions, const Phase& phase,
                  std::span<const ExprId> needed, const std::function<int64_t(ExprId)>& variety,
                  std::map<ExprId, Role>& leaves);

}  // namespace bayesgpu::compiler
