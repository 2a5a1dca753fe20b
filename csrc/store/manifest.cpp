#include "csrc/store/manifest.h"

#include <cmath>
#include <type_traits>

#include "csrc/io/text.h"
#include "csrc/store/names.h"

namespace bayesgpu::store {
namespace {

constexpr const char* kManifestAttribute = "bayesgpu_manifest";
constexpr const char* kChecksumAttribute = "bayesgpu_checksum";

/// Calls `field(key, member)` for each member, so that one list serves writing and reading.
template <class Record, class Field>
void for_each_field(Record& record, const Field& field) {
  using Type = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Type, Manifest>) {
    field("sampled", record.sampled);
    field("approximate", record.approximate);
    field("groups", record.groups);
    field("data", record.data);
    field("observed", record.observed);
    field("constants", record.constants);
    field("model", record.model);
    field("info", record.info);
    field("options", record.options);
    field("init", record.init);
    field("inverse_metric", record.inverse_metric);
  } else if constexpr (std::is_same_v<Type, GroupRecord>) {
    field("name", record.name);
    field("chains", record.chains);
    field("draws", record.draws);
    field("variables", record.variables);
  } else if constexpr (std::is_same_v<Type, VariableRecord>) {
    field("name", record.variable.name);
    field("kind", record.variable.kind);
    field("labels", record.variable.labels);
    field("dims", record.variable.dims);
    field("imputed", record.variable.imputed);
    field("array", record.array);
  } else if constexpr (std::is_same_v<Type, TensorRecord>) {
    field("name", record.name);
    field("labels", record.labels);
    field("array", record.array);
  } else if constexpr (std::is_same_v<Type, ModelRecord>) {
    field("name", record.name);
    field("dim", record.dim);
    field("array", record.array);
  } else if constexpr (std::is_same_v<Type, RunInfo>) {
    field("status", record.status);
    field("engine", record.engine);
    field("device", record.device);
    field("metric", record.metric);
    field("inverse_metric_diagonal", record.inverse_metric_diagonal);
    field("seed", record.seed);
    field("warmup", record.warmup);
    field("gradients", record.gradients);
    field("superchains", record.superchains);
    field("max_depth", record.max_depth);
    field("target_accept", record.target_accept);
    field("target_ess", record.target_ess);
    field("compile_seconds", record.seconds.compile);
    field("warmup_seconds", record.seconds.warmup);
    field("sampling_seconds", record.seconds.sampling);
    field("total_seconds", record.seconds.total);
    field("notices", record.notices);
    field("warnings", record.warnings);
    field("pareto_k", record.pareto_k);
    field("method", record.method);
    field("trajectory_length", record.trajectory_length);
    field("precision", record.precision);
  } else {
    static_assert(std::is_same_v<Type, Options>);
    field("chains", record.chains);
    field("draws", record.draws);
    field("warmup", record.warmup);
    field("thin", record.thin);
    field("seed", record.seed);
    field("init_method", record.init.method);
    field("device", record.device);
    field("threads", record.threads);
    field("engine", record.engine);
    field("sampler", record.sampler);
    field("metric", record.metric);
    field("target_accept", record.target_accept);
    field("max_depth", record.max_depth);
    field("target_ess", record.target_ess);
    field("max_draws", record.max_draws);
    field("step_size", record.step_size);
    field("progress", record.progress);
    field("trajectory_length", record.trajectory_length);
    field("precision", record.precision);
  }
}

template <class T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <class T>
concept IsVector = std::is_same_v<T, std::vector<typename T::value_type>>;
template <class T>
concept IsPlain = std::is_integral_v<T> || std::is_same_v<T, ArrayRecord>;

template <class T>
Json encode(const T& value) {
  if constexpr (IsPlain<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, double>) {
    return std::isfinite(value) ? Json(value) : Json(std::to_string(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    // JSON holds only UTF-8, so any other text is a list of its bytes.
    if (valid_utf8(value) == value) return value;
    return std::vector<uint8_t>(value.begin(), value.end());
  } else if constexpr (std::is_same_v<T, Variable::Kind>) {
    return value == Variable::Kind::kParameter ? "parameter" : "deterministic";
  } else if constexpr (IsOptional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (IsVector<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(encode(item));
    return list;
  } else {
    Json object;
    for_each_field(value,
                   [&](const char* key, const auto& member) { object[key] = encode(member); });
    return object;
  }
}

template <class T>
void decode(const Json& json, T& value) {
  if constexpr (IsPlain<T>) {
    json.get_to(value);
  } else if constexpr (std::is_same_v<T, double>) {
    value = json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (json.is_array()) {
      const auto bytes = json.get<std::vector<uint8_t>>();
      value.assign(bytes.begin(), bytes.end());
    } else {
      json.get_to(value);
    }
  } else if constexpr (std::is_same_v<T, Variable::Kind>) {
    value = json == "parameter" ? Variable::Kind::kParameter : Variable::Kind::kDeterministic;
  } else if constexpr (IsOptional<T>) {
    if (!json.is_null()) decode(json, value.emplace());
  } else if constexpr (IsVector<T>) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      decode(item, value.emplace_back());
  } else {
    for_each_field(value, [&](const char* key, auto& member) {
      if (json.contains(key)) decode(json[key], member);
    });
  }
}

}  // namespace

void write_manifest(const Manifest& manifest, Json& attributes) {
  // As text, because netCDF, to which ArviZ's users convert, has no nested attributes.
  const std::string text = encode(manifest).dump();
  attributes[kFormatAttribute] = manifest.approximate ? kFormatVersion : 1;
  attributes[kChecksumAttribute] = std::to_string(checksum(text));
  attributes[kManifestAttribute] = text;
}

Manifest read_manifest(const Json& attributes) {
  const auto& text = attributes.at(kManifestAttribute).get_ref<const std::string&>();
  if (attributes.at(kChecksumAttribute) != std::to_string(checksum(text))) {
    io::fail("the manifest in its zarr.json has changed");
  }
  Manifest manifest;
  decode(parse_json(text), manifest);
  return manifest;
}

}  // namespace bayesgpu::store
