#pragma once
#include <bayesgpu/model.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace bayesgpu {

/// A TorchScript model file, which a stored fit keeps a copy of.
struct ModelFile {
  /// Used in messages only.
  std::string name;
  std::string bytes;
  /// The length of the vector that a saved log density takes.
  std::optional<int64_t> dim;
};

/// Loads source text, a saved module with sites, or a saved log density of a `[dim]` vector.
///
/// A model file is code: load only what you would run. Throws std::invalid_argument, with the file
/// and line where there is one, if it cannot be loaded.
Model load_model(const std::filesystem::path& path, std::optional<int64_t> dim = {});
Model load_model(ModelFile file);

/// The file that `model` was loaded from, or null.
const ModelFile* file_of(const Model& model);

}  // namespace bayesgpu
