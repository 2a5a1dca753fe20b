#pragma once
#include <deque>
#include <optional>
#include <span>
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

/// A tensor of one chain. Nodes are immutable values in row-major order, and refer to earlier ones.
struct Node {
  enum class Kind {
    kPosition,  ///< The program's input.
    kUniform,   ///< `value` everywhere.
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
  int64_t slot = 0;
  /// Computed once into memory, and never fused into its readers.
  bool stored = false;
  /// The longest chain of unstored nodes that ends here.
  int height = 0;
};

/// A stage that runs outside the generated code.
struct Call {
  std::vector<NodeId> inputs;
  std::vector<NodeId> results;
};

/// One chain's log density and gradient as tensor operations, free of LibTorch.
class Graph {
 public:
  explicit Graph(int64_t dim);

  const Node& operator[](NodeId id) const { return nodes_[id]; }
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
  const Call& call(std::vector<NodeId> inputs, const std::vector<Shape>& result_shapes);

  NodeId reshape(NodeId source, const Shape& shape);
  NodeId broadcast(NodeId source, const Shape& shape);
  /// Axis `i` of the result is the source's axis `order[i]`.
  NodeId permute(NodeId source, const Shape& order);

  /// Makes every reader of the node see the same bits, which fused copies need not give.
  void pin(NodeId id);

  bool is_zero(NodeId id) const;
  /// The node, and the position in it, that an element was placed from.
  std::pair<NodeId, int64_t> origin(NodeId id, int64_t position) const;

 private:
  NodeId append(Node node);
  std::optional<NodeId> merge_places(NodeId left, NodeId right);
  std::optional<NodeId> simplify_sum(NodeId left, NodeId right);

  std::deque<Node> nodes_;  // References stay valid as it grows.
  std::vector<Call> calls_;
  Pool<double> constants_;
  Tables tables_;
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
