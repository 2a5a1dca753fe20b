#include <ATen/ops/zeros.h>

#include <future>
#include <vector>

#include "tests/script/checks.h"

namespace bayesgpu::test {
namespace {

TEST(Files, WhatIsNoModelGetsOneLine) {
  const auto loading = [](const char* path) { return [path] { load_model(path); }; };
  EXPECT_THAT(loading("examples/absent.py"), refuses("examples/absent.py", "No such file"));
  EXPECT_THAT(loading("examples"), refuses("examples", "directory"));
  EXPECT_THAT(loading("/dev/null"), refuses("empty"));
  EXPECT_THAT(loading("/dev/zero"), refuses("too large"));
  EXPECT_THAT(loading("examples/data/mtcars.csv"), refuses("mtcars.csv is not a model file"));
  EXPECT_THAT([] { from_source("model,mpg\nMazda RX4,21\n"); }, refuses("not a model file"));
  EXPECT_THAT([] { from_source("def model(data):\n  pass  # caf\xE9"); },
              refuses("line 2", "UTF-8"));
  EXPECT_THAT([] { from_source("def my_model(data): pass"); }, refuses("def model(data)"));
  EXPECT_THAT(
      [] {
        from_source(
            "\xFF\xFE"
            "d");
      },
      refuses("UTF-8"));
  EXPECT_THAT([] { load_model("examples/models/mtcars.py", 3); }, refuses("no dim"));
}

TEST(Files, BrokenSourceGetsOneLineWhereverItBreaks) {
  const std::string whole = file_of(load_model("tests/script/language.txt"))->bytes;
  for (size_t size = 0; size < whole.size(); size += 37) {
    EXPECT_THAT([&] { from_source("model = 1\n" + whole.substr(0, size) + "\n("); },
                refuses("m.py, line"));
  }
}

TEST(Files, AModelKeepsItsFile) {
  const Model model = load_model("examples/models/mtcars.py");
  ASSERT_NE(file_of(model), nullptr);
  EXPECT_EQ(file_of(model)->name, "examples/models/mtcars.py");
  expect_same_density(load_model(*file_of(model)), model, read_data("examples/data/mtcars.csv"),
                      at::kCPU);
  EXPECT_EQ(file_of([](Context&, const Data&) {}), nullptr);
}

TEST(Files, LoadOnSeveralThreadsAndLeaveTheHostAlone) {
  std::vector<std::future<Model>> models(4);
  for (auto& model : models) {
    model = std::async(std::launch::async, [] { return load_model("tests/script/language.txt"); });
  }
  for (auto& model : models) EXPECT_NO_THROW(model.get());
  EXPECT_EQ(at::zeros(1).scalar_type(), at::kFloat);
}

}  // namespace
}  // namespace bayesgpu::test
