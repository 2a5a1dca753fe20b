#pragma once
#include <map>
#include <tuple>
#include <vector>

#include "csrc/compiler/ir/plan.h"

namespace bayesgpu::compiler {

/// Turns tensor nodes into statements on single elements.
///
/// A node is inlined into its readers, unless that would repeat it: under a loop that it does not
/// vary with, behind a gather, or in another segment. Then the reader loads it from the buffer of
/// the node's id.
class Scalarizer {
 public:
  Scalarizer(Graph& graph, Expressions& expressions, const PlanOptions& options)
      : graph_(graph), expressions_(expressions), options_(options) {}

  /// Statements that compute a node into `buffer`. Working buffers start as zeros and keep them.
  std::vector<Statement> store(NodeId id, BufferId buffer);

 private:
  /// One index for each axis.
  using Point = std::vector<Index>;
  /// A shape as loops, from the outermost, and the points of its unrolled axes.
  struct Nest {
    Shape loops;
    std::vector<Point> points;
  };

  Nest nest(const Shape& shape, int first_loop);
  template <class WriteAt>
  Statement statement(BufferId buffer, const Shape& shape, WriteAt write_at);
  Statement store_piece(const Piece& piece, BufferId buffer);
  std::vector<Statement> store_place(NodeId id, BufferId buffer);
  Statement store_inverted_scatter(const Node& node, BufferId buffer);

  ExprId element(NodeId id, const Point& point);
  ExprId flat_element(NodeId id, const Index& position);
  bool inlines(const Node& node, const Point& point) const;
  ExprId compute(NodeId id, const Point& point);
  ExprId uniform(const Node& node);
  ExprId fold(const Node& node, const Point& point);

  Index position(const IndexMap& map, const Point& point);
  std::optional<Point> unflatten(const Shape& shape, const Index& position) const;
  uint32_t loops_of(const Point& point) const;

  Graph& graph_;
  Expressions& expressions_;
  PlanOptions options_;
  std::map<std::tuple<int, NodeId, Point>, ExprId> computed_;
};

}  // namespace bayesgpu::compiler
