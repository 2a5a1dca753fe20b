#pragma once
#include <ATen/core/Tensor.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "csrc/fit/draw_group.h"

// The part of Zarr version 3 that a fit needs: uncompressed arrays, in chunks along their first two
// axes. Blocks address those two axes as chains and draws, whatever they are.

namespace bayesgpu::store {

using Json = nlohmann::json;

inline constexpr const char* kMetadataFile = "zarr.json";

/// Notices accidental damage. It is part of the format, so it must never change.
uint64_t checksum(std::string_view bytes);

/// Where an array is and what it must hold, as a fit's manifest records it.
struct ArrayRecord {
  std::string group;
  std::string name;
  at::ScalarType dtype = at::kDouble;
  std::vector<int64_t> shape;
  /// The extent of a chunk along the first two axes.
  int64_t chunk_rows = 1;
  int64_t chunk_columns = 1;
  /// One for each chunk, in row-major order.
  std::vector<uint64_t> checksums;
};

void to_json(Json& json, const ArrayRecord& record);
void from_json(const Json& json, ArrayRecord& record);

/// How xarray sees an array.
struct ArrayNaming {
  std::string group;
  std::string name;
  std::vector<std::string> dimensions;
  Json attributes = Json::object();
};

/// Fills an empty folder. Names must be safe as file names. Throws std::system_error.
class ZarrWriter {
 public:
  explicit ZarrWriter(std::filesystem::path root) : root_(std::move(root)) {}

  void add_group(const std::string& name, const Json& attributes);
  ArrayRecord add_array(const ArrayNaming& naming, at::ScalarType dtype,
                        const std::vector<int64_t>& shape, const DrawSource& source);
  ArrayRecord add_array(const ArrayNaming& naming, const at::Tensor& values);
  void add_strings(const ArrayNaming& naming, const std::vector<std::string>& strings);
  /// Writes the root's metadata, without which no reader takes the folder for a store.
  void finish(const Json& attributes);

 private:
  std::filesystem::path add_node(const std::string& path, Json metadata);

  std::filesystem::path root_;
  Json nodes_ = Json::object();
};

/// Members throw std::invalid_argument, with the cause alone, for what differs from the record.
class StoredArray {
 public:
  /// Checks the metadata and the size of every chunk, so that the shape can be trusted.
  StoredArray(std::filesystem::path root, ArrayRecord record);

  const ArrayRecord& record() const { return record_; }
  int64_t bytes() const;

  at::Tensor read() const;
  /// As `[chain, draw, entry]`.
  at::Tensor read(const DrawBlock& block) const;
  void read_into(const at::Tensor& result, const DrawBlock& block) const;

 private:
  std::filesystem::path root_;
  ArrayRecord record_;
};

/// Parses a `zarr.json`. Throws std::invalid_argument, with the cause alone.
Json read_metadata(const std::filesystem::path& root, const std::filesystem::path& node = {});

/// Parses JSON of limited depth, which is then safe to recurse over. Throws a Json::exception or
/// std::invalid_argument.
Json parse_json(std::string_view text);

}  // namespace bayesgpu::store
