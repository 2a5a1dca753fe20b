#include <bayesgpu/export.h>
#include <bayesgpu/read_data.h>

#include <sstream>

#include "tests/store/fixtures.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Data read_table(const fs::path& file) {
  return read_data(file, {.delimiter = ',', .decimal = '.'});
}

std::vector<std::string> lines_without_comments(const fs::path& file) {
  std::vector<std::string> lines;
  std::istringstream text(read_bytes(file));
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with('#')) lines.push_back(line);
  }
  return lines;
}

class Exports : public OnDevice {
 protected:
  Scratch scratch;
  fs::path path = scratch / "out";
};
BG_TEST_ON_DEVICES(Exports);

TEST_P(Exports, CountFromOneWithTheFirstIndexFastest) {
  const Fit fit(format_1_state(device()));
  EXPECT_TRUE(export_csv(fit, path).empty());
  EXPECT_THAT(read_bytes(path),
              StartsWith(R"(".chain",".iteration","sigma","twice","B[1,1]","B[2,1]","B[1,2]",)"
                         R"("B[2,2]","B[1,3]","B[2,3]","x[3]","lp")"
                         "\n1,1,-8,-16,"));
  const Data table = read_table(path);
  expect_same_bits(table["B[2,1]"], fit.draws("B").select(3, 0).select(2, 1).flatten());
  expect_same_bits(table["B[1,3]"], fit.draws("B").select(3, 2).select(2, 0).flatten());
  EXPECT_EQ(table[".chain"][12].item<double>(), 2);
  EXPECT_EQ(table[".iteration"][12].item<double>(), 1);

  export_stan_csv(fit, scratch / "stan");
  const auto lines = lines_without_comments(scratch / "stan/chain_2.csv");
  ASSERT_EQ(lines.size(), 13U);
  EXPECT_EQ(lines[0],
            "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,sigma,"
            "twice,B.1.1,B.2.1,B.1.2,B.2.2,B.1.3,B.2.3,x.3");
  EXPECT_EQ(std::stod(lines[1]), fit.stats().lp[1][0].item<double>());
  EXPECT_THAT(read_bytes(scratch / "stan/chain_2.csv"), HasSubstr("num_samples = 36\n"));
}

TEST_P(Exports, KeepEveryBit) {
  // More rows than one task formats, of numbers that need all their digits.
  const at::Tensor values = pattern({3, 25'000, 1}).mul(40).exp();
  values.view(-1).narrow(0, 0, 5).copy_(at::tensor({kInfinity, -kInfinity, -0.0, 1e-300, 1e5}));
  const Fit fit(
      FitState{.groups = {{"prior", 3, 25'000, {{{"x"}, source_of(values.to(device()))}}}}});
  export_csv(fit, path);
  EXPECT_THAT(read_bytes(path), HasSubstr("1,1,Inf\n1,2,-Inf\n1,3,-0\n1,4,1e-300\n1,5,100000\n"));
  expect_same_bits(read_table(path)["x"], values.flatten());
  export_stan_csv(fit, scratch / "stan");
  EXPECT_EQ(lines_without_comments(scratch / "stan/chain_1.csv")[2], "0,0,0,0,0,0,0,-inf");
  EXPECT_EQ(lines_without_comments(scratch / "stan/chain_3.csv").size(), 25'001U);
}

TEST(Export, KeepsNamesAsDistinctText) {
  const Scratch scratch;
  const Fit fit(awkward_state());
  const Renamed renamed = export_csv(fit, scratch / "table.csv");
  const Data table = read_table(scratch / "table.csv");
  EXPECT_EQ(table.names().size(), awkward_names().size() + 4);
  EXPECT_EQ(renamed.at("=1+1"), "_=1+1");
  for (const std::string& name : awkward_names()) {
    if (name == "β") continue;
    const std::string column = renamed.contains(name) ? renamed.at(name) : name;
    EXPECT_NE(column.find_first_of("=+-@"), 0U);
    expect_same_bits(table[column], fit.draws(name).flatten());
  }

  const Renamed stan = export_stan_csv(fit, scratch / "stan");
  EXPECT_FALSE(stan.contains("a_b"));
  EXPECT_EQ(stan.at("lp__"), "lp__2");
  const auto lines = lines_without_comments(scratch / "stan/chain_1.csv");
  ASSERT_EQ(lines.size(), 4U);
  std::set<std::string> columns;
  std::istringstream header(lines[0]);
  for (std::string column; std::getline(header, column, ',');) columns.insert(column);
  EXPECT_EQ(columns.size(), awkward_names().size() + 8);
  EXPECT_EQ(std::ranges::count(lines[1], ',') + 1, std::ssize(columns));
}

TEST(Export, ReplacesOnlyAnExportAndOnlyByForce) {
  const Scratch scratch;
  const Fit fit(format_1_state());
  fit.save(scratch / "fit");
  write_text(scratch / "data.csv", "x\n1\n");
  for (const auto& [name, write] : {std::pair{"table", &export_csv}, {"stan", &export_stan_csv}}) {
    write(fit, scratch / name, {});
    expect_error([&] { write(fit, scratch / name, {}); }, {"exists", "`force`"});
    write(fit.group("prior"), scratch / name, {.force = true});
    for (const char* other : {"fit", "data.csv"}) {
      expect_error([&] { write(fit, scratch / other, {.force = true}); }, {"not just"});
    }
  }
  EXPECT_EQ(lines_without_comments(scratch / "table").size(), 6U);
  EXPECT_FALSE(fs::exists(scratch / "stan/chain_2.csv"));
  EXPECT_THAT(scratch.listing(), ElementsAre("data.csv", "fit", "stan", "table"));
}

}  // namespace
}  // namespace bayesgpu::test
