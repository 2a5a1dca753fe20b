#include <bayesgpu/system.h>

namespace bayesgpu {

std::string version() { return BAYESGPU_VERSION; }

}  // namespace bayesgpu
