// The only file that includes CLI11, which is slow to compile.

#include <bayesgpu/system.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <iostream>
#include <list>
#include <string_view>

#include "csrc/cli/command.h"

namespace bayesgpu::cli {
namespace {

void declare(const Flag& flag, CLI::App& app) {
  const auto take = [&flag](const std::vector<std::string>& values) {
    try {
      for (const std::string& value : values) flag.take(value);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(flag.name + ": " + error.what());
    }
    return true;
  };
  const bool is_named = flag.name.starts_with('-');
  CLI::Option* option = nullptr;
  if (is_named && flag.placeholder.empty()) {
    option = app.add_flag_callback(flag.name, [take] { take({""}); }, flag.help);
  } else {
    option = app.add_option(flag.name, CLI::callback_t(take), flag.help);
    option->option_text(flag.placeholder.empty() ? " " : flag.placeholder);
  }
  using enum Flag::Count;
  if (flag.count == kRequired || flag.count == kAtLeastOne) option->required();
  if (flag.count == kRepeated || flag.count == kAtLeastOne) {
    // A named flag takes one value each time, so that a positional one may follow it.
    if (!is_named) option->expected(1, -1)->allow_extra_args();
    option->take_all();
  }
  if (!flag.section.empty()) option->group(flag.section);
}

}  // namespace

void parse(const std::string& text, std::filesystem::path& value) {
  if (text.empty()) throw std::invalid_argument("it is empty. Give a path.");
  value = text;
}

void parse(const std::string& text, char& value) {
  const bool is_tab = text == "tab" || text == "\\t";
  if (!is_tab && text.size() != 1) {
    throw std::invalid_argument("got \"" + text + "\". Give one ASCII character, or tab.");
  }
  value = is_tab ? '\t' : text[0];
}

Status dispatch(int count, const char* const* arguments) {
  CLI::App app("Bayesian inference on CPUs and GPUs, from a model file and data files.",
               "bayesgpu");
  app.set_version_flag("--version", "bayesgpu " + version());
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(30);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  std::vector<Command>& commands = Registration::commands();
  std::ranges::sort(commands, {}, [](const Command& c) { return std::string_view(c.name); });
  std::list<Flags> flags;
  std::vector<std::pair<CLI::App*, Action>> actions;
  std::string names;
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.purpose)->group("Commands");
    parser->footer(std::string("Example:\n  ") + command.example);
    actions.emplace_back(parser, command.declare(flags.emplace_back()));
    for (const Flag& flag : flags.back().all()) declare(flag, *parser);
    names.append(names.empty() ? "" : ", ").append(command.name);
  }
  app.footer(
      "Example:\n  bayesgpu mcmc model.py --data data.csv --output fit.zarr\n\n"
      "Exit status: 0 success, 1 failure, 2 bad usage or input, 3 not converged, 130 interrupted.");

  const auto chosen = [&] {
    return std::ranges::find_if(actions, [](const auto& pair) { return pair.first->parsed(); });
  };
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(
        error.what() + (chosen() == actions.end()
                            ? ". The commands are: " + names + "."
                            : ". See bayesgpu " + chosen()->first->get_name() + " --help."));
  }
  if (chosen() != actions.end()) return chosen()->second();
  std::cerr << app.help();
  return kBadInput;
}

}  // namespace bayesgpu::cli
