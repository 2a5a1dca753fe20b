#pragma once
#include <charconv>
#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// A command is one file in commands/ that defines a Registration.

namespace bayesgpu::cli {

enum Status { kSuccess = 0, kFailure = 1, kBadInput = 2, kNotConverged = 3 };

/// One argument of a command.
struct Flag {
  enum class Count { kOptional, kRequired, kRepeated, kAtLeastOne };

  /// "--seed", or "MODEL" for a positional one.
  std::string name;
  /// Stands for the value in the help. A named flag without one takes no value.
  std::string placeholder;
  std::string help;
  /// Called with each value. Throws std::invalid_argument for a bad one.
  std::function<void(const std::string&)> take;
  Count count = Count::kOptional;
  /// The heading in the help, if not the usual one.
  std::string section;
};

// How a value is read, and into what.

inline void parse(const std::string& text, std::string& value) { value = text; }
inline void parse(const std::string& /*text*/, bool& value) { value = true; }
void parse(const std::string& text, std::filesystem::path& value);
void parse(const std::string& text, char& value);

template <class Number>
  requires std::integral<Number> || std::floating_point<Number>
void parse(const std::string& text, Number& value) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error == std::errc() && end == last) return;
  throw std::invalid_argument("got \"" + text + "\". Give a " +
                              (error == std::errc::result_out_of_range ? "less extreme number."
                               : std::floating_point<Number>           ? "number."
                               : std::signed_integral<Number> ? "whole number."
                                                              : "whole number from 0 up."));
}

template <class T>
void parse(const std::string& text, std::optional<T>& value) {
  parse(text, value.emplace());
}

template <class T>
void parse(const std::string& text, std::vector<T>& values) {
  parse(text, values.emplace_back());
}

/// Collects a command's arguments.
class Flags {
 public:
  /// A variable for flags to fill, which lives until the command has run.
  template <class T>
  T& variable() {
    return *std::static_pointer_cast<T>(variables_.emplace_back(std::make_shared<T>()));
  }

  /// The result is valid until the next call.
  template <class T>
  Flag& add(std::string name, std::string placeholder, std::string help, T& target) {
    return add_call(std::move(name), std::move(placeholder), std::move(help),
                    [&target](const std::string& text) { parse(text, target); });
  }

  Flag& add_call(std::string name, std::string placeholder, std::string help,
                 std::function<void(const std::string&)> take) {
    return flags_.emplace_back(Flag{std::move(name), std::move(placeholder), std::move(help),
                                    std::move(take), Flag::Count::kOptional, section_});
  }

  /// Puts the flags that follow under this heading.
  void section(std::string heading) { section_ = std::move(heading); }

  const std::vector<Flag>& all() const { return flags_; }

 private:
  std::vector<std::shared_ptr<void>> variables_;
  std::vector<Flag> flags_;
  std::string section_;
};

/// Runs once the flags have their values. Throws std::invalid_argument for bad input.
using Action = std::function<Status()>;

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  Action (*declare)(Flags&);
};

struct Registration {
  explicit Registration(const Command& command) { commands().push_back(command); }

  static std::vector<Command>& commands() {
    static std::vector<Command> all;
    return all;
  }
};

/// Runs the command that the arguments name, or prints the help or version that they ask for.
Status dispatch(int count, const char* const* arguments);

}  // namespace bayesgpu::cli
