#pragma once
#include <bayesgpu/data.h>

#include <cstdint>

// Seeded data for the models of the same names in bench/models.

namespace bench {

struct Size {
  int64_t rows = 0;
  /// Predictors, levels of both factors together, or hidden units.
  int64_t columns = 0;
};

bayesgpu::Data logistic_data(Size size);
bayesgpu::Data horseshoe_data(Size size);
bayesgpu::Data crossed_data(Size size);
bayesgpu::Data volatility_data(Size size);
bayesgpu::Data gp_data(Size size);
bayesgpu::Data network_data(Size size);

}  // namespace bench
