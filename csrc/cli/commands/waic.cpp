#include "csrc/cli/criteria.h"

namespace bayesgpu::cli {
namespace {

const Registration kWaic({"waic", "Estimates how well a fit predicts, by WAIC",
                          "bayesgpu waic fit.zarr",
                          [](Flags& flags) { return declare_criterion(flags, waic); }});

}  // namespace
}  // namespace bayesgpu::cli
