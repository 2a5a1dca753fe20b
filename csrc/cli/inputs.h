#pragma once
#include <bayesgpu/data.h>
#include <bayesgpu/fit.h>
#include <bayesgpu/model.h>
#include <bayesgpu/options.h>
#include <bayesgpu/read_options.h>

#include <map>
#include <string>

#include "csrc/cli/command.h"

// Sets of flags that several commands take.

namespace bayesgpu::cli {

struct ModelInput {
  std::filesystem::path path;
  std::optional<int64_t> dim;

  Model load() const;
};

struct DataInput {
  std::vector<std::filesystem::path> paths;
  ReadOptions options;

  Data read() const;
};

struct FitInput {
  std::filesystem::path path;
  std::optional<std::string> group;

  Fit load() const;
};

/// MODEL and --dim.
const ModelInput& add_model(Flags& flags);
/// --data and every field of ReadOptions, under their own heading.
const DataInput& add_data(Flags& flags);
/// FIT and --group.
const FitInput& add_fit(Flags& flags);
/// FIT, for a command that runs the model file in it.
const std::filesystem::path& add_fit_to_run(Flags& flags);

/// --device and --threads.
void add_placement(Flags& flags, std::string& device, std::optional<int64_t>& threads);
/// --engine.
void add_engine(Flags& flags, std::string& engine);
/// --init.
void add_init(Flags& flags, Init& init);
/// --device and --engine.
void add_evaluation(Flags& flags, Options& options);
/// --output and --force.
void add_output(Flags& flags, std::filesystem::path& output, bool& force);
inline void add_output(Flags& flags, Options& options) {
  add_output(flags, options.output, options.force);
}
/// Every other field of Options.
void add_sampling(Flags& flags, Options& options);

/// Named arrays of numbers, from a JSON object or else the path of a file that holds one.
std::map<std::string, at::Tensor> read_values(const std::string& json_or_path);

/// Splits at commas.
std::vector<std::string> split_list(const std::string& text);

}  // namespace bayesgpu::cli
