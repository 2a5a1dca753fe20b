#include <bayesgpu/mcmc.h>
#include <sys/resource.h>

#include <csignal>

#include "csrc/store/manifest.h"
#include "tests/store/fixtures.h"
#include "tests/support/devices.h"

namespace bayesgpu::test {
namespace {

using testing::HasSubstr;

void expect_same(const Data& actual, const Data& expected) {
  ASSERT_EQ(actual.names(), expected.names());
  for (const std::string& name : expected.names()) {
    expect_same_bits(actual[name], expected[name]);
    EXPECT_EQ(actual.labels(name), expected.labels(name));
  }
}

auto fields(const Variable& v) {
  return std::tie(v.name, v.shape, v.kind, v.labels, v.dims, v.imputed);
}

auto fields(const RunInfo& i) {
  return std::tie(i.status, i.engine, i.device, i.metric, i.inverse_metric_diagonal, i.seed,
                  i.warmup, i.gradients, i.superchains, i.max_depth, i.target_accept, i.target_ess,
                  i.seconds.compile, i.seconds.warmup, i.seconds.sampling, i.seconds.total,
                  i.notices, i.warnings);
}

auto fields(const Options& o) {
  return std::tie(o.chains, o.draws, o.warmup, o.thin, o.seed, o.device, o.threads, o.engine,
                  o.sampler, o.metric, o.target_accept, o.max_depth, o.target_ess, o.max_draws,
                  o.step_size, o.progress);
}

void expect_same(const Fit& actual, const Fit& expected) {
  ASSERT_EQ(actual.groups(), expected.groups());
  for (const std::string& name : expected.groups()) {
    const Fit a = actual.group(name);
    const Fit b = expected.group(name);
    ASSERT_EQ(a.variables().size(), b.variables().size());
    for (size_t i = 0; i < b.variables().size(); ++i) {
      const Variable& variable = b.variables()[i];
      EXPECT_EQ(fields(a.variables()[i]), fields(variable));
      expect_same_bits(a.draws(variable.name), b.draws(variable.name));
    }
  }
  EXPECT_EQ(actual.summary().to_string(), expected.summary().to_string());
  EXPECT_EQ(fields(actual.info()), fields(expected.info()));
  EXPECT_EQ(fields(actual.options()), fields(expected.options()));
  expect_same(actual.data(), expected.data());
  expect_same(actual.constants(), expected.constants());
  expect_same(actual.state().origin.observed, expected.state().origin.observed);
}

void expect_format_1(const Fit& fit, at::Device device = at::kCPU) {
  const Fit expected(format_1_state(device));
  expect_same(fit, expected);
  ASSERT_NE(fit.model_file(), nullptr);
  EXPECT_EQ(fit.model_file()->bytes, expected.model_file()->bytes);
  EXPECT_EQ(fit.model_file()->name, "model.py");
  expect_same_bits(fit.options().init.at("sigma"), pattern({}));
  expect_same_bits(fit.options().inverse_metric.value_or(pattern({})), pattern({8}).abs());
}

void regression(Context& m, const Data& data) {
  const at::Tensor slope = m.sample("slope", Normal(0, 1), {"group"});
  const at::Tensor x = data["x"] - m.constant("centre", data["x"].mean());
  const at::Tensor mean = m.deterministic("mean", (slope.index({data["group"]}) * x).tanh());
  m.observe("log_y", Normal(mean, 1), data["y"].log());
}

Data regression_data() {
  Data data{{"x", pattern({5})}, {"y", pattern({5}).exp()}};
  data.set("group", at::tensor({0, 1, 1, 0, 1}), {"b", "a"});
  return data;
}

/// While it lives, no file can grow beyond this, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int);
};

class Stores : public OnDevice {
 protected:
  Scratch scratch;
  fs::path path = scratch / "fit";
};
BG_TEST_ON_DEVICES(Stores);

TEST_P(Stores, KeepEverything) {
  Fit(format_1_state(device())).save(path);
  expect_format_1(load_fit(path), device());
  load_fit(path).save(path, {.force = true});
  expect_format_1(load_fit(path), device());
  EXPECT_THAT(scratch.listing(), ElementsAre("fit"));
}

TEST_P(Stores, KeepARealFitAndItsVerdict) {
  const Data data = regression_data();
  const Fit fit =
      mcmc(regression, data, {.chains = 130, .seed = 1, .device = GetParam(), .output = path});
  const Fit loaded = load_fit(path);
  expect_same(loaded, fit);
  EXPECT_TRUE(loaded.converged());
  EXPECT_GT(loaded.info().superchains, 0);
  EXPECT_EQ(loaded.info().inverse_metric_diagonal.size(), 2U);
  expect_same(loaded.data(), data);
  expect_same_bits(loaded.constants()["centre"], data["x"].mean());
  expect_same_bits(loaded.state().origin.observed["log_y"], data["y"].log());
  EXPECT_NE(fit.model(), nullptr);
  expect_error([&] { loaded.model(); }, {"no model"});
  if (!device().is_cpu()) return;
  for (const char* key : {"slope[1]", "mean[3]", "lp"}) {
    const auto bits = [&](const Fit& which) {
      const EntrySummary e = which.summary()[key];
      return std::vector{e.mean, e.sd, e.mcse_mean, e.q2_5, e.ess_bulk, e.ess_tail, e.nested_rhat};
    };
    EXPECT_EQ(bits(loaded), bits(fit));
  }
}

TEST_P(Stores, HoldDrawsInSeveralChunks) {
  // Three chains make two chunks of whole chains, and a long chain two chunks of its own. In both
  // the last one is padded.
  for (const auto& [chains, draws] : {std::pair<int64_t, int64_t>{3, 7}, {1, 23}}) {
    constexpr int64_t kWide = 100'000;
    const at::Tensor values = pattern({chains, draws, kWide}).to(device());
    int64_t largest = 0;
    const auto source = [&](const DrawBlock& block) {
      largest = std::max(largest, block.chains * block.draws);
      return block.of(values);
    };
    Fit(FitState{.groups = {{"predictions", chains, draws, {{{"y", {4, kWide / 4}}, source}}}}})
        .save(path, {.force = true});
    EXPECT_LT(largest, chains * draws);
    expect_same_bits(load_fit(path).draws("y").flatten(2), values);
  }
}

class Store : public testing::Test {
 protected:
  void SetUp() override { fit.save(path); }

  void replace_in(const char* file, const std::string& from, const std::string& to) const {
    std::string text = read_bytes(path / file);
    write_text(path / file, text.replace(text.find(from), from.size(), to));
  }

  /// As a careless program might, with the checksum to match.
  void rewrite_manifest(const std::function<void(store::Manifest&)>& change) const {
    fit.save(path, {.force = true});
    store::Json root = store::read_metadata(path);
    store::Manifest manifest = store::read_manifest(root["attributes"]);
    change(manifest);
    store::write_manifest(manifest, root["attributes"]);
    write_text(path / "zarr.json", root.dump());
  }

  void expect_refusal(const std::vector<std::string>& parts) const {
    expect_error([&] { load_fit(path); }, parts);
  }

  Scratch scratch;
  fs::path path = scratch / "fit";
  Fit fit{format_1_state()};
};

TEST_F(Store, OfFormat1StillOpens) {
  const Fit old = load_fit("tests/store/format_1.zarr");
  expect_format_1(old);
  EXPECT_NE(old.model(), nullptr);
}

TEST_F(Store, NeedsNoPosterior) {
  FitState state = format_1_state();
  const Fit prior(FitState{.origin = state.origin, .groups = {state.groups[1]}});
  prior.save(path, {.force = true});
  const Fit loaded = load_fit(path);
  expect_same(loaded, prior);
  EXPECT_EQ(loaded.summary()["sigma"].mean, pattern({5}, 900).mean().item<double>());
  EXPECT_THAT(loaded.summary().to_string(), testing::Not(HasSubstr("onverged")));
  expect_error([&] { loaded.stats(); }, {"no sample statistics"});
  expect_error([&] { loaded.group("posterior"); }, {"posterior", "prior"});
}

TEST_F(Store, DoesNotRunItsModelFile) {
  FitState state = format_1_state();
  state.origin.model_file = std::make_shared<const ModelFile>(ModelFile{"bad.py", "def model(:"});
  Fit(state).save(path, {.force = true});
  const Fit loaded = load_fit(path);
  expect_same(loaded, fit);
  EXPECT_THROW(loaded.model(), std::invalid_argument);
}

TEST_F(Store, KeepsAnyName) {
  FitState state = awkward_state();
  for (const std::string& name : awkward_names()) {
    state.origin.data.set(name, at::tensor({0}), {name});
    state.origin.constants.set(name, pattern({2}));
  }
  const Fit awkward(state);
  awkward.save(path, {.force = true});
  expect_same(load_fit(path), awkward);
  EXPECT_THAT(scratch.listing(), ElementsAre("fit"));
  EXPECT_EQ(read_bytes(path / "posterior/a_b/c.0.0").size(), 48U);
  EXPECT_THAT(read_bytes(path / "posterior/a_b_2/zarr.json"), HasSubstr(R"("long_name":"a/b")"));
}

TEST_F(Store, ReplacesOnlyAFitAndOnlyByForce) {
  expect_error([&] { fit.save(path); }, {"exists", "`force`"});
  write_text(scratch / "data.csv", "x\n1\n");
  fs::create_directory(scratch / "other");
  write_text(scratch / "other" / "zarr.json", R"({"zarr_format": 3, "attributes": {}})");
  write_text(path / "notes.txt", "mine");
  for (const char* name : {"data.csv", "other", "fit", "fit/posterior", "."}) {
    expect_error([&] { fit.save(scratch / name, {.force = true}); }, {"not just a fit"});
  }
  EXPECT_EQ(read_bytes(scratch / "data.csv"), "x\n1\n");
  EXPECT_EQ(read_bytes(path / "notes.txt"), "mine");

  fs::create_directory(scratch / "empty");
  fit.save(scratch / "empty/");
  fs::create_directory_symlink("empty", scratch / "link");
  Fit(awkward_state()).save(scratch / "link", {.force = true});
  EXPECT_EQ(load_fit(scratch / "empty").draw_count(), 3);
  EXPECT_THAT(scratch.listing(), ElementsAre("data.csv", "empty", "fit", "link", "other"));
}

TEST_F(Store, SurvivesAFullDisk) {
  // The first limit stops a chunk, and the second the root's metadata.
  for (const rlim_t bytes : {1000, 4000}) {
    const FileSizeLimit limit(bytes);
    EXPECT_THROW(fit.save(path, {.force = true}), std::runtime_error);
    EXPECT_THROW(fit.save(scratch / "new"), std::runtime_error);
  }
  EXPECT_THAT(scratch.listing(), ElementsAre("fit"));
  expect_format_1(load_fit(path));
}

TEST_F(Store, WouldSurviveACrash) {
  FitState state = format_1_state();
  bool has_looked = false;
  // Called with most of the new store written, so this sees what a crash would leave.
  DrawSource& source = state.groups[1].quantities[0].source;
  source = [&, original = source](const DrawBlock& block) {
    expect_format_1(load_fit(path));
    const fs::path remains = scratch / scratch.listing().begin()->c_str() / "new";
    has_looked = fs::exists(remains / "posterior");
    expect_error([&] { load_fit(remains); }, {"no zarr.json"});
    return original(block);
  };
  Fit(state).save(path, {.force = true});
  EXPECT_TRUE(has_looked);
}

TEST_F(Store, IsCheckedBeforeSampling) {
  // This many iterations would take hours.
  const auto sample = [&](const fs::path& output) {
    mcmc(regression, regression_data(), {.warmup = 1'000'000'000, .output = output});
  };
  expect_error([&] { sample(path); }, {"exists"});
  expect_error([&] { sample(scratch / "no/such/fit"); }, {"No such file", "no/such/fit"});
  expect_error([&] { sample(path / "zarr.json/fit"); }, {"Not a directory"});
}

TEST_F(Store, ThatCannotBeWrittenDoesNotLoseTheFit) {
  const FileSizeLimit limit(100);
  try {
    mcmc(regression, regression_data(),
         {.draws = 3, .warmup = 0, .engine = "autograd", .output = scratch / "new"});
    ADD_FAILURE() << "no error";
  } catch (const SaveError& error) {
    EXPECT_THAT(error.what(), HasSubstr("not saved"));
    EXPECT_EQ(error.fit().draw_count(), 3);
  }
}

TEST_F(Store, IsRefusedIfAnyFileThatItNeedsIsCutOrMissing) {
  int damaged = 0;
  for (const char* array :
       {"posterior/B", "posterior/twice", "sample_stats/diverging", "prior/sigma",
        "constant_data/N", "observed_data/y", "bayesgpu_inputs/model_file"}) {
    const std::vector<fs::path> files(fs::directory_iterator(path / array), {});
    for (const fs::path& file : files) {
      const std::string whole = read_bytes(file);
      write_text(file, whole.substr(0, whole.size() - 1));
      expect_refusal({"damaged", array});
      fs::remove(file);
      expect_refusal({"damaged", array, "No such file"});
      write_text(file, whole);
      ++damaged;
    }
  }
  EXPECT_EQ(damaged, 14);
  expect_format_1(load_fit(path));
}

TEST_F(Store, IsRefusedIfItWasEdited) {
  std::string chunk = read_bytes(path / "posterior/B/c.0.0.0.0");
  chunk[100] ^= 1;
  write_text(path / "posterior/B/c.0.0.0.0", chunk);
  expect_refusal({"posterior/B/c.0.0.0.0", "changed"});
  replace_in("posterior/B/zarr.json", R"("shape":[2,)", R"("shape":[2000000000000,)");
  expect_refusal({"shape", "posterior/B/zarr.json"});
  replace_in("zarr.json", "4321", "4322");
  expect_refusal({"manifest", "changed"});
  replace_in("zarr.json", R"("bayesgpu_format":1)", R"("bayesgpu_format":3)");
  expect_refusal({"version \"3\"", "newer bayesgpu"});
  write_text(path / "zarr.json", std::string(100'000, '[') + std::string(100'000, ']'));
  expect_refusal({"nested"});
  write_text(path / "zarr.json", "");
  expect_refusal({"zarr.json", "cut short"});
  write_text(path / "zarr.json", "[1]");
  expect_refusal({"did not write"});
  expect_error([&] { load_fit(path / "zarr.json"); }, {"is a file"});
  expect_error([&] { load_fit(scratch / "absent"); }, {"No such file"});
}

TEST_F(Store, IsRefusedIfItsManifestIsWrong) {
  using store::Manifest;
  rewrite_manifest([](Manifest& m) { m.data[0].array.shape = {1LL << 40, 1LL << 40}; });
  expect_refusal({"impossible shape"});
  rewrite_manifest([](Manifest& m) { m.data[0].array.group = ".."; });
  expect_refusal({"outside"});
  rewrite_manifest([](Manifest& m) { m.groups[0].variables[2].variable.labels[0].pop_back(); });
  expect_refusal({"contradicts", "\"B\""});
  rewrite_manifest([](Manifest& m) { m.groups[1].variables.pop_back(); });
  expect_refusal({"reached_max_treedepth"});
  rewrite_manifest([](Manifest& m) { m.groups.clear(); });
  expect_refusal({"groups"});
  // A terabyte, on which the manifest and the metadata agree.
  rewrite_manifest([](Manifest& m) {
    m.data[0].array.shape = {1LL << 37};
    m.data[0].array.chunk_rows = 1LL << 37;
  });
  replace_in("observed_data/y/zarr.json", "[3]", "[137438953472]");
  replace_in("observed_data/y/zarr.json", "[3]", "[137438953472]");
  expect_refusal({"has 24 bytes"});
}

}  // namespace
}  // namespace bayesgpu::test
