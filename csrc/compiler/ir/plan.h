#pragma once
#include <map>
#include <optional>
#include <set>
#include <span>
#include <variant>
#include <vector>

#include "csrc/compiler/ir/expression.h"
#include "csrc/compiler/ir/graph.h"

namespace bayesgpu::compiler {

/// Accumulators and inner loops up to this size are written into the source, so that they can live
/// in registers.
constexpr int64_t kMaxLocalSize = 64;

/// `buffer[target] = value`, in each row and inside inner loops of these extents.
struct Write {
  Shape loops;
  Index target;
  ExprId value;
};

/// Fills a buffer or a part of it. No two rows write one element unless there is an `accumulate`
/// operation; the statement then owns the whole buffer.
struct Statement {
  BufferId buffer;
  int segment;
  int64_t rows;
  std::optional<Op> accumulate;
  std::vector<Write> writes;
};

/// Statements fused into one loop over rows. Blocks of rows can run in any order, with no barrier.
struct Phase {
  int64_t rows = 1;
  std::vector<Statement> statements;
  /// In place of statements: a call that has a routine.
  std::optional<Call> call;
  /// Costly values that come from an earlier phase, or that are left for a later one.
  std::map<ExprId, BufferId> imports;
  std::map<ExprId, BufferId> exports;
  /// In additions, for one chain.
  int64_t row_cost = 1;
  /// Logarithms of which only the sum over all loops is needed.
  std::set<ExprId> summed_logarithms;
  /// Whether it works through many rows of data, where float32 would save time.
  bool is_data_loop = false;
};

struct CallStage {
  int64_t call;
};

using Stage = std::variant<Phase, CallStage>;

/// A program as stages in running order.
struct Plan {
  Expressions expressions;
  /// The size of each working buffer.
  std::map<BufferId, int64_t> buffers;
  std::vector<Stage> stages;

  /// A working buffer that is no node's.
  BufferId add_buffer(int64_t size);
};

struct PlanOptions {
  /// Turn scatters into more than kMaxLocalSize elements into sums over a sorted inverse index.
  /// That stores their operand, but needs no partial sums for each block of rows.
  bool invert_scatters = false;
};

/// The expressions that statements need, with operands before their readers, but not the operands
/// of `imports`.
std::vector<ExprId> needed_by(const Expressions& expressions, std::span<const Statement> statements,
                              const std::map<ExprId, BufferId>& imports = {});

/// Drops dead and repeated work and fuses the rest. Adds to the graph's constants and tables.
Plan make_plan(Program& program, const PlanOptions& options);

}  // namespace bayesgpu::compiler
