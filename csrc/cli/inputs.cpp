#include "csrc/cli/inputs.h"

#include <bayesgpu/load_model.h>
#include <bayesgpu/read_data.h>
#include <bayesgpu/store.h>

#include <sstream>

namespace bayesgpu::cli {
namespace {

bool opens_with(const std::string& text, char bracket) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string::npos && text[first] == bracket;
}

/// A bare array, or an object with one array, or with CmdStan's "inv_metric" among others.
at::Tensor read_metric(const std::string& text) {
  const Data data = opens_with(text, '[')   ? parse_json_data(R"({"inv_metric": )" + text + '}')
                    : opens_with(text, '{') ? parse_json_data(text)
                                            : read_data(text);
  const std::vector<std::string> names = data.names();
  return data[names.size() == 1 ? names.front() : "inv_metric"];
}

void add_categorical(const std::string& text, ReadOptions& options) {
  const size_t equals = text.find('=');
  const std::string column = text.substr(0, equals);
  const std::string levels = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (!options.categorical.emplace(column, split_list(levels)).second) {
    throw std::invalid_argument("got \"" + column + "\" twice. Give each column once.");
  }
}

}  // namespace

Model ModelInput::load() const { return load_model(path, dim); }

Data DataInput::read() const { return read_data(paths, options); }

Fit FitInput::load() const {
  const Fit fit = load_fit(path);
  return group ? fit.group(*group) : fit;
}

const ModelInput& add_model(Flags& flags) {
  auto& model = flags.variable<ModelInput>();
  flags
      .add("MODEL", "", "TorchScript source or a saved module. It is code, and is run.", model.path)
      .count = Flag::Count::kRequired;
  flags.add("--dim", "N", "The length of the vector that a saved log density takes", model.dim);
  return model;
}

const DataInput& add_data(Flags& flags) {
  auto& data = flags.variable<DataInput>();
  ReadOptions& options = data.options;
  flags.section("Data");
  flags.add("--data", "FILE", "A CSV or JSON file; repeat it to merge several", data.paths).count =
      Flag::Count::kRepeated;
  flags
      .add_call("--categorical", "COLUMN[=a,b]",
                "Reads a column as categories, in this order; may be repeated",
                [&options](const std::string& text) { add_categorical(text, options); })
      .count = Flag::Count::kRepeated;
  flags
      .add_call("--missing", "TEXT", "Stands for a missing value, in place of NA; may be repeated",
                [&options, &is_given = flags.variable<bool>()](const std::string& text) {
                  if (!std::exchange(is_given, true)) options.missing = {""};
                  options.missing.push_back(text);
                })
      .count = Flag::Count::kRepeated;
  flags.add("--encoding", "NAME", "Such as windows-1252 or UTF-16 [UTF-8]", options.encoding);
  flags.add("--delimiter", "CHAR", "Between the cells, such as ';' or tab", options.delimiter);
  flags.add("--decimal", "CHAR", "The decimal mark, '.' or ','", options.decimal);
  flags.add("--header-line", "N", "The line that names the columns, from 1", options.header_line);
  flags.section("");
  return data;
}

const FitInput& add_fit(Flags& flags) {
  auto& fit = flags.variable<FitInput>();
  flags.add("FIT", "", "A folder that --output made", fit.path).count = Flag::Count::kRequired;
  flags.add("--group", "NAME", "Another group of draws than the first, such as sample_stats",
            fit.group);
  return fit;
}

const std::filesystem::path& add_fit_to_run(Flags& flags) {
  auto& path = flags.variable<std::filesystem::path>();
  flags.add("FIT", "", "A folder that --output made. Its model file is code, and is run.", path)
      .count = Flag::Count::kRequired;
  return path;
}

void add_placement(Flags& flags, std::string& device, std::optional<int64_t>& threads) {
  flags.add("--device", "NAME", "auto, cpu, cuda or cuda:N [auto]", device);
  flags.add("--threads", "N", "[one for each core]", threads);
}

void add_engine(Flags& flags, std::string& engine) {
  flags.add("--engine", "NAME", "auto, compiled (no fallback) or autograd [auto]", engine);
}

void add_init(Flags& flags, Init& init) {
  flags.add_call("--init", "JSON", R"(Values, as {"sigma": 1} or a file; or pathfinder [random])",
                 [&init](const std::string& text) {
                   const bool is_method = text == "pathfinder" || text == "random";
                   init = is_method ? Init(text.c_str()) : Init(read_values(text));
                 });
}

void add_evaluation(Flags& flags, Options& options) {
  flags.add("--device", "NAME", "auto, cpu, cuda or cuda:N [auto]", options.device);
  add_engine(flags, options.engine);
}

void add_output(Flags& flags, std::filesystem::path& output, bool& force) {
  flags.add("--output", "FIT", "Saves the fit as a Zarr store, which ArviZ opens", output);
  flags.add("--force", "", "Lets --output replace an earlier fit", force);
}

void add_sampling(Flags& flags, Options& options) {
  flags.section("Sampling");
  flags.add("--chains", "N", "[16 on a CPU, hundreds on a GPU]", options.chains);
  flags.add("--draws", "N", "Kept draws of each chain [until converged]", options.draws);
  flags.add("--warmup", "N", "Iterations of each chain [until settled]", options.warmup);
  flags.add("--thin", "N", "Keeps one iteration in this many [1]", options.thin);
  flags.add("--seed", "N", "[a fresh one]", options.seed);
  add_init(flags, options.init);
  flags.add("--threads", "N", "[one for each core]", options.threads);
  flags.add("--sampler", "NAME", "auto, nuts, hmc, or without gradients rwmh or slice [auto]",
            options.sampler);
  flags.add("--metric", "NAME", "auto, diagonal, low_rank or dense [auto]", options.metric);
  flags.add("--target-accept", "P", "The step size's acceptance rate [0.8 for nuts]",
            options.target_accept);
  flags.add("--max-depth", "N", "Of a trajectory's tree [10]", options.max_depth);
  flags.add("--trajectory-length", "X", "The longest of hmc, in posterior sds [learned]",
            options.trajectory_length);
  flags.add("--target-ess", "N", "That every parameter needs [1000, or 400 with --draws]",
            options.target_ess);
  flags.add("--precision", "NAME", "float64, or float32 on rows of data while accurate [float64]",
            options.precision);
  flags.add("--max-draws", "N", "Where the automatic stop gives up [10000]", options.max_draws);
  flags.add("--step-size", "X", "Where warm-up starts from", options.step_size);
  flags.add_call(
      "--inverse-metric", "JSON", "Likewise: a vector or a matrix, or a file",
      [&options](const std::string& text) { options.inverse_metric = read_metric(text); });
  flags.add_call("--no-progress", "", "Shows no progress bar",
                 [&options](const std::string&) { options.progress = false; });
  flags.section("");
}

std::map<std::string, at::Tensor> read_values(const std::string& json_or_path) {
  const Data data =
      opens_with(json_or_path, '{') ? parse_json_data(json_or_path) : read_data(json_or_path);
  std::map<std::string, at::Tensor> values;
  for (const std::string& name : data.names()) {
    if (!data.labels(name).empty()) {
      throw std::invalid_argument('"' + name + "\" holds text. Give numbers.");
    }
    values[name] = data[name];
  }
  return values;
}

std::vector<std::string> split_list(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

}  // namespace bayesgpu::cli
