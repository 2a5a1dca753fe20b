#include "csrc/cli/json.h"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace bayesgpu::cli::json {

std::string number(double value) {
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Inf")" : R"("-Inf")";
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

std::string boolean(bool value) { return value ? "true" : "false"; }

std::string string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string strings(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(string(text));
  return array(items);
}

std::string tensor(const at::Tensor& values) {
  if (values.dim() == 0) return number(values.item<double>());
  std::vector<std::string> items;
  for (const at::Tensor& row : values.unbind()) items.push_back(tensor(row));
  return array(items);
}

std::string array(const std::vector<std::string>& items) {
  std::string text = "[";
  for (const std::string& item : items) text.append(text.size() > 1 ? ", " : "").append(item);
  return text += ']';
}

std::string object(const Members& members) {
  std::string text = "{";
  for (const auto& [key, value] : members) {
    text.append(text.size() > 1 ? ", " : "").append(string(key)).append(": ").append(value);
  }
  return text += '}';
}

}  // namespace bayesgpu::cli::json
