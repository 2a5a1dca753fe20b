#pragma once
#include <ATen/core/Tensor.h>
#include <bayesgpu/data.h>
#include <bayesgpu/model.h>
#include <bayesgpu/options.h>
#include <bayesgpu/variable.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// What can be learned of a model without fitting it. These throw as `mcmc` does.

namespace bayesgpu {

/// The parameters and deterministics that a fit would have.
std::vector<Variable> variables_of(const Model& model, const Data& data);

/// A model at one point. Lists are in the order of the sites.
struct Evaluation {
  /// The sampler's: on the unconstrained scale, so with the Jacobians of the transforms.
  double log_density = 0;
  /// Each site's own log density, without a Jacobian. Stops where the model rejects the point.
  std::vector<std::pair<std::string, double>> sites;
  /// Of `log_density`, with respect to each parameter's unconstrained coordinates.
  std::vector<std::pair<std::string, at::Tensor>> gradient;
  std::vector<std::string> notices;
};

/// Evaluates the model `at` values of all parameters, on their own scale, as `mcmc` would with
/// these options. Of those, only `engine` and `device` matter.
Evaluation logp(const Model& model, const Data& data, const std::map<std::string, at::Tensor>& at,
                const Options& options = {});

/// Puts the model's kernels into the cache, for "cpu" or for a GPU architecture such as "sm_90",
/// which needs no GPU. A GPU's kernels can depend on the number of `chains`.
void compile(const Model& model, const Data& data, const std::string& target,
             std::optional<int64_t> chains = {});

}  // namespace bayesgpu
