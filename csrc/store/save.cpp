#include "csrc/store/save.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/store.h>
#include <bayesgpu/system.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <map>
#include <set>

#include "csrc/fit/fit_state.h"
#include "csrc/scope/log_density.h"
#include "csrc/store/draft.h"
#include "csrc/store/manifest.h"
#include "csrc/store/names.h"

namespace bayesgpu::store {
namespace {

namespace fs = std::filesystem;

using Labels = std::vector<std::string>;
using Spellings = std::map<std::string, std::string>;

/// Holds what ArviZ has no group for.
constexpr const char* kInputsGroup = "bayesgpu_inputs";

/// A store of ours, whole or not, to which nobody has added anything.
bool is_fit(const fs::path& folder) try {
  const Json root = read_metadata(folder);
  const Json& nodes = root.at("consolidated_metadata").at("metadata");
  return root.at("attributes").contains(kFormatAttribute) &&
         std::ranges::all_of(fs::directory_iterator(folder), [&](const fs::path& entry) {
           return entry.filename() == kMetadataFile || nodes.contains(entry.filename().string());
         });
} catch (const std::exception&) {
  return false;
}

constexpr OutputKind kFit{"a fit", /*is_folder=*/true, is_fit};

Json provenance() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  char created[32];
  std::strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%S+00:00", gmtime_r(&now, &utc));
  return {{"created_at", created},
          {"inference_library", "bayesgpu"},
          {"inference_library_version", version()}};
}

bool has_same_bits(const at::Tensor& a, const at::Tensor& b) {
  return a.scalar_type() == b.scalar_type() && a.sizes() == b.sizes() && a.numel() > 0 &&
         std::memcmp(a.cpu().const_data_ptr(), b.cpu().const_data_ptr(), a.nbytes()) == 0;
}

/// One group, in which arrays and dimensions share one set of names.
class GroupWriter {
 public:
  /// `spellings` gives the array's name for each of `variables`.
  GroupWriter(ZarrWriter& zarr, std::string group, const Json& attributes,
              const std::vector<std::string>& variables, const Spellings& spellings)
      : zarr_(zarr), group_(std::move(group)), spellings_(spellings) {
    zarr_.add_group(group_, attributes);
    for (const std::string& name : variables) taken_.insert(spellings.at(name));
  }

  void add_coordinate(const std::string& dimension, int64_t length, const Labels& labels = {}) {
    const ArrayNaming naming{group_, dimension, {dimension}};
    if (labels.empty()) {
      zarr_.add_array(naming, at::arange(length, at::kLong));
    } else {
      zarr_.add_strings(naming, labels);
    }
  }

  ArrayRecord add_draws(const DrawGroup& group, const Quantity& quantity) {
    ArrayNaming naming = name_with_coordinates(quantity.variable);
    naming.dimensions.insert(naming.dimensions.begin(), {"chain", "draw"});
    std::vector<int64_t> shape = quantity.variable.shape;
    shape.insert(shape.begin(), {group.chains, group.draws});
    return zarr_.add_array(naming, quantity.dtype, shape, quantity.source);
  }

  /// With the dimensions of `variable`, so that it lines up with draws of the same.
  ArrayRecord add_observed(const Variable& variable, const at::Tensor& values,
                           const Labels& levels) {
    return add(name_with_coordinates(variable), values, levels);
  }

  /// Without coordinates, which would be as large as the columns of a table.
  ArrayRecord add_plain(const std::string& name, const at::Tensor& values,
                        const Labels& levels = {}) {
    ArrayNaming naming = name_array(name);
    for (int64_t axis = 0; axis < values.dim(); ++axis) {
      naming.dimensions.push_back(claim(default_dimension(naming.name, axis), taken_));
    }
    return add(std::move(naming), values, levels);
  }

 private:
  static std::string default_dimension(const std::string& array, int64_t axis) {
    return array + "_dim_" + std::to_string(axis);
  }

  ArrayNaming name_array(const std::string& name) {
    // A constant may be named like a column.
    const std::string& spelled = spellings_.at(name);
    ArrayNaming naming{group_, written_.insert(name).second ? spelled : claim(spelled, taken_)};
    if (naming.name != name) naming.attributes["long_name"] = name;
    return naming;
  }

  ArrayNaming name_with_coordinates(const Variable& variable) {
    ArrayNaming naming = name_array(variable.name);
    for (size_t axis = 0; axis < variable.shape.size(); ++axis) {
      const bool is_named = axis < variable.dims.size() && !variable.dims[axis].empty();
      const std::string wanted =
          is_named ? zarr_spelling(variable.dims[axis]) : default_dimension(naming.name, axis);
      const Labels labels = axis < variable.labels.size() ? variable.labels[axis] : Labels();
      std::string& dimension = dimensions_[{wanted, variable.shape[axis], labels}];
      if (dimension.empty() || std::ranges::count(naming.dimensions, dimension) > 0) {
        naming.dimensions.push_back(claim(wanted, taken_));
        add_coordinate(naming.dimensions.back(), variable.shape[axis], labels);
        if (dimension.empty()) dimension = naming.dimensions.back();
      } else {
        naming.dimensions.push_back(dimension);
      }
    }
    return naming;
  }

  ArrayRecord add(ArrayNaming naming, const at::Tensor& values, const Labels& levels) {
    if (!levels.empty()) naming.attributes["levels"] = levels;
    return zarr_.add_array(naming, values);
  }

  ZarrWriter& zarr_;
  std::string group_;
  const Spellings& spellings_;
  std::set<std::string> taken_{"chain", "draw"};
  std::set<std::string> written_;
  std::map<std::tuple<std::string, int64_t, Labels>, std::string> dimensions_;
};

class FitWriter {
 public:
  FitWriter(const FitState& state, const fs::path& root)
      : state_(state), origin_(state.origin), groups_(state.all_groups()), zarr_(root) {
    // One spelling for all groups, since ArviZ matches their variables by name.
    std::vector<std::string> names;
    const auto add = [&](const std::vector<std::string>& more) {
      names.insert(names.end(), more.begin(), more.end());
    };
    for (const DrawGroup& group : groups_) add(names_in(group));
    for (const Data* data : {&origin_.observed, &origin_.data, &origin_.constants}) {
      add(data->names());
    }
    spellings_ = spell_all(names, zarr_spelling, {"chain", "draw"});
  }

  void write() {
    manifest_.sampled = state_.was_sampled();
    manifest_.approximate = state_.was_sampled() && !state_.has_chains();
    manifest_.info = state_.info;
    manifest_.options = origin_.options;
    for (const DrawGroup& group : groups_) write_draws(group);
    write_observed_data();
    write_constant_data();
    write_inputs();
    Json attributes = provenance_;
    write_manifest(manifest_, attributes);
    zarr_.finish(attributes);
  }

 private:
  static std::vector<std::string> names_in(const DrawGroup& group) {
    std::vector<std::string> names;
    names.reserve(group.quantities.size());
    for (const Quantity& quantity : group.quantities) names.push_back(quantity.variable.name);
    return names;
  }

  void write_draws(const DrawGroup& group) {
    GroupWriter writer(zarr_, zarr_spelling(group.name), provenance_, names_in(group), spellings_);
    writer.add_coordinate("chain", group.chains);
    writer.add_coordinate("draw", group.draws);
    GroupRecord record{group.name, group.chains, group.draws};
    for (const Quantity& quantity : group.quantities) {
      record.variables.push_back({quantity.variable, writer.add_draws(group, quantity)});
    }
    manifest_.groups.push_back(std::move(record));
  }

  /// The variable that has draws of an observed site, if any has its shape.
  Variable describe_observed(const std::string& name, const at::Tensor& values) const {
    for (const DrawGroup& group : groups_) {
      for (const Quantity& quantity : group.quantities) {
        const Variable& variable = quantity.variable;
        if (variable.name == name && values.sizes().equals(variable.shape)) return variable;
      }
    }
    return {name, values.sizes().vec()};
  }

  void write_observed_data() {
    const std::vector<std::string> names = origin_.observed.names();
    if (names.empty()) return;
    GroupWriter writer(zarr_, "observed_data", provenance_, names, spellings_);
    for (const std::string& name : names) {
      const at::Tensor values = origin_.observed[name];
      const bool is_column =
          origin_.data.contains(name) && has_same_bits(values, origin_.data[name]);
      const Labels levels = is_column ? origin_.data.labels(name) : Labels();
      const ArrayRecord array =
          writer.add_observed(describe_observed(name, values), values, levels);
      manifest_.observed.push_back({name, {}, array});
      if (is_column) manifest_.data.push_back({name, levels, array});
    }
  }

  void write_constant_data() {
    std::vector<std::string> columns = origin_.data.names();
    for (const TensorRecord& observed : manifest_.data) std::erase(columns, observed.name);
    std::vector<std::string> names = origin_.constants.names();
    names.insert(names.end(), columns.begin(), columns.end());
    if (names.empty()) return;
    GroupWriter writer(zarr_, "constant_data", provenance_, names, spellings_);
    for (const std::string& name : columns) {
      const Labels& levels = origin_.data.labels(name);
      manifest_.data.push_back({name, levels, writer.add_plain(name, origin_.data[name], levels)});
    }
    for (const std::string& name : origin_.constants.names()) {
      manifest_.constants.push_back({name, {}, writer.add_plain(name, origin_.constants[name])});
    }
  }

  void write_inputs() {
    const Options& options = origin_.options;
    if (!origin_.model_file && options.init.empty() && !options.inverse_metric) return;
    std::vector<std::string> names{"model_file", "inverse_metric"};
    for (const auto& start : options.init) names.push_back("init_" + start.first);
    const Spellings spellings = spell_all(names, zarr_spelling, {});
    GroupWriter writer(zarr_, kInputsGroup, provenance_, names, spellings);
    if (const auto& file = origin_.model_file) {
      const at::Tensor bytes = at::empty({std::ssize(file->bytes)}, at::kByte);
      std::ranges::copy(file->bytes, bytes.mutable_data_ptr<uint8_t>());
      // The folders above it say nothing of the fit, and something of its author.
      manifest_.model = {fs::path(file->name).filename(), file->dim,
                         writer.add_plain("model_file", bytes)};
    }
    for (const auto& [name, values] : options.init) {
      manifest_.init.push_back(
          {name, {}, writer.add_plain("init_" + name, values.to(at::kDouble))});
    }
    if (options.inverse_metric) {
      manifest_.inverse_metric =
          writer.add_plain("inverse_metric", options.inverse_metric->to(at::kDouble));
    }
  }

  const FitState& state_;
  const Origin& origin_;
  std::vector<DrawGroup> groups_;
  ZarrWriter zarr_;
  Json provenance_ = provenance();
  Spellings spellings_;
  Manifest manifest_;
};

}  // namespace

void check_output(const Options& options, double bytes) {
  if (!options.output.empty()) Draft(options.output, kFit, options.force).require_room(bytes);
}

void save_to_output(const Fit& fit) try {
  const Options& options = fit.options();
  if (!options.output.empty()) fit.save(options.output, {.force = options.force});
} catch (const std::exception& error) {
  throw SaveError("The fit was not saved. " + message_of(error), fit);
}

}  // namespace bayesgpu::store

void bayesgpu::Fit::save(const std::filesystem::path& path, const SaveOptions& options) const {
  store::Draft(path, store::kFit, options.force).publish([&](const std::filesystem::path& root) {
    store::FitWriter(state(), root).write();
  });
}
