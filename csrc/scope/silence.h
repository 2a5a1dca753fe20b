#pragma once
#include <c10/util/Exception.h>

namespace bayesgpu {

/// While it lives, LibTorch's warnings on the calling thread go nowhere.
class Silence : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}

  c10::WarningUtils::WarningHandlerGuard guard_{this};
};

}  // namespace bayesgpu
