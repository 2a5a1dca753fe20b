#include "csrc/script/errors.h"

#include <c10/util/Exception.h>

#include <stdexcept>

namespace bayesgpu::script {

std::string place_in(const std::string& file, size_t line) {
  return file + ", line " + std::to_string(line);
}

void rethrow_at(const std::string& place) {
  try {
    throw;
  } catch (c10::Error& error) {
    error.add_context(place);
    throw;
  } catch (const std::domain_error& error) {
    throw std::domain_error(error.what() + (" (" + place + ")"));
  } catch (const std::logic_error& error) {
    throw std::invalid_argument(error.what() + (" (" + place + ")"));
  }
}

void refuse_dim(const ModelFile& file) {
  if (!file.dim) return;
  throw std::invalid_argument(file.name +
                              " declares its own parameters, so it takes no dim. Leave that out.");
}

void raise(const std::string& type, const std::string& message) {
  const std::string text = message.empty() ? type : type + ": " + message;
  if (type == "ValueError") throw std::domain_error(text);
  throw std::invalid_argument(text);
}

}  // namespace bayesgpu::script
