#pragma once
#include <stdexcept>

namespace bayesgpu {

/// The model cannot run on the compiled engine; the message says why.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace bayesgpu
