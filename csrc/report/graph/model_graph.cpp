#include "csrc/report/graph/model_graph.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "csrc/fit/wording.h"
#include "csrc/report/drawing/panel.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/graph/layout.h"

namespace bayesgpu {
namespace {

using namespace drawing;
using Node = ModelGraph::Node;

constexpr size_t kMostNodes = 80;
constexpr size_t kMostEdges = 400;
constexpr double kWidestText = 300;
constexpr double kNameSize = 14;
constexpr double kDetailSize = 12;
constexpr double kArrowLength = 8;

/// Random variables are rounded, and what is known is shaded.
struct Look {
  const char* noun;
  Colour fill;
  Stroke outline;
  bool rounded = false;
};

constexpr std::array kLooks{
    Look{"data", kPaleGrey, {kGrey}},
    Look{"constant", kPaleGrey, {.colour = kMuted, .dashed = true}},
    Look{"parameter", kWhite, {kBlue, 1.4}, true},
    Look{"deterministic", kWhite, {.colour = kMuted, .dashed = true}},
    Look{"observed", kPaleBlue, {kBlue, 1.4}, true},
    Look{"partly observed", kPaleBlue, {.colour = kBlue, .width = 1.4, .dashed = true}, true},
    Look{"factor", "#fbecc8", {kOrange, 1.4}},
};

const Look& look_of(const Node& node) { return kLooks.at(static_cast<size_t>(node.kind)); }

std::string heading_of(const Node& node) {
  return node.shape.empty() ? node.name : node.name + ' ' + node.shape;
}

std::string detail_of(const Node& node) {
  return node.distribution.empty() ? "" : "~ " + node.distribution;
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
std::string dot_text(std::string_view text) {
  std::string result;
  for (const char byte : printable(text)) {
    if (byte == '\\' || byte == '"') result += '\\';
    result += byte == '&' ? "&amp;" : std::string(1, byte);
  }
  return result;
}

Box size_of(const Node& node) {
  const double text =
      std::max(text_width(heading_of(node), kNameSize), text_width(detail_of(node), kDetailSize));
  return {.width = std::min(text, kWidestText) + 28,
          .height = node.distribution.empty() ? 28.0 : 44.0};
}

void draw_node(Svg& svg, const Node& node, const Box& box) {
  const Look& look = look_of(node);
  svg.rectangle(box, look.fill, look.outline, look.rounded ? 14 : 2);
  const auto [x, y] = box.centre();
  svg.text({x, y - (node.distribution.empty() ? 0 : 8)},
           abridged(heading_of(node), kWidestText, kNameSize), {Anchor::kMiddle, kNameSize, kInk});
  svg.text({x, y + 10}, abridged(detail_of(node), kWidestText, kDetailSize),
           {Anchor::kMiddle, kDetailSize});
}

/// Edges end together at the middle of their child's side, in one arrowhead.
void draw_edge(Svg& svg, const Box& parent, std::vector<Box> passages, const Box& child,
               bool dashed) {
  const Point tip{child.x - 1, child.centre().y};
  passages.push_back({tip.x - kArrowLength - 4, tip.y, 6, 0});
  Point at{parent.right(), parent.centre().y};
  std::string commands = concat("M", at.x, " ", at.y);
  for (const Box& passage : passages) {
    const double bend = (at.x + passage.x) / 2;
    commands += concat("C", bend, " ", at.y, " ", bend, " ", passage.y, " ", passage.x, " ",
                       passage.y, "H", passage.right());
    at = {passage.right(), passage.y};
  }
  svg.path(commands, {.colour = kMuted, .dashed = dashed});
  svg.polygon({tip, {tip.x - kArrowLength, tip.y - 4}, {tip.x - kArrowLength, tip.y + 4}}, kMuted);
}

/// Returns its width.
double draw_key(Svg& svg, const ModelGraph& graph, double y) {
  double x = 2;
  for (const Look& look : kLooks) {
    const auto has_look = [&](const Node& node) { return &look_of(node) == &look; };
    if (std::ranges::none_of(graph.nodes, has_look)) continue;
    svg.rectangle({x, y - 6, 22, 12}, look.fill, look.outline, look.rounded ? 6 : 1);
    svg.text({x + 28, y}, look.noun);
    x += 44 + text_width(look.noun, Font().size);
  }
  return x;
}

}  // namespace

std::string as_dot(const ModelGraph& graph) {
  std::string nodes;
  std::string edges;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Look& look = look_of(node);
    nodes += concat("  n", i, " [label=\"", dot_text(heading_of(node)),
                    node.distribution.empty() ? "" : "\\n", dot_text(detail_of(node)),
                    "\", class=\"", look.noun, "\", style=\"filled", look.rounded ? ",rounded" : "",
                    look.outline.dashed ? ",dashed" : "", "\", color=\"", look.outline.colour,
                    "\", fillcolor=\"", look.fill, "\"];\n");
    for (const ModelGraph::Edge& edge : node.edges) {
      edges +=
          concat("  n", edge.parent, " -> n", i, edge.uncertain ? " [style=dashed]" : "", ";\n");
    }
  }
  return concat("digraph model {\n  rankdir=LR;\n  node [shape=box, fontname=\"Helvetica\"];\n",
                nodes, edges, "}\n");
}

std::string as_svg(const ModelGraph& graph) {
  std::vector<Box> sizes;
  std::vector<std::pair<size_t, size_t>> edges;
  for (const Node& node : graph.nodes) {
    for (const ModelGraph::Edge& edge : node.edges) edges.emplace_back(edge.parent, sizes.size());
    sizes.push_back(size_of(node));
  }
  if (sizes.size() > kMostNodes || edges.size() > kMostEdges) {
    throw std::invalid_argument(concat(
        "The model's graph has ", wording::count_of(std::ssize(sizes), "node"), " and ",
        wording::count_of(std::ssize(edges), "edge"),
        ", too many to draw here. Write it as DOT with graph, and lay that out with Graphviz."));
  }
  const GraphLayout layout = lay_out(sizes, edges, {2, 2});
  Svg svg;
  auto passages = layout.passages.begin();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ModelGraph::Edge& edge : graph.nodes[i].edges) {
      draw_edge(svg, layout.nodes[edge.parent], *passages++, layout.nodes[i], edge.uncertain);
    }
    draw_node(svg, graph.nodes[i], layout.nodes[i]);
  }
  const double key_width = draw_key(svg, graph, layout.height + 28);
  return svg.finish(std::max(layout.width + 4, key_width), layout.height + 40, "The model's graph");
}

}  // namespace bayesgpu
