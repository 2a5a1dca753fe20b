#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <set>

#include "csrc/report/drawing/scale.h"
#include "csrc/report/drawing/text.h"
#include "csrc/report/graph/layout.h"

namespace bayesgpu::drawing {
namespace {

using testing::ElementsAre;

TEST(Ticks, AreRoundNumbersInOneNotation) {
  EXPECT_THAT(ticks_of({-0.13, 0.61}, 5).labels, ElementsAre("0", "0.2", "0.4", "0.6"));
  EXPECT_THAT(ticks_of({-1100, 1100}, 3).labels, ElementsAre("−1000", "0", "1000"));
  EXPECT_THAT(ticks_of({0.9e-20, 2.1e-20}, 4).labels, ElementsAre("1.0e−20", "1.5e−20", "2.0e−20"));
  EXPECT_THAT(ticks_of({0, 4.5e12}, 3).labels, ElementsAre("0", "2e12", "4e12"));
  EXPECT_THAT(ticks_of({-0.5, 1.5}, 9, /*whole=*/true).labels, ElementsAre("0", "1"));
}

TEST(Ticks, MoveSharedDigitsToAnOffset) {
  const Ticks ticks = ticks_of({1e12 - 2.5, 1e12 + 2.5}, 3);
  EXPECT_EQ(ticks.offset, "+1e12");
  EXPECT_THAT(ticks.labels, ElementsAre("−2", "0", "2"));
  EXPECT_THAT(ticks.values, ElementsAre(1e12 - 2, 1e12, 1e12 + 2));
}

TEST(Ticks, AreFewDistinctAndInsideAnyRange) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  std::vector<Range> ranges{{}, {0, 0}, {-kLargest, kLargest}, {kLargest, kLargest}, {0, 5e-324}};
  for (int exponent = -300; exponent <= 300; exponent += 13) {
    for (const double width : {0.0, 2e-16, 1e-12, 3e-7, 0.011, 0.37, 1.0, 42.0}) {
      const double low = -3.7 * std::pow(10.0, exponent);
      ranges.push_back({low, low - width * low});
    }
  }
  for (const Range& given : ranges) {
    SCOPED_TRACE(testing::Message() << given.low << " to " << given.high);
    const Range range = given.padded(0.04);
    const Ticks ticks = ticks_of(range, 5);
    EXPECT_GE(ticks.values.size(), 2);
    EXPECT_LE(ticks.values.size(), 5);
    EXPECT_EQ(std::set(ticks.labels.begin(), ticks.labels.end()).size(), ticks.labels.size());
    for (const double value : ticks.values) EXPECT_NEAR(range.fraction_of(value), 0.5, 0.52);
    for (const std::string& label : ticks.labels) EXPECT_LE(label.size(), 18) << label;
  }
}

TEST(Range, PassesOverWhatIsNotFinite) {
  const Range range = Range().include({NAN, 2, INFINITY, -1});
  EXPECT_EQ(range.low, -1);
  EXPECT_EQ(range.high, 2);
}

TEST(ShortNumber, DropsNeedlessDigits) {
  EXPECT_EQ(short_number(1.5), "1.5");
  EXPECT_EQ(short_number(-1000), "−1000");
  EXPECT_EQ(short_number(2.0 / 3), "0.667");
  EXPECT_EQ(short_number(3e-20), "3e−20");
}

TEST(Text, IsAlwaysValidXml) {
  EXPECT_EQ(escaped("<a href=\"x\">&σ\\\n"), "&lt;a href=&quot;x&quot;&gt;&amp;σ\\ ");
  // Latin-1, a cut sequence, an overlong one and a surrogate.
  EXPECT_EQ(printable("caf\xE9 \xE2\x82"), "caf\uFFFD \uFFFD\uFFFD");
  EXPECT_EQ(printable("\xC0\xBC\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST(Text, LosesItsMiddleToFit) {
  const std::string text = abridged("αβγδεζηθικλμνξοπρστυφχψω[17]", 80, 10);
  EXPECT_THAT(text, testing::StartsWith("αβγ"));
  EXPECT_THAT(text, testing::EndsWith("[17]"));
  EXPECT_LE(text_width(text, 10), 80);
}

TEST(Layout, KeepsBoxesApartAndEdgesRunningRight) {
  const std::vector<Box> sizes(7, Box{.width = 50, .height = 30});
  const std::vector<std::pair<size_t, size_t>> edges{{0, 3}, {1, 3}, {2, 4}, {3, 4},
                                                     {0, 5}, {1, 5}, {4, 5}};
  const GraphLayout layout = lay_out(sizes, edges, {});
  for (const auto& [parent, child] : edges) {
    EXPECT_LT(layout.nodes[parent].right(), layout.nodes[child].x);
  }
  std::vector<Box> boxes = layout.nodes;
  for (const auto& passages : layout.passages)
    boxes.insert(boxes.end(), passages.begin(), passages.end());
  EXPECT_EQ(boxes.size(), 7 + 4);
  for (size_t i = 0; i < boxes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Box& a = boxes[i];
      const Box& b = boxes[j];
      EXPECT_TRUE(a.x != b.x || a.bottom() < b.y || b.bottom() < a.y) << i << " and " << j;
    }
  }
}

}  // namespace
}  // namespace bayesgpu::drawing
