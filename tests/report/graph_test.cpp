#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>
#include <bayesgpu/graph.h>
#include <gmock/gmock.h>

#include <cmath>

#include "csrc/model/trace.h"
#include "csrc/report/graph/model_graph.h"

namespace bayesgpu {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

Data table() {
  Data data{{"x", at::tensor({0.5, 1.0, 2.0})},
            {"y", at::tensor({1.0, 2.0, 4.0})},
            {"gappy", at::tensor({1.0F, NAN, 3.0F})},
            {"n", at::tensor(3.0).squeeze()},
            {"unused", at::tensor({7.0})}};
  data.set("g", at::tensor({0, 1, 1}), {"a", "b"});
  return data;
}

/// "a > b", or "a ? b" for an uncertain edge. A column has a dot before its name.
std::vector<std::string> edges_of(const Model& model) {
  const ModelGraph graph = follow_model(trace(model, table()));
  std::vector<std::string> edges;
  for (const ModelGraph::Node& node : graph.nodes) {
    for (const auto& [index, uncertain] : node.edges) {
      const ModelGraph::Node& parent = graph.nodes[index];
      edges.push_back((parent.kind == ModelGraph::Kind::kData ? "." : "") + parent.name +
                      (uncertain ? " ? " : " > ") + node.name);
    }
  }
  return edges;
}

void hierarchy(Context& m, const Data& data) {
  const auto mu = m.sample("mu", Normal(0, 1.5));
  const auto tau = m.sample("tau", Exponential(1));
  const auto a = m.sample("a", Normal(mu, tau), {"g"});
  const auto centre = m.constant("centre", data["x"].mean());
  const auto mean = m.deterministic("mean", a.index({data["g"]}) * (data["x"] - centre));
  m.observe("y", Normal(mean.exp(), 1));
}

TEST(Graph, StopsAtEachSite) {
  EXPECT_THAT(edges_of(hierarchy),
              UnorderedElementsAre("mu > a", "tau > a", ".x > centre", ".g > mean", ".x > mean",
                                   "a > mean", "centre > mean", "mean > y"));
}

TEST(Graph, ShowsShapesAndDistributionsButNoUnusedColumn) {
  const std::string dot = graph(hierarchy, table());
  EXPECT_THAT(dot, HasSubstr(R"-("mu\n~ Normal(0, 1.5)")-"));
  EXPECT_THAT(dot, HasSubstr(R"-("a [g: 2]\n~ Normal(mu, tau)")-"));
  EXPECT_THAT(dot, HasSubstr(R"-("y [3]\n~ Normal(…, 1)")-"));
  EXPECT_THAT(dot, testing::Not(HasSubstr("unused")));
}

TEST(Graph, FollowsWritesAndSingleIndices) {
  const auto model = [](Context& m, const Data& data) {
    const auto a = m.sample("a", Normal(0, 1), {2});
    const auto b = m.sample("b", Normal(0, 1));
    const auto s = at::zeros_like(data["x"]);
    for (int64_t i = 0; i < 3; ++i) s[i].copy_(a[data["g"][i]]);
    m.deterministic("before", s);
    s[0].add_(b);
    m.observe("y", Normal(s, 1));
  };
  EXPECT_THAT(edges_of(model),
              UnorderedElementsAre("a > before", ".g > before", "before > y", "b > y"));
}

TEST(Graph, ADeterministicViewDoesNotHideItsParameter) {
  const auto model = [](Context& m, const Data& /*data*/) {
    const auto a = m.sample("a", Normal(0, 1), {2});
    m.deterministic("first", a[0]);
    m.deterministic("same", a);
    m.observe("y", Normal(a[1], 1));
  };
  EXPECT_THAT(edges_of(model), UnorderedElementsAre("a > first", "a > same", "a > y"));
}

TEST(Graph, ObservedAndImputedColumnsAreParentsOfLaterSites) {
  const auto model = [](Context& m, const Data& data) {
    const auto mu = m.sample("mu", Normal(0, 1));
    const auto filled = m.impute("gappy", Normal(mu, 1));
    m.observe("x", Normal(filled, 1));
    m.observe("log_y", Normal(data["x"], 1), data["y"].log());
    m.factor("penalty", -mu.square());
  };
  EXPECT_THAT(edges_of(model), UnorderedElementsAre("mu > gappy", "gappy > x", "x > log_y",
                                                    ".y > log_y", "mu > penalty"));
}

TEST(Graph, AnAutoregressionHasNoCycle) {
  const auto model = [](Context& m, const Data& data) {
    m.observe("y", Normal(m.sample("rho", Normal(0, 1)) * data["y"].roll(1), 1));
  };
  EXPECT_THAT(edges_of(model), UnorderedElementsAre(".y > y", "rho > y"));
}

TEST(Graph, PlainNumbersAndBranchesAreUncertainEdges) {
  const auto model = [](Context& m, const Data& data) {
    const auto z = m.sample("z", Normal(0, 1), {data["n"].item<int64_t>()});
    const auto side = m.sample("side", Normal(0, 1));
    m.observe("y", Normal(side.item<double>() > 0 ? z : -z, 1));
  };
  EXPECT_THAT(edges_of(model), UnorderedElementsAre("z > y", ".n ? y", "side ? y"));
}

TEST(Graph, ALargeOneIsWrittenButNotDrawn) {
  const auto model = [](Context& m, const Data& /*data*/) {
    for (int i = 0; i < 81; ++i) m.sample("x" + std::to_string(i), Normal(0, 1));
  };
  EXPECT_THAT(graph(model, {}), HasSubstr("x80"));
  EXPECT_THAT([&] { plot_graph(model, {}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("81 nodes")));
}

}  // namespace
}  // namespace bayesgpu
