#pragma once
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "csrc/compiler/ir/index_map.h"
#include "csrc/compiler/ir/op.h"

namespace bayesgpu::compiler {

using NodeId = int32_t;

/// Axes are unrolled up to this many elements, whose values are then shared and stay in registers.
constexpr int64_t kMaxUnrolled = 8;

/// `source`'s elements, at the positions that `map` gives them. No position occurs twice.
struct Piece {
  NodeId source;
  IndexMap map;
};

/// The elements of `source` at `from`, on their way to the positions `to`.
struct Transfer {
  NodeId source;
  std::vector<int32_t> from;
  std::vector<int32_t> to;
};

/// A tensor of one chain. Nodes are immutable values in row-major order, and refer to earlier ones.
struct Node {
  enum class Kind {
    kPosition,  ///< The program's input.
    kUniform,   ///< `value` everywhere. It is the constant at `slot`, if there is one.
    kConstant,  ///< The constants from `slot` on.
    kMap,       ///< `op` on each element of `args`, which have this shape.
    kRead,      ///< `args[0]` at the positions of `map`: a view or a gather.
    kReduce,    ///< `op` over the axes of `args[0]` that are 1 here.
    kScatter,   ///< Each element of `args[0]` added at its position in `map`.
    kPlace,     ///< `args[0]`, flattened, overwritten with disjoint `pieces`.
    kResult,    ///< A result of call number `slot`.
  };

  Kind kind;
  Shape shape;
  std::vector<NodeId> args;
  Op op = Op::kAdd;
  IndexMap map;
  std::vector<Piece> pieces;
  double value = 0;
  int64_t slot = -1;
  /// Computed once into memory, and never fused into its readers.
  bool stored = false;
  /// Nodes are fused only within a segment, such as one step of a loop.
  int segment = 0;
};

/// A function of the prelude, for work whose elements depend on each other. It is called for each
/// row with the row's place in every input and result, and then with `settings`.
struct Routine {
  std::string_view function;
  int64_t rows;
  Shape settings;
  /// In additions.
  int64_t row_cost;
};

/// Work that is not fused: a routine, or else a stage outside the generated code.
struct Call {
  std::vector<NodeId> inputs;
  std::vector<NodeId> results;
  std::optional<Routine> routine;
};

/// One chain's log density and gradient as tensor operations, free of LibTorch.
class Graph {
 public:
  explicit Graph(int64_t dim);

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  const std::vector<Call>& calls() const { return calls_; }
  Pool<double>& constants() { return constants_; }
  Tables& tables() { return tables_; }

  static NodeId position() { return 0; }
  NodeId uniform(double value, const Shape& shape = {});
  NodeId constant(std::span<const double> values, const Shape& shape);
  /// Broadcasts its arguments against each other.
  NodeId map(Op op, std::vector<NodeId> args);
  NodeId read(NodeId source, const IndexMap& map);
  /// `shape` is the source's, with 1 on the axes to reduce.
  NodeId reduce(Op op, NodeId source, const Shape& shape);
  NodeId scatter(NodeId source, const IndexMap& map, const Shape& shape);
  NodeId place(NodeId base, std::vector<Piece> pieces);
  const Call& call(std::vector<NodeId> inputs, const std::vector<Shape>& result_shapes,
                   std::optional<Routine> routine = {});
  Piece piece_of(const Transfer& transfer);

  NodeId reshape(NodeId source, const Shape& shape);
  NodeId broadcast(NodeId source, const Shape& shape);
  /// Axis `i` of the result is the source's axis `order[i]`.
  NodeId permute(NodeId source, const Shape& order);

  /// Makes every reader of the node see the same bits, which fused copies need not give.
  void pin(NodeId id);

  /// Keeps a small constant from being merged with equal ones, or written into the source.
  void give_own_slot(NodeId id);
  /// `starts` are the first nodes of the segments after the first, in order.
  void set_segments(const std::vector<NodeId>& starts);

  bool is_zero(NodeId id) const;
  std::vector<NodeId> operands(NodeId id) const;
  /// The node whose elements this one shows.
  NodeId behind_reads(NodeId id) const;

  struct Origin {
    NodeId node;
    int32_t position;
  };
  /// Where each element of a place came from. Valid until the next call.
  const std::vector<Origin>& origins(NodeId id);

 private:
  NodeId append(Node node);
  NodeId behind_reshapes(NodeId id) const;
  std::optional<NodeId> read_from_origins(NodeId source, const IndexMap& map);
  std::optional<NodeId> add_places(NodeId left, NodeId right);
  std::optional<NodeId> merge_places(NodeId left, NodeId right);
  std::optional<NodeId> simplify_sum(NodeId left, NodeId right);

  std::deque<Node> nodes_;  // References stay valid as it grows.
  std::vector<Call> calls_;
  Pool<double> constants_;
  Tables tables_;
  std::unordered_map<NodeId, std::vector<Origin>> origins_;
};

/// A graph with its outputs.
struct Program {
  Graph graph;
  NodeId log_density = 0;
  NodeId gradient = 0;
  /// 1 where the model would have taken another branch than the recorded one.
  std::optional<NodeId> left_branch;
};

}  // namespace bayesgpu::compiler
