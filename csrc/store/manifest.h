#pragma once
#include <bayesgpu/options.h>
#include <bayesgpu/run_info.h>
#include <bayesgpu/variable.h>

#include <optional>
#include <string>
#include <vector>

#include "csrc/store/zarr.h"

// The library's own account of a store, kept in the root's attributes. Loading relies on it alone;
// dimension names, coordinates and other attributes are for ArviZ.
//
// Every later version must read what a released one wrote. So a field may be added, and keeps its
// default where a store lacks it, but none may be renamed or change its meaning. Raise
// kFormatVersion when an older library would misread a new store.

namespace bayesgpu::store {

/// Version 2 adds posteriors that no Markov chain made. Other stores are still written as
/// version 1.
inline constexpr int kFormatVersion = 2;
inline constexpr const char* kFormatAttribute = "bayesgpu_format";

struct VariableRecord {
  /// Its shape is the array's.
  Variable variable;
  ArrayRecord array;
};

struct GroupRecord {
  std::string name;
  int64_t chains = 0;
  int64_t draws = 0;
  std::vector<VariableRecord> variables;
};

struct TensorRecord {
  std::string name;
  std::vector<std::string> labels;
  ArrayRecord array;
};

struct ModelRecord {
  std::string name;
  std::optional<int64_t> dim;
  ArrayRecord array;
};

struct Manifest {
  /// Whether the first two groups are a sampler's posterior and sample_stats.
  bool sampled = false;
  /// Whether no Markov chain made those, so that sample_stats has only lp.
  bool approximate = false;
  std::vector<GroupRecord> groups;
  std::vector<TensorRecord> data;
  std::vector<TensorRecord> observed;
  std::vector<TensorRecord> constants;
  std::optional<ModelRecord> model;
  RunInfo info;
  /// Without its output, and its tensors, which follow.
  Options options;
  std::vector<TensorRecord> init;
  std::optional<ArrayRecord> inverse_metric;
};

/// Adds the manifest, its checksum and the format's version to the root's attributes.
void write_manifest(const Manifest& manifest, Json& attributes);

/// Throws a Json::exception, or std::invalid_argument with the cause alone.
Manifest read_manifest(const Json& attributes);

}  // namespace bayesgpu::store
