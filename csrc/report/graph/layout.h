#pragma once
#include <utility>
#include <vector>

#include "csrc/report/drawing/svg.h"

namespace bayesgpu::drawing {

struct GraphLayout {
  /// Each is as wide as its column.
  std::vector<Box> nodes;
  /// For each edge, the gaps that it passes through in the columns between its ends.
  std::vector<std::vector<Box>> passages;
  double width = 0;
  double height = 0;
};

/// Puts boxes of the given sizes in columns, so that edges run from left to right and seldom cross
/// (Sugiyama et al., 1981). An edge is a parent and a later child, and they are sorted by child.
GraphLayout lay_out(const std::vector<Box>& sizes,
                    const std::vector<std::pair<size_t, size_t>>& edges, Point corner);

}  // namespace bayesgpu::drawing
