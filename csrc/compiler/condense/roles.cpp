#include "csrc/compiler/condense/roles.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;

// Whether the result is a polynomial in argument number `place`.
bool is_polynomial_in(const Expr& expr, size_t place) {
  if (expr.kind == Kind::kFold) return expr.op == Op::kAdd;
  if (expr.op == Op::kDiv) return place == 0;
  if (expr.op == Op::kSelect) return place > 0;
  return expr.op == Op::kAdd || expr.op == Op::kSub || expr.op == Op::kMul || expr.op == Op::kNeg;
}

bool is_product(const Expr& expr) { return expr.kind == Kind::kApply && expr.op == Op::kMul; }

class Degrees {
 public:
  Degrees(const Expressions& expressions, std::span<const ExprId> needed,
          const std::map<ExprId, Role>& leaves)
      : expressions_(expressions), needed_(needed), leaves_(leaves) {}

  /// The leaves under `roots` that are not keys.
  std::vector<ExprId> variables_of(std::vector<ExprId> roots) const {
    std::vector<ExprId> found;
    std::unordered_set<ExprId> seen;
    while (!roots.empty()) {
      const ExprId id = roots.back();
      roots.pop_back();
      if (!expressions_[id].varies_by_row() || !seen.insert(id).second) continue;
      if (is_variable(id)) found.push_back(id);
      std::ranges::copy(expressions_[id].args, std::back_inserter(roots));
    }
    std::ranges::sort(found);
    return found;
  }

  /// The products of two variable factors that have at least this degree, operands first.
  std::vector<ExprId> products(int least_degree) const {
    std::unordered_map<ExprId, int> degrees;
    std::vector<ExprId> found;
    for (const ExprId id : needed_) {
      const Expr& expr = expressions_[id];
      int degree = is_variable(id) ? 1 : 0;
      for (const ExprId arg : expr.args) {
        degree = is_product(expr) ? degree + degrees[arg] : std::max(degree, degrees[arg]);
      }
      degrees[id] = std::min(degree, 3);
      const auto varies = [&](ExprId arg) { return degrees[arg] > 0; };
      if (is_product(expr) && degree >= least_degree && std::ranges::all_of(expr.args, varies)) {
        found.push_back(id);
      }
    }
    return found;
  }

 private:
  bool is_variable(ExprId id) const {
    const auto leaf = leaves_.find(id);
    return leaf != leaves_.end() && leaf->second != Role::kKey;
  }

  const Expressions& expressions_;
  std::span<const ExprId> needed_;
  const std::map<ExprId, Role>& leaves_;
};

}  // namespace

void assign_roles(const Expressions& expressions, const Phase& phase,
                  std::span<const ExprId> needed, const std::function<int64_t(ExprId)>& variety,
                  std::map<ExprId, Role>& leaves) {
  std::vector<ExprId> not_polynomial;
  for (const Statement& statement : phase.statements) {
    if (statement.accumulate == Op::kAdd) continue;
    for (const Write& write : statement.writes) not_polynomial.push_back(write.value);
  }
  for (const ExprId id : needed) {
    const Expr& expr = expressions[id];
    for (size_t place = 0; place < expr.args.size(); ++place) {
      if (!is_polynomial_in(expr, place)) not_polynomial.push_back(expr.args[place]);
    }
  }
  const Degrees degrees(expressions, needed, leaves);
  for (const ExprId leaf : degrees.variables_of(not_polynomial)) leaves[leaf] = Role::kKey;
  for (auto too_high = degrees.products(3); !too_high.empty(); too_high = degrees.products(3)) {
    leaves[std::ranges::min(degrees.variables_of({too_high.front()}), {}, variety)] = Role::kKey;
  }
  for (const ExprId leaf : degrees.variables_of(degrees.products(2)))
    leaves[leaf] = Role::kQuadratic;
}

}  // namespace bayesgpu::compiler
