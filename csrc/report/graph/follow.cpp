#include <bayesgpu/graph.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "csrc/model/describe.h"
#include "csrc/model/trace.h"
#include "csrc/model/transform.h"
#include "csrc/report/drawing/scale.h"
#include "csrc/report/graph/flow.h"
#include "csrc/report/graph/model_graph.h"
#include "csrc/scope/log_density.h"
#include "csrc/scope/model_scope.h"

namespace bayesgpu {
namespace {

using Kind = ModelGraph::Kind;
using Node = ModelGraph::Node;
using Sources = Flow::Sources;

std::string describe_shape(at::IntArrayRef shape, const std::vector<std::string>& dims = {}) {
  std::string text;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_named = axis < dims.size() && !dims[axis].empty();
    text += c10::str(axis == 0 ? "[" : ", ", is_named ? dims[axis] + ": " : "",
                     std::to_string(shape[axis]));
  }
  return text.empty() ? text : text + ']';
}

/// A node's number is that of its source in the flow, until the unused columns are dropped.
class Follower : public Context {
 public:
  Follower(const Trace& trace, TrialPoints& points, int trial)
      : Context(trace.data), trace_(trace), flow_(trace.data), points_(points), trial_(trial) {
    for (const std::string& name : trace.data.names()) {
      nodes_.push_back({Kind::kData, name, describe_shape(trace.data[name].sizes())});
    }
    columns_ = nodes_.size();
  }

  ModelGraph run() {
    {
      const ModelScope scope({.observer = &flow_});
      trace_.model(*this, trace_.data);
    }
    std::set<size_t> parents;
    for (const Node& node : nodes_) {
      for (const ModelGraph::Edge& edge : node.edges) parents.insert(edge.parent);
    }
    ModelGraph graph;
    std::vector<size_t> numbers;
    for (Node& node : nodes_) {
      const bool is_used = node.kind != Kind::kData || parents.contains(numbers.size());
      numbers.push_back(graph.nodes.size());
      for (ModelGraph::Edge& edge : node.edges) edge.parent = numbers[edge.parent];
      if (is_used) graph.nodes.push_back(std::move(node));
    }
    return graph;
  }

 private:
  /// Starts a site's node, which is the last until the next site.
  const Site& begin(Kind kind, const std::string& name, at::IntArrayRef shape) {
    const size_t index = nodes_.size() - columns_;
    if (index == trace_.sites.size() || trace_.sites[index].name != name) {
      throw std::invalid_argument("The model's sites changed between runs, at \"" + name +
                                  "\". Declare the same sites whatever the parameters are.");
    }
    const Site& site = trace_.sites[index];
    Flow::merge(read_on_host_, flow_.take_host_reads());
    nodes_.push_back({kind, name, describe_shape(shape, site.variable.dims)});
    return site;
  }

  size_t current() const { return nodes_.size() - 1; }

  /// Once a column is observed, later uses of it depend on that site.
  size_t node_of(size_t source) const {
    const auto found = site_of_column_.find(source);
    return found == site_of_column_.end() ? source : found->second;
  }

  void connect(const Sources& sources) {
    std::set<size_t> parents;
    for (const size_t source : sources) parents.insert(node_of(source));
    for (const size_t parent : parents) nodes_.back().edges.push_back({parent});
  }

  /// A term of the likelihood may depend on whatever the model has read on the host.
  void connect_host_reads() {
    if (read_on_host_.empty()) return;
    std::vector<bool> is_ancestor(nodes_.size());
    is_ancestor.back() = true;
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!is_ancestor[node]) continue;
      for (const ModelGraph::Edge& edge : nodes_[node].edges) is_ancestor[edge.parent] = true;
    }
    for (const size_t source : read_on_host_) {
      if (!is_ancestor[node_of(source)]) nodes_.back().edges.push_back({node_of(source), true});
    }
  }

  std::string describe(const Operand& operand) const {
    constexpr int64_t kMostEntries = 3;
    constexpr int kDigits = 4;
    const at::Tensor& tensor = operand.tensor();
    if (const auto source = flow_.source_named(tensor)) return nodes_[*source].name;
    if (!flow_.sources_of(tensor).empty() || tensor.numel() > kMostEntries) return "…";
    return tensor.dim() > 0 ? describe_values(tensor)
                            : drawing::short_number(tensor.item<double>(), kDigits);
  }

  std::string describe(const Distribution& distribution) const {
    std::string text;
    const auto add = [&](const auto& argument) {
      text += (text.empty() ? "" : ", ") + describe(argument);
    };
    std::ranges::for_each(distribution.arguments().inner, add);
    std::ranges::for_each(distribution.arguments(), add);
    return distribution.family().name + '(' + text + ')';
  }

  /// `value` is undefined for a parameter.
  void distribute(const Distribution& distribution, const at::Tensor& value = {}) {
    Node& node = nodes_.back();
    node.distribution = describe(distribution);
    Sources sources = value.defined() ? flow_.sources_of(value) : Sources();
    const auto own = std::ranges::find_if(sources, [&](size_t source) {
      return source < columns_ && nodes_[source].name == node.name;
    });
    const size_t column = own == sources.end() ? columns_ : *own;
    if (column < columns_) sources.erase(own);
    for (const Distribution::Input& input : distribution.inputs()) {
      Flow::merge(sources, flow_.sources_of(input.operand.tensor()));
    }
    connect(sources);
    if (column < columns_) site_of_column_[column] = current();
  }

  at::Tensor parameter(const Site& site, const Distribution& distribution) {
    return constrain(site.parameter_support(distribution.support()),
                     points_.draw(trial_, site.position.shape));
  }

  /// A copy that stands for the current site. What the site itself has read is not the model's.
  at::Tensor named(const at::Tensor& value) {
    at::Tensor copy = value.clone();
    flow_.name(copy, current());
    flow_.take_host_reads();
    return copy;
  }

  at::Tensor on_sample(const std::string& name, const Distribution& distribution,
                       at::IntArrayRef sizes, const Shape& /*shape*/) override {
    const Site& site = begin(Kind::kParameter, name, sizes);
    distribute(distribution);
    return named(parameter(site, distribution));
  }

  void on_observe(const std::string& name, const Distribution& distribution,
                  const at::Tensor& value) override {
    begin(Kind::kObserved, name, value.sizes());
    distribute(distribution, value);
    connect_host_reads();
  }

  at::Tensor on_impute(const std::string& name, const Distribution& distribution,
                       const at::Tensor& value) override {
    const Site& site = begin(Kind::kImputed, name, value.sizes());
    distribute(distribution, value);
    return named(site.filled(value, parameter(site, distribution)));
  }

  at::Tensor on_constant(const std::string& name, const at::Tensor& value) override {
    begin(Kind::kConstant, name, value.sizes());
    connect(flow_.sources_of(value));
    return named(value);
  }

  void on_deterministic(const std::string& name, const at::Tensor& value,
                        const Shape& /*shape*/) override {
    begin(Kind::kDeterministic, name, value.sizes());
    connect(flow_.sources_of(value));
    // The model goes on with this very tensor, which keeps the name that it may have.
    if (!flow_.source_named(value)) flow_.name(value, current());
  }

  void on_factor(const std::string& name, const at::Tensor& log_weight) override {
    begin(Kind::kFactor, name, log_weight.sizes());
    connect(flow_.sources_of(log_weight));
    connect_host_reads();
  }

  const Trace& trace_;
  Flow flow_;
  TrialPoints& points_;
  int trial_;
  std::vector<Node> nodes_;
  size_t columns_ = 0;
  std::map<size_t, size_t> site_of_column_;
  Sources read_on_host_;
};

}  // namespace

ModelGraph follow_model(const Trace& trace) {
  TrialPoints points;
  for (int trial = 0;; ++trial) {
    try {
      return Follower(trace, points, trial).run();
    } catch (const std::exception& error) {
      if (!is_rejection(error) || trial + 1 == TrialPoints::kCount) throw;
    }
  }
}

std::string graph(const Model& model, const Data& data) {
  return as_dot(follow_model(trace(model, data)));
}

std::string plot_graph(const Model& model, const Data& data) {
  return as_svg(follow_model(trace(model, data)));
}

}  // namespace bayesgpu
