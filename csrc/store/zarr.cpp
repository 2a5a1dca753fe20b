#include "csrc/store/zarr.h"

#include <ATen/ops/empty.h>
#include <c10/util/safe_numerics.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <fstream>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/store/draft.h"
#include "csrc/store/names.h"

namespace bayesgpu::store {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

using DataType = std::pair<at::ScalarType, std::string_view>;
constexpr auto kDataTypes = std::to_array<DataType>(
    {{at::kDouble, "float64"}, {at::kLong, "int64"}, {at::kBool, "bool"}, {at::kByte, "uint8"}});

std::string_view name_of(at::ScalarType dtype) {
  const auto* found = std::ranges::find(kDataTypes, dtype, &DataType::first);
  TORCH_INTERNAL_ASSERT(found != kDataTypes.end(), "a store cannot hold ", dtype);
  return found->second;
}

/// Any shape as `[rows, columns, entries]`.
struct Extent {
  explicit Extent(const std::vector<int64_t>& shape) {
    if (!shape.empty()) rows = shape[0];
    if (shape.size() > 1) columns = shape[1];
    for (size_t axis = 2; axis < shape.size(); ++axis) entries *= shape[axis];
  }

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t entries = 1;

  bool is_empty() const { return rows == 0 || columns == 0 || entries == 0; }
};

int64_t chunk_count(int64_t length, int64_t chunk) { return (length + chunk - 1) / chunk; }

std::string chunk_name(size_t rank, int64_t row, int64_t column) {
  std::string name = "c";
  for (size_t axis = 0; axis < rank; ++axis) {
    name.append(".").append(std::to_string(axis == 0 ? row : axis == 1 ? column : 0));
  }
  return name;
}

/// What decides how a reader understands the chunks.
Json array_metadata(const ArrayRecord& record) {
  std::vector<int64_t> chunk = record.shape;
  for (int64_t& length : chunk) length = std::max<int64_t>(length, 1);
  if (!chunk.empty()) chunk[0] = record.chunk_rows;
  if (chunk.size() > 1) chunk[1] = record.chunk_columns;
  Json metadata = Json::parse(R"({
      "zarr_format": 3, "node_type": "array", "chunk_grid": {"name": "regular"},
      "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
      "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]})");
  metadata["shape"] = record.shape;
  metadata["data_type"] = name_of(record.dtype);
  metadata["chunk_grid"]["configuration"]["chunk_shape"] = chunk;
  return metadata;
}

Json named_metadata(const ArrayRecord& record, const ArrayNaming& naming) {
  Json metadata = array_metadata(record);
  metadata["dimension_names"] = naming.dimensions;
  metadata["attributes"] = naming.attributes;
  // What other readers make of a lost chunk.
  metadata["fill_value"] = record.dtype == at::kDouble ? Json("NaN")
                           : record.dtype == at::kBool ? Json(false)
                                                       : Json(0);
  return metadata;
}

Json group_metadata(const Json& attributes) {
  return {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}};
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// Also keeps every product of the lengths, and of their bytes, from overflowing.
void check_lengths(const std::vector<int64_t>& lengths) {
  constexpr uint64_t kMaxEntries = uint64_t{1} << 48;
  constexpr size_t kMaxRank = 64;
  uint64_t entries = 1;
  for (const int64_t length : lengths) {
    if (length < 0 || lengths.size() > kMaxRank ||
        c10::mul_overflows(entries, static_cast<uint64_t>(std::max<int64_t>(length, 1)),
                           &entries) ||
        entries > kMaxEntries) {
      io::fail("it claims an array of an impossible shape");
    }
  }
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
}

/// Also refuses what is no regular file, and could block a reader.
uintmax_t size_of(const fs::path& root, const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(root / file, error);
  if (error) io::fail(io::in_quotes(file.string()), " cannot be read (", error.message(), ")");
  return size;
}

void read_bytes(const fs::path& root, const fs::path& file, void* bytes, size_t size) {
  std::ifstream stream(root / file, std::ios::binary);
  if (!stream.read(static_cast<char*>(bytes), static_cast<std::streamsize>(size))) {
    io::fail(io::in_quotes(file.string()), " cannot be read to its end");
  }
}

}  // namespace

uint64_t checksum(std::string_view bytes) {
  // Fletcher's sums over 32-bit words, the last one padded with zeros.
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  const auto add = [&](size_t at, size_t length) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, length);
    sum += word;
    sum_of_sums += sum;
  };
  size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) add(at, 4);
  if (at < bytes.size()) add(at, bytes.size() - at);
  return sum_of_sums ^ std::rotl(sum, 32);
}

void to_json(Json& json, const ArrayRecord& record) {
  json = {{"group", record.group},
          {"name", record.name},
          {"data_type", name_of(record.dtype)},
          {"shape", record.shape},
          {"chunk", {record.chunk_rows, record.chunk_columns}},
          {"checksums", record.checksums}};
}

void from_json(const Json& json, ArrayRecord& record) {
  json.at("group").get_to(record.group);
  json.at("name").get_to(record.name);
  json.at("shape").get_to(record.shape);
  json.at("chunk").at(0).get_to(record.chunk_rows);
  json.at("chunk").at(1).get_to(record.chunk_columns);
  json.at("checksums").get_to(record.checksums);
  const auto* type =
      std::ranges::find(kDataTypes, json.at("data_type").get<std::string>(), &DataType::second);
  if (type == kDataTypes.end()) io::fail("it claims an array of an unknown type");
  record.dtype = type->first;
}

fs::path ZarrWriter::add_node(const std::string& path, Json metadata) {
  fs::path folder = root_ / path;
  fs::create_directory(folder);
  write_file(folder / kMetadataFile, dump(metadata));
  nodes_[path] = std::move(metadata);
  return folder;
}

void ZarrWriter::add_group(const std::string& name, const Json& attributes) {
  add_node(name, group_metadata(attributes));
}

ArrayRecord ZarrWriter::add_array(const ArrayNaming& naming, at::ScalarType dtype,
                                  const std::vector<int64_t>& shape, const DrawSource& source) {
  const Extent extent(shape);
  ArrayRecord record{naming.group, naming.name, dtype, shape};
  std::vector<DrawBlock> blocks;
  if (!extent.is_empty()) {
    blocks = blocks_of(extent.rows, extent.columns, extent.entries);
    record.chunk_rows = blocks.front().chains;
    record.chunk_columns = blocks.front().draws;
  }
  const fs::path folder =
      add_node(naming.group + '/' + naming.name, named_metadata(record, naming));
  const at::Tensor buffer =
      at::empty({record.chunk_rows, record.chunk_columns, extent.entries}, dtype);
  for (const DrawBlock& block : blocks) {
    at::Tensor chunk = source(block);
    // A chunk at an edge is stored at full size.
    const bool is_full = chunk.sizes() == buffer.sizes();
    if (!is_full || !chunk.is_cpu() || !chunk.is_contiguous() || chunk.scalar_type() != dtype) {
      if (!is_full) buffer.zero_();
      DrawBlock{0, block.chains, 0, block.draws}.of(buffer).copy_(chunk);
      chunk = buffer;
    }
    record.checksums.push_back(checksum(bytes_of(chunk)));
    write_file(folder / chunk_name(shape.size(), block.first_chain / record.chunk_rows,
                                   block.first_draw / record.chunk_columns),
               bytes_of(chunk));
  }
  return record;
}

ArrayRecord ZarrWriter::add_array(const ArrayNaming& naming, const at::Tensor& values) {
  const std::vector<int64_t> shape = values.sizes().vec();
  const Extent extent(shape);
  return add_array(naming, values.scalar_type(), shape,
                   source_of(values.reshape({extent.rows, extent.columns, extent.entries})));
}

void ZarrWriter::add_strings(const ArrayNaming& naming, const std::vector<std::string>& strings) {
  const int64_t count = std::ssize(strings);
  Json metadata = named_metadata({.shape = {count}, .chunk_rows = count}, naming);
  metadata["data_type"] = "string";
  metadata["fill_value"] = "";
  metadata["codecs"] = Json::parse(R"([{"name": "vlen-utf8", "configuration": {}}])");
  std::string chunk;
  const auto add_length = [&](uint32_t length) {
    chunk.append(std::bit_cast<std::array<char, 4>>(length).data(), 4);
  };
  add_length(count);
  for (const std::string& string : strings) {
    const std::string text = valid_utf8(string);
    add_length(text.size());
    chunk += text;
  }
  write_file(add_node(naming.group + '/' + naming.name, metadata) / chunk_name(1, 0, 0), chunk);
}

void ZarrWriter::finish(const Json& attributes) {
  Json metadata = group_metadata(attributes);
  metadata["consolidated_metadata"] = {
      {"kind", "inline"}, {"must_understand", false}, {"metadata", std::move(nodes_)}};
  write_file(root_ / kMetadataFile, dump(metadata));
}

StoredArray::StoredArray(fs::path root, ArrayRecord record)
    : root_(std::move(root)), record_(std::move(record)) {
  if (!is_plain_name(record_.group) || !is_plain_name(record_.name)) {
    io::fail("it names an array outside itself");
  }
  const fs::path node = fs::path(record_.group) / record_.name;
  check_lengths(record_.shape);
  const Extent extent(record_.shape);
  check_lengths({record_.chunk_rows, record_.chunk_columns, extent.entries});
  if (record_.chunk_rows == 0 || record_.chunk_columns == 0) io::fail("it claims empty chunks");

  const Json metadata = read_metadata(root_, node);
  const Json expected = array_metadata(record_);
  for (const auto& [key, value] : expected.items()) {
    if (metadata.contains(key) && metadata[key] == value) continue;
    io::fail("the ", key, " in ", io::in_quotes((node / kMetadataFile).string()), " has changed");
  }

  const int64_t across = chunk_count(extent.columns, record_.chunk_columns);
  const int64_t chunks =
      extent.is_empty() ? 0 : chunk_count(extent.rows, record_.chunk_rows) * across;
  if (chunks != std::ssize(record_.checksums)) {
    io::fail("the chunks of ", io::in_quotes(node.string()), " do not fit its shape");
  }
  const uintmax_t chunk_bytes =
      record_.chunk_rows * record_.chunk_columns * extent.entries * at::elementSize(record_.dtype);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const fs::path file = node / chunk_name(record_.shape.size(), chunk / across, chunk % across);
    if (const uintmax_t size = size_of(root_, file); size != chunk_bytes) {
      io::fail(io::in_quotes(file.string()), " has ", size, " bytes, not ", chunk_bytes);
    }
  }
}

int64_t StoredArray::bytes() const {
  const Extent extent(record_.shape);
  return extent.rows * extent.columns * extent.entries * at::elementSize(record_.dtype);
}

at::Tensor StoredArray::read() const {
  const Extent extent(record_.shape);
  return read({0, extent.rows, 0, extent.columns}).view(record_.shape);
}

at::Tensor StoredArray::read(const DrawBlock& block) const {
  at::Tensor result =
      at::empty({block.chains, block.draws, Extent(record_.shape).entries}, record_.dtype);
  read_into(result, block);
  return result;
}

void StoredArray::read_into(const at::Tensor& result, const DrawBlock& block) const {
  if (result.numel() == 0) return;
  const Extent extent(record_.shape);
  const int64_t rows = record_.chunk_rows;
  const int64_t columns = record_.chunk_columns;
  const int64_t end_row = block.first_chain + block.chains;
  const int64_t end_column = block.first_draw + block.draws;
  // Not every byte is a valid bool.
  const at::Tensor chunk = at::empty({rows, columns, extent.entries},
                                     record_.dtype == at::kBool ? at::kByte : record_.dtype);
  for (int64_t row = block.first_chain / rows; row * rows < end_row; ++row) {
    for (int64_t column = block.first_draw / columns; column * columns < end_column; ++column) {
      const fs::path file =
          fs::path(record_.group) / record_.name / chunk_name(record_.shape.size(), row, column);
      read_bytes(root_, file, chunk.mutable_data_ptr(), chunk.nbytes());
      if (checksum(bytes_of(chunk)) !=
          record_.checksums[row * chunk_count(extent.columns, columns) + column]) {
        io::fail("the bytes of ", io::in_quotes(file.string()), " have changed");
      }
      const int64_t top = std::max(row * rows, block.first_chain);
      const int64_t left = std::max(column * columns, block.first_draw);
      const int64_t height = std::min((row + 1) * rows, end_row) - top;
      const int64_t width = std::min((column + 1) * columns, end_column) - left;
      DrawBlock{top - block.first_chain, height, left - block.first_draw, width}.of(result).copy_(
          DrawBlock{top - row * rows, height, left - column * columns, width}.of(chunk));
    }
  }
}

Json read_metadata(const fs::path& root, const fs::path& node) {
  constexpr uintmax_t kMaxBytes = uintmax_t{1} << 31;
  const fs::path file = node / kMetadataFile;
  const uintmax_t size = size_of(root, file);
  if (size > kMaxBytes) io::fail(io::in_quotes(file.string()), " is over the limit of 2 GiB");
  std::string text(size, '\0');
  read_bytes(root, file, text.data(), size);
  try {
    return parse_json(text);
  } catch (const Json::exception&) {
    io::fail(io::in_quotes(file.string()), " is cut short, or is not JSON");
  }
}

Json parse_json(std::string_view text) {
  static constexpr int kMaxDepth = 32;
  Json json = Json::parse(text);
  // The parser and the destructor do not recurse, but copies and comparisons do.
  const auto check_depth = [](const auto& self, const Json& value, int depth) -> void {
    if (depth > kMaxDepth) io::fail("its metadata is nested deeper than ", kMaxDepth, " levels");
    if (!value.is_structured()) return;
    for (const Json& inner : value) self(self, inner, depth + 1);
  };
  check_depth(check_depth, json, 0);
  return json;
}

}  // namespace bayesgpu::store
