#include <bayesgpu/load_model.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>
#include <utility>

#include "csrc/io/text.h"
#include "csrc/script/saved/module.h"
#include "csrc/script/source/interpreter.h"
#include "csrc/script/stored_model.h"

namespace bayesgpu {
namespace {

using io::fail;

constexpr size_t kMaxSourceBytes = size_t{16} << 20;
constexpr size_t kMaxArchiveBytes = size_t{2} << 30;

struct LoadedModel {
  Model model;
  std::shared_ptr<const ModelFile> file;

  void operator()(Context& context, const Data& data) const { model(context, data); }
};

bool is_archive(const ModelFile& file) { return file.bytes.starts_with("PK\3\4"); }

void check_size(const ModelFile& file) {
  if (file.bytes.size() > (is_archive(file) ? kMaxArchiveBytes : kMaxSourceBytes)) {
    fail(file.name, " is too large for a model: source may have 16 MiB, and a saved module 2 GiB.");
  }
}

void check_is_source(const ModelFile& file) {
  const std::string& bytes = file.bytes;
  if (bytes.empty()) fail(file.name, " is empty.");
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    fail(file.name, " is UTF-16 text. Save it as UTF-8.");
  }
  const char* kinds =
      "Give Python source, or a module saved with torch.jit.script(module).save(path).";
  if (bytes.starts_with('\x80')) fail(file.name, " is a pickle, not a model. ", kinds);
  if (bytes.find('\0') != std::string::npos) fail(file.name, " is not a model file. ", kinds);
  if (bytes.find("def ") == std::string::npos && bytes.find("model =") == std::string::npos) {
    fail(file.name, " is not a model file: it has no `def model(data):`. ", kinds);
  }
}

Model load(ModelFile file, bool checks_result) {
  check_size(file);
  if (!is_archive(file)) check_is_source(file);
  Model model = (is_archive(file) ? script::load_module : script::load_source)(file, checks_result);
  return LoadedModel{std::move(model), std::make_shared<const ModelFile>(std::move(file))};
}

}  // namespace

Model load_model(const std::filesystem::path& path, std::optional<int64_t> dim) {
  ModelFile file{path.string(), "", dim};
  std::ifstream stream(path, std::ios::binary);
  std::array<char, 1 << 16> block{};
  while (stream) {
    stream.read(block.data(), block.size());
    file.bytes.append(block.data(), stream.gcount());
    check_size(file);
  }
  if (!stream.eof()) {
    fail("Cannot read the model file ", file.name, ": ", std::generic_category().message(errno),
         ".");
  }
  return load_model(std::move(file));
}

Model load_model(ModelFile file) { return load(std::move(file), /*checks_result=*/true); }

Model script::load_stored_model(const ModelFile& file) {
  return load(file, /*checks_result=*/false);
}

const ModelFile* file_of(const Model& model) {
  const auto* loaded = model.target<LoadedModel>();
  return loaded != nullptr ? loaded->file.get() : nullptr;
}

}  // namespace bayesgpu
