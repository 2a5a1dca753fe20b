#include <array>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "bench/commands.h"
#include "bench/problems.h"

namespace bench {
namespace {

/// Whole numbers are written without a point, which Stan needs of its integers. A Json of the
/// largest data would take gigabytes.
void append_json(std::string& text, const double*& values, at::IntArrayRef shape) {
  if (shape.empty()) {
    std::array<char, 400> digits;
    text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(),
                                             *values++ + 0.0, std::chars_format::fixed)
                                   .ptr);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) text += ',';
    append_json(text, values, shape.slice(1));
  }
  text += ']';
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("Cannot write " + path.string());
  }
}

}  // namespace

Json export_data(const Arguments& arguments) {
  if (arguments.output.empty()) throw std::invalid_argument("Name a folder with --output.");
  const std::filesystem::path folder = arguments.output;
  const Problem problem = make_problem(arguments.names[0], arguments);
  std::string text;
  Json shapes;
  Json sizes;
  for (const auto& name : problem.data.names()) {
    const at::Tensor column = problem.data[name].to(at::kDouble).contiguous();
    write_file(folder / (name + ".f64"),
               {static_cast<const char*>(column.const_data_ptr()), column.nbytes()});
    shapes[name] = column.sizes().vec();
    const auto* values = column.const_data_ptr<double>();
    text += (text.empty() ? "{" : ",") + Json(name).dump() + ":";
    append_json(text, values, column.sizes());
    if (name == problem.outcome) sizes["N"] = column.size(0);
    if (name == "x" && column.dim() == 2) sizes["K"] = column.size(1);
  }
  for (const auto& [name, size] : sizes.items()) text += ",\"" + name + "\":" + size.dump();
  write_file(folder / "data.json", text += "}");
  return {{"model", problem.model_name}, {"shapes", shapes}};
}

}  // namespace bench
