#pragma once
#include <unordered_map>

#include "csrc/compiler/condense/table.h"

namespace bayesgpu::compiler {

/// What a phase reads from each of its rows, and the means to give it other rows.
class RowLoop {
 public:
  using Renaming = std::unordered_map<ExprId, ExprId>;

  RowLoop(const Phase& phase, Expressions& expressions, Graph& graph);

  /// Operands come before their readers.
  const std::vector<ExprId>& needed() const { return needed_; }
  /// The data and table entries that are found from the row's number by strides alone, in order.
  const std::vector<ExprId>& leaves() const { return leaves_; }
  bool has_row(const Index& index) const;

  /// One for each step of the inner loops that the leaf varies with. Valid until rows are stored.
  std::vector<Column> columns_of(ExprId leaf, Role role = Role::kKey) const;

  /// Stores `values`, which are `[row, column]`, and gives the leaves that read them.
  Renaming store_rows(std::span<const ExprId> leaves, std::span<const double> values, int64_t rows);
  /// Adds to `renaming` each of `ids` as it is with the renamed operands.
  void rebuild(std::span<const ExprId> ids, Renaming& renaming);
  static void rename(std::vector<Statement>& statements, const Renaming& renaming);

 private:
  bool is_row(ExprId id) const;

  Expressions& expressions_;
  Graph& graph_;
  std::vector<ExprId> needed_;
  std::vector<ExprId> leaves_;
};

}  // namespace bayesgpu::compiler
