#include "csrc/cli/criteria.h"

namespace bayesgpu::cli {
namespace {

const Registration kLoo({"loo",
                         "Estimates how well a fit predicts, by leave-one-out cross-validation",
                         "bayesgpu loo fit.zarr",
                         [](Flags& flags) { return declare_criterion(flags, loo); }});

}  // namespace
}  // namespace bayesgpu::cli
