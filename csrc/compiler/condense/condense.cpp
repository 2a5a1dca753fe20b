#include "csrc/compiler/condense/condense.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "csrc/compiler/condense/row_loop.h"

namespace bayesgpu::compiler {
namespace {

constexpr int64_t kFewestRows = 16;
// Weights cost a little, so merging must at least halve the rows.
constexpr int64_t kLeastGain = 2;

// Whether it takes only sums and extremes, and the row's number serves only to find the leaves.
bool takes_only_totals(const Phase& phase, const RowLoop& loop, const Expressions& expressions) {
  const auto is_total = [&](const Statement& statement) {
    return statement.accumulate && statement.accumulate != Op::kMul &&
           std::ranges::none_of(statement.writes,
                                [&](const Write& write) { return loop.has_row(write.target); });
  };
  const auto has_row = [&](ExprId id) { return loop.has_row(expressions[id].index); };
  return std::ranges::all_of(phase.statements, is_total) &&
         std::ranges::count_if(loop.needed(), has_row) == std::ssize(loop.leaves());
}

// Whether they are data whose products are finite and do not underflow.
bool have_moments(const std::vector<Column>& columns, int64_t rows) {
  if (columns.front().data == nullptr) return false;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Column& column : columns) {
      const double size = std::abs(column[row]);
      if (std::isnan(size) || size > 1e100 || (size != 0 && size < 1e-100)) return false;
    }
  }
  return true;
}

// The distinct values among some rows.
int64_t variety(const std::vector<Column>& columns, int64_t rows) {
  constexpr int64_t kSampled = 256;
  std::unordered_set<double> values;
  for (const Column& column : columns) {
    for (int64_t row = 0; row < rows; row += 1 + rows / kSampled) values.insert(column[row]);
  }
  return std::ssize(values);
}

std::optional<WeightedRows> condensed(const Phase& phase, const RowLoop& loop,
                                      const Expressions& expressions) {
  std::map<ExprId, Role> roles;
  for (const ExprId leaf : loop.leaves()) {
    roles[leaf] = have_moments(loop.columns_of(leaf), phase.rows) ? Role::kLinear : Role::kKey;
  }
  assign_roles(
      expressions, phase, loop.needed(),
      [&](ExprId leaf) { return variety(loop.columns_of(leaf), phase.rows); }, roles);
  std::vector<Column> columns;
  for (const auto& [leaf, role] : roles) {
    std::ranges::copy(loop.columns_of(leaf, role), std::back_inserter(columns));
  }
  return condense_table(columns, phase.rows, phase.rows / kLeastGain);
}

}  // namespace

void condense_rows(Phase& phase, Expressions& expressions, Graph& graph) {
  if (phase.rows < kFewestRows) return;
  RowLoop loop(phase, expressions, graph);
  if (!takes_only_totals(phase, loop, expressions)) return;
  std::optional<WeightedRows> rows = condensed(phase, loop, expressions);
  if (!rows) return;
  auto& [weights, values] = *rows;
  // A phase of one row has no loop.
  if (weights.size() == 1) {
    weights.assign(2, weights[0] / 2);
    std::ranges::copy(std::vector(values), std::back_inserter(values));
  }

  phase.rows = std::ssize(weights);
  RowLoop::Renaming renaming = loop.store_rows(loop.leaves(), values, phase.rows);
  loop.rebuild(loop.needed(), renaming);
  RowLoop::rename(phase.statements, renaming);
  const ExprId weight = expressions.data(
      {graph.constants().append(weights), {{expressions.variable(0, phase.rows), 1}}});
  for (Statement& statement : phase.statements) {
    statement.rows = phase.rows;
    if (statement.accumulate != Op::kAdd) continue;
    for (Write& write : statement.writes)
      write.value = expressions.apply(Op::kMul, {weight, write.value});
  }
}

}  // namespace bayesgpu::compiler
