#include "csrc/compiler/ir/segments.h"

#include <algorithm>
#include <bit>
#include <map>

#include "csrc/compiler/ir/repetition.h"

namespace bayesgpu::compiler {
namespace {

using Kind = Node::Kind;

// Bounds the recursion of later passes, and the size of one generated function.
constexpr int kMaxHeight = 200;
// Readers further away than this many operations are taken to be in another segment anyway.
constexpr int64_t kNearby = 256;

bool is_operation(const Node& node) {
  return node.kind != Kind::kPosition && node.kind != Kind::kUniform &&
         node.kind != Kind::kConstant && node.kind != Kind::kRead;
}

// What the outputs need, in order.
std::vector<NodeId> live_nodes(const Program& program) {
  std::vector<bool> live(program.graph.size());
  live[program.log_density] = live[program.gradient] = true;
  if (program.left_branch) live[*program.left_branch] = true;
  std::vector<NodeId> nodes;
  for (NodeId id = program.graph.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    nodes.push_back(id);
    for (const NodeId operand : program.graph.operands(id)) live[operand] = true;
  }
  std::ranges::reverse(nodes);
  return nodes;
}

uint64_t hash_of(const Graph& graph, NodeId id) {
  uint64_t hash = 0;
  const auto mix = [&](auto part) {
    hash = std::rotl((hash + static_cast<uint64_t>(part) + 1) * 0xFF51AFD7ED558CCD, 29);
  };
  for (const NodeId part : graph[id].args) {
    const Node& source = graph[graph.behind_reads(part)];
    mix(source.kind == Kind::kConstant ? Kind::kUniform : source.kind);
    mix(source.op);
  }
  mix(graph[id].kind);
  mix(graph[id].op);
  std::ranges::for_each(graph[id].shape, mix);
  return hash;
}

std::vector<Token> tokens_of(const Graph& graph, const std::vector<NodeId>& operations) {
  std::vector<int64_t> last_reader(operations.size());
  for (int64_t i = 0; i < std::ssize(operations); ++i) {
    last_reader[i] = i;
    for (const NodeId operand : graph.operands(operations[i])) {
      const NodeId source = graph.behind_reads(operand);
      if (!is_operation(graph[source])) continue;
      const int64_t from = std::ranges::lower_bound(operations, source) - operations.begin();
      if (i - from <= kNearby) last_reader[from] = i;
    }
  }
  std::vector<Token> tokens;
  std::vector<int64_t> ending(operations.size());
  int64_t crossing = 0;
  for (size_t i = 0; i < operations.size(); ++i) {
    const Node& node = graph[operations[i]];
    const int64_t size = node.kind == Kind::kPlace ? 1 : element_count(node.shape);
    tokens.push_back({hash_of(graph, operations[i]), std::min(size, kMaxUnrolled), crossing});
    ending[last_reader[i]] += size;
    crossing += size - ending[i];
  }
  return tokens;
}

// A datum that happens to be 0, or to equal another, would give its step simpler code than the
// rest. `nodes` are the same operation in each step.
void separate_data(Graph& graph, const std::vector<NodeId>& nodes) {
  for (size_t arg = 0; arg < graph[nodes.front()].args.size(); ++arg) {
    std::vector<NodeId> data;
    for (const NodeId id : nodes) {
      if (arg >= graph[id].args.size()) continue;
      const NodeId source = graph.behind_reads(graph[id].args[arg]);
      if (graph[source].kind == Kind::kUniform || graph[source].kind == Kind::kConstant) {
        data.push_back(source);
      }
    }
    const auto differs = [&](NodeId id) {
      const Node& first = graph[data.front()];
      return graph[id].value != first.value || graph[id].slot != first.slot;
    };
    if (std::ranges::none_of(data, differs)) continue;
    for (const NodeId id : data) graph.give_own_slot(id);
  }
}

void store_deep_nodes(Graph& graph, const std::vector<NodeId>& nodes) {
  std::vector<int> heights(graph.size());
  for (const NodeId id : nodes) {
    const Node& node = graph[id];
    // Passes walk a chain of places without recursion, and only a small one is read in place.
    if (node.kind == Kind::kPlace && element_count(node.shape) > kMaxUnrolled) continue;
    for (const NodeId operand : graph.operands(id)) {
      if (graph[operand].segment != node.segment) continue;
      const bool is_link = node.kind == Kind::kPlace && operand == node.args[0];
      heights[id] = std::max(heights[id], heights[operand] + (is_link ? 0 : 1));
    }
    // Storing a read could blow a broadcast up, so the cut waits for the next computed node.
    if (heights[id] >= kMaxHeight && node.kind != Kind::kRead) {
      graph.pin(id);
      heights[id] = 0;
    }
  }
}

}  // namespace

void assign_segments(Program& program) {
  Graph& graph = program.graph;
  const std::vector<NodeId> nodes = live_nodes(program);
  std::vector<NodeId> operations;
  std::ranges::copy_if(nodes, std::back_inserter(operations),
                       [&](NodeId id) { return is_operation(graph[id]); });
  const std::vector<Chunk> chunks = split_repetition(tokens_of(graph, operations));

  std::map<std::pair<uint64_t, size_t>, std::vector<size_t>> starts;
  std::vector<NodeId> first_nodes;
  for (const Chunk& chunk : chunks) {
    starts[{chunk.hash, chunk.end - chunk.begin}].push_back(chunk.begin);
    if (chunk.begin > 0) first_nodes.push_back(operations[chunk.begin - 1] + 1);
  }
  graph.set_segments(first_nodes);
  for (const auto& [body, begins] : starts) {
    for (size_t offset = 0; offset < body.second && begins.size() > 1; ++offset) {
      std::vector<NodeId> alike;
      for (const size_t begin : begins) alike.push_back(operations[begin + offset]);
      separate_data(graph, alike);
    }
  }
  store_deep_nodes(graph, nodes);
}

}  // namespace bayesgpu::compiler
