#include <bayesgpu/read_data.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <limits>

#include "tests/io/checks.h"

namespace bayesgpu::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr double kInf = std::numeric_limits<double>::infinity();

class ReadData : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path write(const std::string& text, const std::string& name = "data.csv") const {
    std::ofstream(folder_ / name, std::ios::binary) << text;
    return folder_ / name;
  }
  Data read(const std::string& text, const ReadOptions& options = {}) const {
    return read_data(write(text), options);
  }
  void expect_refused(const std::string& text, const std::vector<std::string>& parts,
                      const ReadOptions& options = {}) const {
    SCOPED_TRACE(text.substr(0, 100));
    expect_error([&] { read(text, options); }, parts);
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("bayesgpu-io-" + std::to_string(getpid()));
};

TEST_F(ReadData, GivesOneResultHoweverTheTableWasSaved) {
  for (const char* text : {
           "n,kind,x\n10,b,0.5\n20,a,-1.25\n",
           "n,kind,x\n10,b,0.5\n20,a,-1.25",
           "n,kind,x\r\n10,b,0.5\r\n20,a,-1.25\r\n",
           "n,kind,x\r10,b,0.5\r20,a,-1.25\r",
           "\xEF\xBB\xBFn,kind,x\n10,b,0.5\n20,a,-1.25\n",
           "n\tkind\tx\n10\tb\t0.5\n20\ta\t-1.25\n",
           "n|kind|x\n10|b|0.5\n20|a|-1.25\n",
           "\"n\";\"kind\";\"x\"\n10;\"b\";0.5\n20;\"a\";-1.25\n",
           "n;kind;x\n10;b;0,5\n20;a;-1,25\n",
           "n,kind,x\n10,b,\"0,5\"\n20,a,\"-1,25\"\n",
           "sep=;\nn;kind;x\n10;b;0,5\n20;a;-1,25\n",
           "n , kind, x\n10, \" b\",0.5\u00A0\n20, a , -1.25\n",
           "n,kind,x\n1e1,b,+.5\n20.0,a,\u22121.25\n",
           "\n\nn,kind,x\n\n10,b,0.5\n,,\n20,a,-1.25\n\n",
           "Frogs, by tank\n\nn,kind,x\n10,b,0.5\n20,a,-1.25\n",
           "Frogs,,\nExported,today,\n,,\nn,kind,x\n10,b,0.5\n20,a,-1.25\n",
           "# a, b, c, d\nn,kind,x\n10,b,0.5\n20,a,-1.25\n",
           "n,kind,x,,\n10,b,0.5,,\n20,a,-1.25,,\n",
           "n,kind,x\n10,b,0.5,\n20,a,-1.25,\n",
           "\"\",\"n\",\"kind\",\"x\"\n\"1\",10,\"b\",0.5\n\"2\",20,\"a\",-1.25\n",
           "\"n\";\"kind\";\"x\"\n\"1\";10;\"b\";0.5\n\"2\";20;\"a\";-1.25\n",
           "n;kind;x;\n1;10;b;0.5;\n2;20;a;-1.25;\n",
           R"({"n": [10, 20], "kind": ["b", "a"], "x": [0.5, -1.25]})",
       }) {
    SCOPED_TRACE(text);
    const Data data = read(text);
    ASSERT_THAT(data.names(), ElementsAre("kind", "n", "x"));
    EXPECT_EQ(data["n"].scalar_type(), at::kDouble);
    EXPECT_EQ(data["kind"].scalar_type(), at::kLong);
    EXPECT_THAT(values(data["n"]), ElementsAre(10, 20));
    EXPECT_THAT(values(data["x"]), ElementsAre(0.5, -1.25));
    EXPECT_THAT(values(data["kind"]), ElementsAre(1, 0));
    EXPECT_THAT(data.labels("kind"), ElementsAre("a", "b"));
  }
}

TEST_F(ReadData, KeepsNamesAndQuotedTextAsTheyAre) {
  const Data data = read("kcal.per.g,\u03C3,\"a, b\"\n1,2,\"say \"\"x\"\";\ny\"\n");
  EXPECT_THAT(data.names(), ElementsAre("a, b", "kcal.per.g", "\u03C3"));
  EXPECT_THAT(data.labels("a, b"), ElementsAre("say \"x\";\ny"));
  EXPECT_THAT(read("id,tags\n1,a;b\n2,c;d\n").labels("tags"), ElementsAre("a;b", "c;d"));
  EXPECT_THAT(values(read("h, cm;w, kg\n1,5;2,5\n")["w, kg"]), ElementsAre(2.5));
}

TEST_F(ReadData, ReadsMissingAndInfiniteCells) {
  const Data data = read("x,g\nNA,b\n,a\nNaN,NA\n-Inf,a\n");
  EXPECT_THAT(values(data["x"]), ElementsAre(IsNan(), IsNan(), IsNan(), -kInf));
  EXPECT_THAT(values(data["g"]), ElementsAre(1, 0, IsNan(), 0));
  EXPECT_EQ(data.levels("g"), 2);
  EXPECT_THAT(values(read("x\n1\n\"\"\n3\n")["x"]), ElementsAre(1, IsNan(), 3));
  EXPECT_THAT(values(read("x\n1\n-99\n", {.missing = {"-99"}})["x"]), ElementsAre(1, IsNan()));
}

TEST_F(ReadData, OrdersLevels) {
  EXPECT_THAT(read("g\nb\n\u00E9\nZ\na\n").labels("g"), ElementsAre("Z", "a", "b", "\u00E9"));
  const Data given = read("g\nbig\nNA\n", {.categorical = {{"g", {"small", "big", "NA"}}}});
  EXPECT_THAT(values(given["g"]), ElementsAre(1, 2));
  EXPECT_EQ(given.levels("g"), 3);
  for (const char* text : {"g\n100000\n9\n100000\n", R"({"g": [1e5, 9, 100000]})"}) {
    const Data numbered = read(text, {.categorical = {{"g", {}}}});
    EXPECT_THAT(numbered.labels("g"), ElementsAre("9", "100000"));
    EXPECT_THAT(values(numbered["g"]), ElementsAre(1, 0, 1));
  }
  expect_refused("g\na\nc\n", {"\"c\" at line 3", R"("a", "b")"},
                 {.categorical = {{"g", {"a", "b"}}}});
  expect_refused("g\n1\n1.0\n", {"one level or two"}, {.categorical = {{"g", {}}}});
  expect_refused("g\na\n", {"\"h\"", "\"g\""}, {.categorical = {{"h", {}}}});
}

TEST_F(ReadData, NeverTurnsNumbersIntoCategories) {
  expect_refused("a,x\r\n\"p\nq\",1\r\n\r\nr,oops\r\ns,3\r\n",
                 {"data.csv", R"("oops" at line 5 (row 2) of column "x")", "missing"});
  expect_refused("x\n?\n?\n3\n", {"\"?\" at line 2", "\"3\" at line 4"});
  for (const char* cell : {"12%", "$5", "\"1,234.50\"", "1 234", "1.234.567"}) {
    expect_refused("a,x\n1,"s + cell + "\n", {"line 2", "not a plain number"});
  }
  EXPECT_EQ(read("day\n1.12.2024\n2024-12-02\n").levels("day"), 2);
}

TEST_F(ReadData, AsksWhereATableIsAmbiguous) {
  expect_refused("a;x\n1;1,234\n", {"\"1,234\" at line 2", "`decimal` to ','"});
  expect_refused("a;x\n1;1.234\n", {"\"1.234\" at line 2", "`decimal` to '.'"});
  expect_refused("a;x\n0,5;1.234\n", {"\"0,5\"", "\"1.234\""});
  EXPECT_THAT(values(read("a;x\n1;1,234\n", {.decimal = ','})["x"]), ElementsAre(1.234));
  EXPECT_THAT(values(read("a;x\n0,5;1,234\n")["x"]), ElementsAre(1.234));
  EXPECT_THAT(values(read("a,x\n1,1.234\n")["x"]), ElementsAre(1.234));

  expect_refused("x\n1,5\n2,5\n", {"line 1", "`delimiter`"});
  EXPECT_THAT(values(read("x\n1,5\n2,5\n", {.delimiter = ';'})["x"]), ElementsAre(1.5, 2.5));
  expect_refused("a,x\n1,2,5\n1,3,5\n", {"no row name", "line 3"});

  expect_refused("1,2\n3,4\n", {"line 1", "`header_line`"});
  expect_refused("a,b,\n1,2,\n3,4,note\n", {"line 3", "name"});
  expect_refused("Frogs, all\na,b\n1,2\n", {"line 2", "`header_line`"});
  EXPECT_THAT(read("5\" frogs, all\r\n0,1\n1,2\n", {.header_line = 2}).names(),
              ElementsAre("0", "1"));
}

TEST_F(ReadData, AsksAboutMisspeltLevelsAndTotals) {
  for (const char* other : {"Big one", "big one.", "bigone"}) {
    const std::string text = "g\nbig one\n"s + other + "\n";
    expect_refused(text, {"line 3", "another spelling of \"big one\"", "`categorical`"});
    EXPECT_EQ(read(text, {.categorical = {{"g", {}}}}).levels("g"), 2);
  }
  expect_refused("g,n\na,1\nb,2\nTotal,3\n", {"\"Total\" at line 4", "Remove that row"});
  EXPECT_EQ(read("g,n\ntotal,1\npartial,2\ntotal,3\n").levels("g"), 2);
}

TEST_F(ReadData, MakesNoLevelOfWhatCannotBeSeen) {
  const ReadOptions named{.categorical = {{"g", {}}}};
  for (const std::string unseen : {"\t", "\v", "\x1A", "\x7F", "\u00AD", "\u2009", "\u200B",
                                   "\u200E", "\u2060", "\u3000", "\uFEFF", "\U000E0001"}) {
    for (const ReadOptions& options : {ReadOptions(), named}) {
      const auto table = [](const std::string& cell) {
        return "g,n\nno,1\nyes,2\n\"" + cell + "\",3\n";
      };
      expect_refused(table("no" + unseen), {"line 4", "\"no\\", "spelling of \"no\""}, options);
      expect_refused(table(unseen + "yes"), {"line 4", "spelling of \"yes\""}, options);
      expect_refused(table(unseen), {"line 4", "missing value"}, options);
      expect_refused(table("NA" + unseen), {"line 4", "missing value"}, options);
    }
  }
  expect_refused("g\ncaf\u00E9\nbar\ncafe\u0301\n", {"line 4", "accent"});
  EXPECT_EQ(read("g\ncafe\ncafe\u0301\ncafe\u0300\n").levels("g"), 3);
  EXPECT_EQ(read("g\ncafe\ncaf\u00E9\ncaf\u00E8\n").levels("g"), 3);
  const std::string spaced = "g\nbig one\nbig\u00A0one\n";
  expect_refused(spaced, {R"("big\u00a0one")", "list the levels"}, named);
  EXPECT_EQ(read(spaced, {.categorical = {{"g", {"big one", "big\u00A0one"}}}}).levels("g"), 2);
}

TEST_F(ReadData, RefusesBrokenTables) {
  expect_refused("", {"empty"});
  expect_refused("a,b\n", {"no rows"});
  expect_refused("a,a\n1,2\n", {"\"a\" twice"});
  expect_refused("a,b\n1,2\n3,4\n5", {"line 4", "1 of the 2 cells"});
  expect_refused("a,b\n1,2\n3,4,5\n6,7\n", {"\"5\" in cell 3 of line 3"});
  expect_refused("a,b\n1,2\n\"x,3\n\"y\",4\n", {"line 3", "quote"});
  expect_refused("PK\x03\x04\0\0"s, {"not UTF-8 text"});
  expect_refused("a\n1\n", {"`decimal`"}, {.decimal = 'x'});
  expect_refused("a\n1\n", {"`header_line`"}, {.header_line = 0});
  expect_error([] { read_data("absent.csv"); }, {"absent.csv", "No such file"});
  expect_error([] { read_data("."); }, {"directory"});
}

TEST_F(ReadData, DecodesTheEncodingItIsGiven) {
  expect_refused("g\nok\ncaf\xE9\n", {"line 3", "`encoding`"});
  EXPECT_THAT(read("g\ncaf\xE9\n", {.encoding = "windows-1252"}).labels("g"),
              ElementsAre("caf\u00E9"));
  EXPECT_THAT(values(read("\xFF\xFEx\0\n\0\x37\0"s, {.encoding = "UTF-16"})["x"]), ElementsAre(7));
  expect_refused("a\n1\n", {"\"klingon\""}, {.encoding = "klingon"});
}

TEST_F(ReadData, JoinsRowsAndCharactersAcrossBlocks) {
  constexpr int kRows = 30'000;
  std::string csv = "i,g\r\n";
  std::string json = R"({"i": [0)";
  for (int i = 0; i < kRows; ++i) {
    csv += std::to_string(i) + ",\"\u20AC\u20AC\u20ACa\"\r\n";
    json += ",-Infinity";
  }
  const Data table = read(csv);
  EXPECT_EQ(table["i"].sum().item<double>(), kRows * (kRows - 1.0) / 2);
  EXPECT_EQ(table.levels("g"), 1);
  expect_refused(csv + "x,a\n", {"line 30002"});
  EXPECT_EQ(read(json + "]}")["i"].isinf().sum().item<int64_t>(), kRows);
}

TEST_F(ReadData, ReadsAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], "x\n4\n", 4), 4);
  close(ends[1]);
  EXPECT_THAT(values(read_data("/dev/fd/" + std::to_string(ends[0]))["x"]), ElementsAre(4));
  close(ends[0]);
}

TEST_F(ReadData, ReadsJsonArraysRowByRow) {
  const Data data = read(R"({"N": 2, "X": [[1, 2, 3], [4, 5, 6]], "none": [], "hollow": [[], []],
    "y": [NaN, "NaN", null, Infinity, -Infinity, "Inf", "-Infinity", true], "a \"NaN\\": 1})");
  EXPECT_EQ(data["N"].dim(), 0);
  EXPECT_EQ(data["N"].scalar_type(), at::kDouble);
  EXPECT_THAT(data["X"].sizes(), ElementsAre(2, 3));
  EXPECT_THAT(values(data["X"][1]), ElementsAre(4, 5, 6));
  EXPECT_THAT(data["none"].sizes(), ElementsAre(0));
  EXPECT_THAT(data["hollow"].sizes(), ElementsAre(2, 0));
  EXPECT_THAT(values(data["y"]),
              ElementsAre(IsNan(), IsNan(), IsNan(), kInf, -kInf, kInf, -kInf, 1));
  EXPECT_TRUE(data.contains("a \"NaN\\"));
}

TEST_F(ReadData, RefusesBrokenJson) {
  expect_refused(R"({"X": [[1, 2], [3]]})", {"\"X\"[1]", "rectangular"});
  expect_refused(R"({"X": [[1], 2]})", {"\"X\"[1]", "rectangular"});
  expect_refused(R"({"X": [1, [2]]})", {"\"X\"[1]", "rectangular"});
  expect_refused(R"({"X": [[], [[]]]})", {"\"X\"[1]", "rectangular"});
  expect_refused(R"({"x": 1, "x": 2})", {"\"x\" twice"});
  expect_refused(R"({"x": {"y": 1}})", {"\"x\" is an object"});
  expect_refused(R"({"x": [1, "two", 3]})", {R"("two" at entry 1 of column "x")"});
  expect_refused("{\"x\":\n[1, 2", {"not valid JSON", "line 2"});
  expect_refused("{\"x\": \"caf\xE9\"}", {"not UTF-8"});
  expect_error([&] { read_data(write("[1]", "data.json")); }, {"not one JSON object"});
}

TEST_F(ReadData, RefusesWhatIsPastTheLimits) {
  expect_refused("{\"x\": " + std::string(100'000, '['), {"limit of 16 arrays"});
  expect_refused("{\"x\": " + std::string(2'000'000, '1'), {"limit of 1048576 bytes"});
  expect_refused("a,b\n1,\"" + std::string(2'000'000, 'x'), {"line 2", "limit of 1048576 bytes"});
  expect_refused("a" + std::string(200'000, ','), {"limit of 100000 columns"});
  const fs::path sparse = write("a\n1\n");
  fs::resize_file(sparse, size_t{17} << 30);
  expect_error([&] { read_data(sparse); }, {"limit of 16 GiB"});
}

TEST_F(ReadData, MergesFilesUnlessNamesClash) {
  const fs::path table = write("g,x\n1,2\n");
  const Data data =
      read_data({table, write(R"({"N": 1})", "n.json")}, {.categorical = {{"g", {}}}});
  EXPECT_THAT(data.names(), ElementsAre("N", "g", "x"));
  expect_error([&] { read_data({table, write(R"({"x": 1})", "x.json")}); },
               {"data.csv", "x.json", "\"x\""});
  EXPECT_EQ(read_data({"examples/data/mtcars.csv", "examples/data/reedfrogs.csv"}).names().size(),
            17);
}

}  // namespace
}  // namespace bayesgpu::test
