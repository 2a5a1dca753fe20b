#include <ATen/ops/zeros.h>
#include <bayesgpu/export.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/system.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>

#include "csrc/fit/fit_state.h"
#include "csrc/fit/wording.h"
#include "csrc/store/draft.h"
#include "csrc/store/rows.h"

namespace bayesgpu {
namespace {

namespace fs = std::filesystem;
using namespace store;
using Json = nlohmann::json;

constexpr std::string_view kFirstLine = "# inference_library = bayesgpu";
constexpr std::string_view kPrefix = "chain_";
// Readers ask for a version of CmdStan. This is the one whose layout the files have.
constexpr const char* kStanMajor = "2";
constexpr const char* kStanMinor = "37";

bool is_export(const fs::path& folder) {
  bool has_chain = false;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (!name.starts_with(kPrefix) || !fs::is_regular_file(file)) return false;
    if (name.ends_with("_config.json") || name.ends_with("_metric.json")) continue;
    std::string start(kFirstLine.size(), '\0');
    std::ifstream(file).read(start.data(), std::ssize(start));
    if (start != kFirstLine) return false;
    has_chain = true;
  }
  return has_chain;
}

std::string number(double value) {
  std::string text;
  append_number(value, "inf", text);
  return text;
}

class StanWriter {
 public:
  explicit StanWriter(const Fit& fit)
      : fit_(fit),
        info_(fit.info()),
        group_(fit.shown_group()),
        is_sampled_(fit.state().was_sampled() && group_.name == "posterior"),
        thin_(is_sampled_ ? fit.options().thin : 1) {
    if (is_sampled_) group_.quantities.pop_back();  // lp, which comes first here.
    renamed_ = respell(group_.quantities, stan_spelling, {});
    add_sampler_columns();
    for (const std::string& name : column_names(group_.quantities, ".", ".", "")) {
      header_.append(header_.empty() ? "" : ",").append(name);
    }
    for (const double variance : info_.inverse_metric_diagonal) {
      metric_.append(metric_.empty() ? "" : ", ").append(number(variance));
    }
  }

  const Renamed& renamed() const { return renamed_; }

  void write(const fs::path& folder) const {
    int64_t current = -1;
    std::unique_ptr<OutputFile> file;
    const auto advance_to = [&](int64_t chain) {
      while (current < chain) {
        if (file) {
          file->write(timing());
          file->close();
        }
        if (++current == group_.chains) return;
        file = std::make_unique<OutputFile>(folder / (stem(current) + ".csv"));
        file->write(preamble(current));
      }
    };
    write_rows(group_, "inf", [&](int64_t chain, std::string_view rows) {
      advance_to(chain);
      file->write(rows);
    });
    advance_to(group_.chains);
    write_companions(folder);
  }

 private:
  /// Readers need all seven. As in Stan, they are 0 for draws that the sampler did not make.
  void add_sampler_columns() {
    const SampleStats& stats = fit_.state().stats;
    const std::pair<const char*, at::Tensor> columns[] = {{"lp__", stats.lp},
                                                          {"accept_stat__", stats.acceptance_rate},
                                                          {"stepsize__", stats.step_size},
                                                          {"treedepth__", stats.tree_depth},
                                                          {"n_leapfrog__", stats.n_steps},
                                                          {"divergent__", stats.diverging},
                                                          {"energy__", stats.energy}};
    const at::Tensor zeros = at::zeros({}, at::kDouble).expand({group_.chains, group_.draws});
    auto place = group_.quantities.begin();
    for (const auto& [name, values] : columns) {
      const Quantity column{
          {name}, source_of((is_sampled_ && values.defined() ? values : zeros).unsqueeze(2))};
      place = group_.quantities.insert(place, column) + 1;
    }
  }

  /// Padded, so that the files sort in the order of their chains.
  std::string stem(int64_t chain) const {
    const std::string id = std::to_string(chain + 1);
    return std::string(kPrefix)
        .append(std::to_string(group_.chains).size() - id.size(), '0')
        .append(id);
  }

  std::string model_name() const {
    const ModelFile* file = fit_.model_file();
    return file != nullptr ? stan_spelling(fs::path(file->name).stem().string()) : "model";
  }

  double step_size(int64_t chain) const {
    if (!is_sampled_ || !fit_.state().has_chains() || group_.draws == 0) return 1;
    return fit_.state().stats.step_size[chain][-1].item<double>();
  }

  std::string preamble(int64_t chain) const {
    const std::pair<const char*, std::string> settings[] = {
        {"inference_library_version", version()},
        {"stan_version_major", kStanMajor},
        {"stan_version_minor", kStanMinor},
        {"stan_version_patch", "0"},
        {"model", model_name()},
        {"method", "sample"},
        // Stan counts the iterations before thinning.
        {"num_samples", std::to_string(group_.draws * thin_)},
        {"num_warmup", std::to_string(info_.warmup)},
        {"save_warmup", "false"},
        {"thin", std::to_string(thin_)},
        {"algorithm", "hmc"},
        {"engine", "nuts"},
        {"max_depth", std::to_string(info_.max_depth)},
        {"metric", "diag_e"},
        {"id", std::to_string(chain + 1)},
        {"seed", std::to_string(info_.seed)}};
    std::string text = std::string(kFirstLine) + '\n';
    for (const auto& [key, value] : settings) {
      text.append("# ").append(key).append(" = ").append(value).append("\n");
    }
    return text + header_ + "\n# Adaptation terminated\n# Step size = " + number(step_size(chain)) +
           "\n# Diagonal elements of inverse mass matrix:\n# " + (metric_.empty() ? "1" : metric_) +
           '\n';
  }

  std::string timing() const {
    const double warmup = info_.seconds.warmup;
    const double sampling = info_.seconds.sampling;
    return "# \n#  Elapsed Time: " + wording::fixed(warmup, 3) + " seconds (Warm-up)\n" +
           "#                " + wording::fixed(sampling, 3) + " seconds (Sampling)\n" +
           "#                " + wording::fixed(warmup + sampling, 3) + " seconds (Total)\n# \n";
  }

  /// CmdStanPy 2 takes the settings and the metric from these, and not from the comments.
  void write_companions(const fs::path& folder) const {
    std::string files;
    for (int64_t chain = 0; chain < group_.chains; ++chain) {
      files.append(chain == 0 ? "" : ",").append(stem(chain)).append(".csv");
      write_file(folder / (stem(chain) + "_metric.json"),
                 R"({"metric_type": "diag_e", "stepsize": )" + number(step_size(chain)) +
                     R"(, "inv_metric": [)" + metric_ + "]}\n");
    }
    Json config{{"stan_major_version", kStanMajor},
                {"stan_minor_version", kStanMinor},
                {"stan_patch_version", "0"},
                {"model_name", model_name()},
                {"id", 1}};
    config["random"]["seed"] = info_.seed;
    config["output"] = {{"file", files}, {"sig_figs", 17}};
    config["method"]["value"] = "sample";
    Json& sample = config["method"]["sample"] = {{"num_samples", group_.draws * thin_},
                                                 {"num_warmup", info_.warmup},
                                                 {"save_warmup", false},
                                                 {"thin", thin_},
                                                 {"num_chains", group_.chains}};
    sample["algorithm"]["value"] = "hmc";
    Json& hmc = sample["algorithm"]["hmc"];
    hmc["engine"]["value"] = "nuts";
    hmc["engine"]["nuts"]["max_depth"] = info_.max_depth;
    hmc["metric"]["value"] = "diag_e";
    write_file(folder / (stem(0) + "_config.json"), config.dump(2) + '\n');
  }

  const Fit& fit_;
  const RunInfo& info_;
  DrawGroup group_;
  bool is_sampled_;
  int64_t thin_;
  Renamed renamed_;
  std::string header_;
  std::string metric_;
};

}  // namespace

Renamed export_stan_csv(const Fit& fit, const fs::path& folder, const SaveOptions& options) {
  const StanWriter writer(fit);
  Draft(folder, {"an export to Stan CSV", /*is_folder=*/true, is_export}, options.force)
      .publish([&](const fs::path& path) { writer.write(path); });
  return writer.renamed();
}

}  // namespace bayesgpu
