#pragma once
#include <memory>
#include <string>

#include "csrc/script/sites.h"
#include "csrc/script/value.h"

namespace torch::jit {
struct Function;
}

namespace bayesgpu::script {

/// A method of a saved module, which any threads may run at once.
///
/// This steps through its graph, because TorchScript's interpreter turns every exception into a
/// std::runtime_error, and a rejection could then not be told from a mistake.
class SavedMethod {
 public:
  SavedMethod(torch::jit::Function& function, std::string file);

  /// The first argument is the module. `data` is the dict of the run's columns.
  Value operator()(Run& run, const Value& data, Values arguments) const;

 private:
  struct Program;
  std::shared_ptr<const Program> program_;
};

}  // namespace bayesgpu::script
