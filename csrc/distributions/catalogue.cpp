#include "csrc/distributions/catalogue.h"

#include <utility>

namespace bayesgpu {
namespace {

std::map<std::string, Constructor>& entries() {
  static std::map<std::string, Constructor> all;
  return all;
}

}  // namespace

const std::map<std::string, Constructor>& catalogue() { return entries(); }

bool offer(Constructor constructor) {
  const std::string name = constructor.name;
  entries().insert_or_assign(name, std::move(constructor));
  return true;
}

std::shared_ptr<const Family> define(Family family) {
  auto shared = std::make_shared<const Family>(std::move(family));
  Constructor constructor{shared->name};
  for (const Family::Argument& argument : shared->arguments) {
    constructor.parameters.push_back({argument.name});
  }
  constructor.make = [shared](const Constructor::Arguments& arguments) {
    Family::Arguments operands;
    for (const auto& argument : arguments) operands.push_back(std::get<Operand>(argument));
    return Distribution(shared, std::move(operands));
  };
  offer(std::move(constructor));
  return shared;
}

}  // namespace bayesgpu
