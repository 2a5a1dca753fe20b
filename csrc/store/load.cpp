#include <ATen/ops/empty.h>
#include <bayesgpu/load_model.h>
#include <bayesgpu/store.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <limits>
#include <set>

#include "csrc/fit/fit_state.h"
#include "csrc/io/text.h"
#include "csrc/store/manifest.h"

namespace bayesgpu {
namespace {

namespace fs = std::filesystem;
using namespace store;

/// Draws that the verdict does not need are left on the disk once this many bytes have been read.
constexpr int64_t kEagerBytes = int64_t{1} << 30;

/// Runs `read`, and words any failure as that of a damaged store.
template <class Read>
auto or_damaged(const fs::path& path, const Read& read) {
  std::string cause;
  try {
    return read();
  } catch (const Json::exception&) {
    cause = "its zarr.json lacks something that a fit has";
  } catch (const std::logic_error& error) {
    cause = error.what();
  } catch (const c10::Error& error) {
    throw std::runtime_error(
        c10::str("Cannot load the fit ", path, ": ", error.what_without_backtrace()));
  }
  io::fail("The fit ", path, " is damaged or was altered: ", cause,
           ". Copy it again, whole, or fit the model again.");
}

void require(bool condition, const std::string& name) {
  if (!condition) io::fail("its manifest contradicts itself about ", io::in_quotes(name));
}

class FitReader {
 public:
  explicit FitReader(const fs::path& path) : path_(path), root_(fs::absolute(path)) {}

  FitState read(const Manifest& manifest) {
    const size_t sampled = manifest.sampled ? 2 : 0;
    require(manifest.groups.size() >= std::max<size_t>(sampled, 1), "groups");
    for (const GroupRecord& group : manifest.groups) check(group);
    state_.info = manifest.info;
    if (manifest.sampled) {
      read_stats(manifest.groups[1], manifest.approximate);
      read_posterior(manifest.groups[0]);
    }
    for (size_t i = sampled; i < manifest.groups.size(); ++i) read_group(manifest.groups[i]);
    read_origin(manifest);
    return std::move(state_);
  }

 private:
  static void check(const GroupRecord& group) {
    constexpr int64_t kMaxDraws = std::numeric_limits<int32_t>::max();
    require(group.chains > 0 && group.draws >= 0 && group.draws <= kMaxDraws / group.chains,
            group.name);
    std::set<std::string> names;
    for (const auto& [variable, array] : group.variables) {
      const std::vector<int64_t>& shape = array.shape;
      require(shape.size() >= 2 && shape[0] == group.chains && shape[1] == group.draws &&
                  variable.labels.size() <= shape.size() - 2 && names.insert(variable.name).second,
              variable.name);
      for (size_t axis = 0; axis < variable.labels.size(); ++axis) {
        const int64_t count = std::ssize(variable.labels[axis]);
        require(count == 0 || count == shape[axis + 2], variable.name);
      }
    }
  }

  static Variable variable_of(const VariableRecord& record) {
    Variable variable = record.variable;
    variable.shape.assign(record.array.shape.begin() + 2, record.array.shape.end());
    return variable;
  }

  at::Tensor read_tensor(const ArrayRecord& record) const {
    return StoredArray(root_, record).read();
  }

  DrawSource open_draws(const ArrayRecord& record) {
    const auto array = std::make_shared<const StoredArray>(root_, record);
    if (array->bytes() <= eager_bytes_left_) {
      eager_bytes_left_ -= array->bytes();
      return source_of(array->read({0, record.shape[0], 0, record.shape[1]}));
    }
    return [array, path = path_](const DrawBlock& block) {
      return or_damaged(path, [&] { return array->read(block); });
    };
  }

  void read_stats(const GroupRecord& group, bool only_lp) {
    for (const auto& [name, member, dtype] : kSampleStatistics) {
      if (only_lp && member != &SampleStats::lp) continue;
      const auto found = std::ranges::find(
          group.variables, name, [](const VariableRecord& record) { return record.variable.name; });
      require(found != group.variables.end() && found->array.dtype == dtype &&
                  found->array.shape.size() == 2,
              name);
      state_.stats.*member = read_tensor(found->array);
    }
  }

  void read_posterior(const GroupRecord& group) {
    const int64_t superchains = state_.info.superchains;
    require(state_.stats.lp.sizes().equals({group.chains, group.draws}) && superchains >= 0 &&
                superchains <= group.chains,
            group.name);
    std::vector<std::pair<StoredArray, int64_t>> parameters;
    int64_t width = 0;
    for (const VariableRecord& record : group.variables) {
      require(record.array.dtype == at::kDouble, record.variable.name);
      const Variable& variable = state_.variables.emplace_back(variable_of(record));
      if (variable.kind == Variable::Kind::kParameter) {
        StoredArray array(root_, record.array);
        width += parameters.emplace_back(std::move(array), variable.size()).second;
      } else {
        state_.stored[variable.name] = open_draws(record.array);
      }
    }
    state_.values = at::empty({group.chains, group.draws, width}, at::kDouble);
    int64_t offset = 0;
    for (const auto& [array, size] : parameters) {
      array.read_into(state_.values.narrow(2, offset, size), {0, group.chains, 0, group.draws});
      offset += size;
    }
  }

  void read_group(const GroupRecord& record) {
    DrawGroup group{record.name, record.chains, record.draws};
    for (const VariableRecord& variable : record.variables) {
      group.quantities.push_back(
          {variable_of(variable), open_draws(variable.array), variable.array.dtype});
    }
    state_.groups.push_back(std::move(group));
  }

  Data read_data(const std::vector<TensorRecord>& records) const {
    Data data;
    for (const auto& [name, labels, array] : records) data.set(name, read_tensor(array), labels);
    return data;
  }

  void read_origin(const Manifest& manifest) {
    Origin& origin = state_.origin;
    origin = {.data = read_data(manifest.data),
              .observed = read_data(manifest.observed),
              .constants = read_data(manifest.constants),
              .options = manifest.options};
    for (const TensorRecord& start : manifest.init) {
      origin.options.init[start.name] = read_tensor(start.array);
    }
    if (manifest.inverse_metric) {
      origin.options.inverse_metric = read_tensor(*manifest.inverse_metric);
    }
    if (const auto& model = manifest.model) {
      const at::Tensor bytes = read_tensor(model->array);
      origin.model_file = std::make_shared<const ModelFile>(
          ModelFile{model->name,
                    {static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()},
                    model->dim});
    }
  }

  fs::path path_;
  fs::path root_;
  int64_t eager_bytes_left_ = kEagerBytes;
  FitState state_;
};

/// The root's attributes, if they are those of a fit that this version reads.
Json read_attributes(const fs::path& path) {
  const auto refuse = [&](const std::string& problem) {
    io::fail("Cannot read the fit ", path, ": ", problem,
             ". Give the folder that a fit was saved to with `output`.");
  };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) refuse(error.message());
  if (!fs::is_directory(status)) refuse("it is a file");
  if (!fs::exists(path / kMetadataFile, error)) {
    refuse(error ? error.message() : "it has no zarr.json");
  }
  Json root = or_damaged(path, [&] { return read_metadata(path); });
  if (!root.contains("attributes") || !root["attributes"].contains(kFormatAttribute)) {
    refuse("bayesgpu did not write this Zarr store");
  }
  const Json& format = root["attributes"][kFormatAttribute];
  if (!format.is_number_integer() || format < 1 || format > kFormatVersion) {
    io::fail("Cannot read the fit ", path, ": its format is version ", io::in_quotes(format.dump()),
             ", and this bayesgpu reads up to ", kFormatVersion, ". Use a newer bayesgpu.");
  }
  return std::move(root["attributes"]);
}

}  // namespace

Fit load_fit(const fs::path& path) {
  const c10::InferenceMode ordinary_tensors(false);
  const Json attributes = read_attributes(path);
  return Fit(or_damaged(path, [&] { return FitReader(path).read(read_manifest(attributes)); }));
}

}  // namespace bayesgpu
