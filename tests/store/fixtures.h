#pragma once
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/tensor.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/store.h>
#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <set>
#include <string>

#include "csrc/compiler/toolchain/cache.h"
#include "csrc/fit/fit_state.h"
#include "csrc/support/temporary_folder.h"
#include "tests/io/checks.h"

namespace bayesgpu::test {

namespace fs = std::filesystem;
using compiler::read_bytes;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Scratch {
 public:
  fs::path operator/(const char* name) const { return folder_ / name; }

  std::set<std::string> listing() const {
    std::set<std::string> names;
    for (const fs::path& path : fs::directory_iterator(folder_ / "")) names.insert(path.filename());
    return names;
  }

 private:
  TemporaryFolder folder_{fs::temp_directory_path(), "bayesgpu-test-"};
};

/// Jumbled multiples of 1/64, which are the same on every machine.
inline at::Tensor pattern(at::IntArrayRef shape, int64_t start = 0) {
  const at::Tensor index = at::arange(c10::multiply_integers(shape), at::kLong) + start;
  return ((index * index * 37 + index * 11).remainder(1009).to(at::kDouble) / 64 - 8).view(shape);
}

inline FitState sampled_state(std::vector<Variable> variables, const at::Tensor& values) {
  const auto statistic = [&](int64_t start) {
    return pattern({values.size(0), values.size(1)}, start).to(values.device());
  };
  return {.variables = std::move(variables),
          .values = values,
          .stats = {.lp = statistic(100),
                    .acceptance_rate = (statistic(200) + 8) / 16,
                    .step_size = statistic(0) * 0 + 0.25,
                    .energy = statistic(300),
                    .tree_depth = statistic(400).abs().to(at::kLong),
                    .n_steps = statistic(500).square().to(at::kLong),
                    .diverging = statistic(600) > 7,
                    .reached_max_treedepth = statistic(700) > 6}};
}

/// Has some of everything. tests/store/format_1.zarr was saved from this, so it must not change.
inline FitState format_1_state(at::Device device = at::kCPU) {
  FitState state = sampled_state(
      {{.name = "sigma"},
       {.name = "twice", .kind = Variable::Kind::kDeterministic},
       {.name = "B", .shape = {2, 3}, .labels = {{"no", "prédateur"}, {}}, .dims = {"pred", ""}},
       {.name = "x", .shape = {1}, .labels = {{"2"}}, .imputed = true}},
      pattern({2, 12, 8}).to(device));
  state.derive = [](const std::string&, const at::Tensor& values) {
    return 2 * values.select(1, 0);
  };
  state.info = {.engine = "compiled",
                .device = "cpu",
                .metric = "dense",
                .inverse_metric_diagonal = {0.1, 2, 3, 4, 5, 6, 7, 8},
                .seed = 18446744073709551615U,
                .warmup = 150,
                .gradients = 4321,
                .max_depth = 7,
                .target_accept = 0.95,
                .target_ess = 10,
                .seconds = {0.25, 0.5, 1, 1.75},
                .notices = {"A notice."},
                .warnings = {"A warning."}};
  Origin& origin = state.origin;
  origin.model_file = std::make_shared<const ModelFile>(ModelFile{
      "model.py",
      "def model(data: dict[str, torch.Tensor]):\n    bg.sample(\"sigma\", bg.Normal(0, 1))\n"});
  origin.data = {{"x", at::tensor({0.0, -0.0, kNaN})},
                 {"y", at::tensor({1.5, 0.0, -kInfinity})},
                 {"N", at::tensor({3}).squeeze()},
                 {"mask", at::tensor({1, 0, 1}).to(at::kBool)},
                 {"none", pattern({0, 2})}};
  origin.data.set("pred", at::tensor({1, 0, 1}), {"no", "prédateur"});
  origin.observed = {{"y", origin.data["y"]}};
  origin.constants = {{"centre", pattern({})}};
  origin.options = {.chains = 2,
                    .draws = 12,
                    .thin = 3,
                    .init = {{"sigma", pattern({})}},
                    .sampler = "nuts",
                    .metric = "dense",
                    .target_accept = 0.8,
                    .max_depth = 7,
                    .step_size = 0.1,
                    .inverse_metric = pattern({8}).abs()};
  state.groups = {{"log_likelihood", 2, 12, {{{"y", {3}}, source_of(pattern({2, 12, 3}, 800))}}},
                  {"prior", 1, 5, {{{"sigma"}, source_of(pattern({1, 5, 1}, 900))}}}};
  return state;
}

inline void expect_same_bits(const at::Tensor& actual, const at::Tensor& expected) {
  ASSERT_EQ(actual.sizes(), expected.sizes());
  ASSERT_EQ(actual.scalar_type(), expected.scalar_type());
  if (actual.numel() == 0) return;
  const at::Tensor a = actual.cpu().contiguous();
  const at::Tensor b = expected.cpu().contiguous();
  EXPECT_EQ(std::memcmp(a.const_data_ptr(), b.const_data_ptr(), a.nbytes()), 0);
}

inline void write_text(const fs::path& path, const std::string& text) {
  std::ofstream(path, std::ios::binary) << text;
}

/// Names that some format or other cannot hold, or that meet once they are changed.
inline std::vector<std::string> awkward_names() {
  return {"β",
          "a,b",
          "a_b",
          "say \"hi\"",
          "a/b",
          "../../out",
          "..",
          ".",
          "=1+1",
          "-x",
          "chain",
          "draw",
          "zarr.json",
          "lp__",
          "lp_",
          "__x",
          ".chain",
          "a.b",
          "a[1]",
          "line\nend",
          "a\\b",
          "\xFF",
          "β_dim_0",
          std::string(300, 'n'),
          std::string(301, 'n')};
}

inline FitState awkward_state() {
  std::vector<Variable> variables;
  for (const std::string& name : awkward_names()) variables.push_back({.name = name});
  variables[0] = {.name = "β", .shape = {2}, .labels = {{"=x", "\xFE"}}, .dims = {"../chain"}};
  const int64_t width = std::ssize(variables) + 1;
  return sampled_state(std::move(variables), pattern({2, 3, width}));
}

}  // namespace bayesgpu::test
