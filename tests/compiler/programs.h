#pragma once
#include <ostream>
#include <string>
#include <vector>

#include "csrc/scope/log_density.h"

namespace bayesgpu::test {

struct TestProgram {
  std::string name;
  LogDensity density;
  /// The operators that it leaves to ATen.
  std::vector<std::string> library_calls;
};

inline std::ostream& operator<<(std::ostream& out, const TestProgram& program) {
  return out << program.name;
}

/// Seeded standard normal numbers.
at::Tensor noise(at::IntArrayRef shape, uint64_t seed);

LogDensity density_of(int64_t dim, std::function<at::Tensor(const at::Tensor&)> function);

/// A logistic regression with a varying intercept, on generated data.
LogDensity multilevel_regression(int64_t rows, int64_t predictors, int64_t groups, uint64_t seed);

/// Loops over data with products, gathers, tests and special functions.
LogDensity every_kind_of_row();

/// Programs that between them use every lowering rule and every kind of stage.
const std::vector<TestProgram>& example_programs();

/// A random chain of elementwise calls, views, reductions, gathers, products and in-place writes.
LogDensity random_program(uint64_t seed);

}  // namespace bayesgpu::test
