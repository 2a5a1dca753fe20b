#include "csrc/compiler/condense/condense.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "csrc/compiler/condense/table.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;

constexpr int64_t kFewestRows = 16;
// Weights cost a little, so merging must at least halve the rows.
constexpr int64_t kLeastGain = 2;

class Condenser {
 public:
  Condenser(Phase& phase, Expressions& expressions, Graph& graph)
      : phase_(phase),
        expressions_(expressions),
        graph_(graph),
        needed_(needed_by(expressions, phase.statements)) {}

  void run() {
    if (!find_leaves()) return;
    assign_roles(
        expressions_, phase_, needed_, [&](ExprId leaf) { return variety(leaf); }, leaves_);
    std::vector<Column> columns;
    for (const auto& [leaf, role] : leaves_) {
      std::ranges::copy(columns_of(leaf), std::back_inserter(columns));
    }
    std::optional<WeightedRows> rows =
        condense_table(columns, phase_.rows, phase_.rows / kLeastGain);
    if (!rows) return;
    // A phase of one row has no loop.
    if (rows->weights.size() == 1) {
      rows->weights.assign(2, rows->weights[0] / 2);
      std::ranges::copy(std::vector(rows->values), std::back_inserter(rows->values));
    }
    rewrite(*rows);
  }

 private:
  bool is_row(ExprId id) const {
    return expressions_[id].kind == Kind::kVariable && expressions_[id].loop == 0;
  }

  bool has_row(const Index& index) const {
    return std::ranges::any_of(index.terms, [&](const auto& term) { return is_row(term.first); });
  }

  // Returns whether the row's number serves only to find data and table entries, by strides.
  bool find_leaves() {
    for (const Statement& statement : phase_.statements) {
      const auto by_row = [&](const Write& write) { return has_row(write.target); };
      if (!statement.accumulate || statement.accumulate == Op::kMul ||
          std::ranges::any_of(statement.writes, by_row)) {
        return false;
      }
    }
    for (const ExprId id : needed_) {
      const Expr& expr = expressions_[id];
      if (!has_row(expr.index)) continue;
      const auto is_counter = [&](const auto& term) {
        return expressions_[term.first].kind == Kind::kVariable;
      };
      if (expr.kind == Kind::kLoad || !std::ranges::all_of(expr.index.terms, is_counter))
        return false;
      leaves_[id] = Role::kKey;
    }
    for (auto& [leaf, role] : leaves_) {
      if (expressions_[leaf].kind == Kind::kData && has_moments(leaf)) role = Role::kLinear;
    }
    return true;
  }

  // One for each step of the inner loops that the leaf varies with, the last loop fastest.
  std::vector<Column> columns_of(ExprId leaf) const {
    const Expr& expr = expressions_[leaf];
    IndexMap inner{.offset = expr.index.offset};
    int64_t stride = 0;
    for (const auto& [term, factor] : expr.index.terms) {
      if (is_row(term)) {
        stride += factor;
      } else {
        inner.shape.push_back(expressions_[term].extent);
        inner.strides.push_back(factor);
      }
    }
    std::vector<Column> columns;
    for (const int32_t start : inner.positions(graph_.tables())) {
      columns.push_back({.stride = stride, .role = leaves_.at(leaf)});
      if (expr.kind == Kind::kData) {
        columns.back().data = &graph_.constants().values()[start];
      } else {
        columns.back().entries = &graph_.tables().values()[start];
      }
    }
    return columns;
  }

  // Whether products of its values are finite and do not underflow.
  bool has_moments(ExprId leaf) const {
    const std::vector<Column> columns = columns_of(leaf);
    for (int64_t row = 0; row < phase_.rows; ++row) {
      for (const Column& column : columns) {
        const double size = std::abs(column[row]);
        if (std::isnan(size) || size > 1e100 || (size != 0 && size < 1e-100)) return false;
      }
    }
    return true;
  }

  // Its distinct values among some rows.
  int64_t variety(ExprId leaf) const {
    constexpr int64_t kSampled = 256;
    std::unordered_set<double> values;
    for (const Column& column : columns_of(leaf)) {
      for (int64_t row = 0; row < phase_.rows; row += 1 + phase_.rows / kSampled)
        values.insert(column[row]);
    }
    return std::ssize(values);
  }

  // Stores the leaf's new values, which start at `first_column`, and moves that past them.
  ExprId relocate(ExprId leaf, const WeightedRows& rows, int64_t& first_column) {
    const Expr& expr = expressions_[leaf];
    Index index;
    int64_t width = 1;
    for (auto term = expr.index.terms.rbegin(); term != expr.index.terms.rend(); ++term) {
      if (is_row(term->first)) continue;
      index.terms[term->first] = width;
      width *= expressions_[term->first].extent;
    }
    index.terms[row()] = width;
    std::vector<double> values;
    const int64_t row_length = std::ssize(rows.values) / std::ssize(rows.weights);
    for (int64_t start = first_column; start < std::ssize(rows.values); start += row_length) {
      values.insert(values.end(), rows.values.begin() + start, rows.values.begin() + start + width);
    }
    first_column += width;
    if (expr.kind == Kind::kData) {
      return expressions_.data({graph_.constants().append(values), index.terms});
    }
    return expressions_.lookup(
        {graph_.tables().append(std::vector<int32_t>(values.begin(), values.end())), index.terms});
  }

  ExprId row() { return expressions_.variable(0, phase_.rows); }

  ExprId renamed(ExprId id) const {
    const auto found = renamed_.find(id);
    return found == renamed_.end() ? id : found->second;
  }

  Index renamed(const Index& index) const {
    Index result{index.offset};
    for (const auto& [term, factor] : index.terms) result.add(Index::of(renamed(term)), factor);
    return result;
  }

  ExprId rebuild(const Expr& expr) {
    std::vector<ExprId> args = expr.args;
    for (ExprId& arg : args) arg = renamed(arg);
    if (expr.kind == Kind::kApply) return expressions_.apply(expr.op, std::move(args));
    if (expr.kind == Kind::kFold) return expressions_.fold(expr.op, std::move(args));
    if (expr.kind == Kind::kLoad) return expressions_.load(expr.buffer, renamed(expr.index));
    if (expr.kind == Kind::kData) return expressions_.data(renamed(expr.index));
    return expressions_.lookup(renamed(expr.index));
  }

  void rewrite(const WeightedRows& rows) {
    expressions_.enter_segment(phase_.statements.front().segment);
    phase_.rows = std::ssize(rows.weights);
    int64_t column = 0;
    for (const ExprId id : needed_) {
      if (!expressions_[id].varies_by_row() || is_row(id)) continue;
      const ExprId replacement =
          leaves_.contains(id) ? relocate(id, rows, column) : rebuild(expressions_[id]);
      renamed_[id] = replacement;
    }
    const ExprId weight =
        expressions_.data({graph_.constants().append(rows.weights), {{row(), 1}}});
    for (Statement& statement : phase_.statements) {
      statement.rows = phase_.rows;
      for (auto& [loops, target, value] : statement.writes) {
        target = renamed(target);
        value = renamed(value);
        if (statement.accumulate == Op::kAdd) value = expressions_.apply(Op::kMul, {weight, value});
      }
    }
  }

  Phase& phase_;
  Expressions& expressions_;
  Graph& graph_;
  std::vector<ExprId> needed_;
  /// What is read by the row's number.
  std::map<ExprId, Role> leaves_;
  std::unordered_map<ExprId, ExprId> renamed_;
};

}  // namespace

void condense_rows(Phase& phase, Expressions& expressions, Graph& graph) {
  if (phase.rows >= kFewestRows) Condenser(phase, expressions, graph).run();
}

}  // namespace bayesgpu::compiler
