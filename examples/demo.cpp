#include <exception>
#include <iostream>

#include "examples/models.h"

int main() try {
  bool converged = true;
  for (const auto& [name, model, data] : examples::all()) {
    const bayesgpu::Fit fit = bayesgpu::mcmc(model, data, {.seed = 1});
    std::cout << name << "\n\n" << fit.summary() << "\n";
    converged = converged && fit.converged();
  }
  return converged ? 0 : 3;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
