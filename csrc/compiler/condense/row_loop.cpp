#include "csrc/compiler/condense/row_loop.h"

#include <algorithm>
#include <ranges>

namespace bayesgpu::compiler {
namespace {

using Kind = Expr::Kind;

ExprId renamed(ExprId id, const RowLoop::Renaming& renaming) {
  const auto found = renaming.find(id);
  return found == renaming.end() ? id : found->second;
}

Index renamed(const Index& index, const RowLoop::Renaming& renaming) {
  Index result{index.offset};
  for (const auto& [term, factor] : index.terms)
    result.add(Index::of(renamed(term, renaming)), factor);
  return result;
}

}  // namespace

RowLoop::RowLoop(const Phase& phase, Expressions& expressions, Graph& graph)
    : expressions_(expressions), graph_(graph), needed_(needed_by(expressions, phase.statements)) {
  expressions_.enter_segment(phase.statements.front().segment);
  const auto is_counter = [&](const auto& term) {
    return expressions_[term.first].kind == Kind::kVariable;
  };
  std::ranges::copy_if(needed_, std::back_inserter(leaves_), [&](ExprId id) {
    const Expr& expr = expressions_[id];
    return expr.kind != Kind::kLoad && has_row(expr.index) &&
           std::ranges::all_of(expr.index.terms, is_counter);
  });
}

bool RowLoop::is_row(ExprId id) const {
  return expressions_[id].kind == Kind::kVariable && expressions_[id].loop == 0;
}

bool RowLoop::has_row(const Index& index) const {
  return std::ranges::any_of(index.terms, [&](const auto& term) { return is_row(term.first); });
}

std::vector<Column> RowLoop::columns_of(ExprId leaf, Role role) const {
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
    columns.push_back({.stride = stride, .role = role});
    if (expr.kind == Kind::kData) {
      columns.back().data = &graph_.constants().values()[start];
    } else {
      columns.back().entries = &graph_.tables().values()[start];
    }
  }
  return columns;
}

RowLoop::Renaming RowLoop::store_rows(std::span<const ExprId> leaves,
                                      std::span<const double> values, int64_t rows) {
  Renaming renaming;
  size_t first_column = 0;
  for (const ExprId leaf : leaves) {
    const Expr& expr = expressions_[leaf];
    Index index;
    int64_t width = 1;
    for (const auto& [term, factor] : std::views::reverse(expr.index.terms)) {
      if (is_row(term)) continue;
      index.terms[term] = width;
      width *= expressions_[term].extent;
    }
    index.terms[expressions_.variable(0, rows)] = width;
    std::vector<double> own;
    for (size_t start = first_column; start < values.size(); start += values.size() / rows) {
      std::ranges::copy(values.subspan(start, width), std::back_inserter(own));
    }
    first_column += width;
    const bool is_data = expr.kind == Kind::kData;
    index.offset = is_data ? graph_.constants().append(own)
                           : graph_.tables().append(std::vector<int32_t>(own.begin(), own.end()));
    renaming[leaf] = is_data ? expressions_.data(index) : expressions_.lookup(index);
  }
  return renaming;
}

void RowLoop::rebuild(std::span<const ExprId> ids, Renaming& renaming) {
  for (const ExprId id : ids) {
    const Expr& expr = expressions_[id];
    if (renaming.contains(id) || !expr.varies_by_row() || is_row(id)) continue;
    std::vector<ExprId> args = expr.args;
    for (ExprId& arg : args) arg = renamed(arg, renaming);
    const Index index = renamed(expr.index, renaming);
    renaming[id] = [&] {
      if (expr.kind == Kind::kApply) return expressions_.apply(expr.op, args);
      if (expr.kind == Kind::kFold) return expressions_.fold(expr.op, args);
      if (expr.kind == Kind::kLoad) return expressions_.load(expr.buffer, index);
      return expr.kind == Kind::kData ? expressions_.data(index) : expressions_.lookup(index);
    }();
  }
}

void RowLoop::rename(std::vector<Statement>& statements, const Renaming& renaming) {
  for (Statement& statement : statements) {
    for (auto& [loops, target, value] : statement.writes) {
      target = renamed(target, renaming);
      value = renamed(value, renaming);
    }
  }
}

}  // namespace bayesgpu::compiler
