#pragma once
#include <string>
#include <vector>

namespace bayesgpu {

struct Trace;

/// A model's sites and the data columns that they use. Parents come before their children.
struct ModelGraph {
  enum class Kind { kData, kConstant, kParameter, kDeterministic, kObserved, kImputed, kFactor };

  struct Edge {
    size_t parent = 0;
    /// Set where the model read the parent as a plain number, whose way cannot be followed.
    bool uncertain = false;
  };

  struct Node {
    Kind kind = Kind::kData;
    std::string name;
    /// Such as "[pred: 2, 3]". Empty for a scalar.
    std::string shape;
    /// Such as "Normal(mu, 1.5)". Empty if it has none.
    std::string distribution;
    std::vector<Edge> edges;
  };

  std::vector<Node> nodes;
};

/// Follows the tensors of one run of the model.
ModelGraph follow_model(const Trace& trace);

std::string as_dot(const ModelGraph& graph);

/// Throws std::invalid_argument if the graph is too large to read.
std::string as_svg(const ModelGraph& graph);

}  // namespace bayesgpu
