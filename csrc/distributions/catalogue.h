#pragma once
#include <bayesgpu/distribution.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

// The one table of distributions, from which other languages get theirs. Defining a distribution
// at namespace scope enters it.

namespace bayesgpu {

/// How to make a distribution from arguments whose types are known only at run time.
struct Constructor {
  enum class Kind {
    kOperand,
    kOptionalOperand,  ///< `std::monostate` if it is left out.
    kInteger,
    kDistribution,
    kComponents,  ///< One distribution, or a list of them.
  };
  struct Parameter {
    std::string name;
    Kind kind = Kind::kOperand;
  };
  using Argument =
      std::variant<std::monostate, Operand, int64_t, Distribution, std::vector<Distribution>>;
  using Arguments = std::vector<Argument>;

  std::string name;
  std::vector<Parameter> parameters;
  /// Takes one argument of the right kind for each parameter.
  std::function<Distribution(const Arguments&)> make;
};

inline std::optional<Operand> if_given(const Constructor::Argument& argument) {
  const auto* operand = std::get_if<Operand>(&argument);
  return operand != nullptr ? std::optional(*operand) : std::nullopt;
}

/// By name. Complete only once the library's static objects exist.
const std::map<std::string, Constructor>& catalogue();

/// Enters a distribution whose arguments are not simply its family's. Returns true.
bool offer(Constructor constructor);

/// Enters a family, to be made from one operand for each of its arguments.
std::shared_ptr<const Family> define(Family family);

}  // namespace bayesgpu
