#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "bench/commands.h"

int main(int count, char** words) try {
  const std::map<std::string, bench::Json (*)(const bench::Arguments&)> commands = {
      {"fit", bench::time_fits},
      {"approximate", bench::time_approximations},
      {"density", bench::log_density},
      {"gradient", bench::time_gradients},
      {"product", bench::time_product},
      {"data", bench::export_data},
      {"summarize", bench::summarize_draws},
      {"diagnostics", bench::time_diagnostics},
      {"summary", bench::time_summary},
  };
  const bench::Arguments arguments = bench::parse_arguments(count, words);
  const auto command = commands.find(arguments.command);
  if (command == commands.end()) {
    throw std::invalid_argument("Unknown command. Run with no arguments for the usage.");
  }
  std::cout << command->second(arguments).dump(1) << "\n";
  return 0;
} catch (const std::invalid_argument& error) {
  std::cerr << error.what() << "\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
