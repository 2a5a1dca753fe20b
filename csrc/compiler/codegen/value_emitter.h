#pragma once
#include <map>
#include <string>
#include <vector>

#include "csrc/compiler/codegen/loop_nest.h"
#include "csrc/compiler/codegen/schedule.h"

namespace bayesgpu::compiler {

std::string inner_header(size_t loop, const std::string& end);
std::string reduction_text(Op op);

/// The type of the values that vary by row. The others, and all memory, are always float64.
enum class RowType { kReal, kSingle };

/// Writes the values of one phase. Each goes into the outermost loop that it can, once.
///
/// A costly value gets a short loop of its own, over a batch of rows or a small inner axis. The
/// processor then overlaps its steps, where it would wait on one row's long chain of operations.
class ValueEmitter {
 public:
  using Roots = std::vector<ExprId>;

  ValueEmitter(const Plan& plan, const Schedule& schedule, const Phase& phase, RowType row_type,
               std::vector<int32_t>& arguments);

  LoopNest& nest() { return nest_; }
  /// A name for a number that the text must not hold.
  std::string argument(int64_t value);
  std::string inner_extent(int64_t extent);
  std::string value(ExprId id);
  /// The value as one of the rows' type, and as float64.
  std::string row_value(ExprId id);
  std::string real_value(ExprId id);
  std::string widened(const std::string& row_value) const;
  std::string row_type() const { return single_ ? "Single" : "Real"; }

  /// `start` stands for the offset, which the caller may have moved into an argument.
  std::string index_text(std::string start, const Index& index);
  std::string address(const Index& index, int64_t base = 0);
  /// The leading arguments of `load` and `store`.
  std::string location(BufferId buffer, const Index& index);
  std::string carried_location(ExprId id, BufferId buffer);

  /// Opens an inner loop in which `roots` will be asked for, and returns its header.
  std::string open_inner(int64_t extent, const Roots& roots);
  void close_inner(const std::string& header);

  /// Whether the rows gain from running in batches, and lose no shared work by it.
  bool suits_batches(const Roots& roots) const;
  /// The loops over a batch, `count` rows from `first`, that compute the costly values.
  std::string batch_stages(const Roots& roots);
  void open_batch();
  std::string close_batch();
  /// Whether a value's part in loop number `loop` and deeper is small enough to be copied for
  /// several totals.
  bool tiles(ExprId term, int loop = 1) const;
  /// What such a value needs of its row.
  Roots row_operands(ExprId term) const;
  /// The value as a function of the row in the batch and the last of its inner counters.
  std::string tile_function(ExprId term, size_t inner_loops = 1);

 private:
  std::string formula(ExprId id);
  std::string type_of(ExprId id) const;
  std::string loaded(ExprId id, const std::string& location) const;
  std::optional<std::string> narrowed_copy(const Expr& load);
  std::string operand(const Expr& reader, ExprId id);
  std::string infix(const Expr& expr);

  std::string operation(ExprId id);
  std::string fold(const Expr& expr);
  std::string batch_stage(const Roots& values);
  std::string pool_logarithms(ExprId id, const LoopNest::Steps& steps, const std::string& count);
  bool is_product(ExprId id) const;
  void stage_products(ExprId id, const LoopNest::Steps& steps);
  void stage_inner(int64_t extent, const Roots& roots);

  bool is_computed(ExprId id) const;
  bool is_costly(ExprId id) const;
  /// What `roots` need of loop number `depth` and deeper ones, with operands before their readers.
  Roots needed(const Roots& roots, int depth) const;

  const Expressions& exprs_;
  const Schedule& schedule_;
  const Phase& phase_;
  bool single_;

  std::vector<int32_t>& arguments_;
  size_t first_argument_;
  LoopNest nest_;
  std::map<int64_t, std::string> factors_;
  std::map<ExprId, std::string> narrowed_;
  std::map<std::pair<BufferId, Index>, std::string> narrowed_copies_;
};

}  // namespace bayesgpu::compiler
