#include <bayesgpu/inspect.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include "csrc/io/text.h"
#include "csrc/mcmc/device.h"
#include "csrc/mcmc/setup.h"
#include "csrc/model/replay.h"
#include "csrc/scope/model_scope.h"

namespace bayesgpu {
namespace {

at::Tensor position_of(const Posterior& posterior,
                       const std::map<std::string, at::Tensor>& values) try {
  at::Tensor position = posterior.with_values(posterior.log_density().example.unsqueeze(0), values);
  std::vector<std::string> missing;
  for (const Variable& variable : posterior.variables()) {
    if (variable.kind == Variable::Kind::kParameter && variable.size() > 0 &&
        !values.contains(variable.name)) {
      missing.push_back(variable.name);
    }
  }
  if (!missing.empty()) io::fail("it lacks ", io::listed(missing), ". Give every parameter.");
  return position[0];
} catch (const std::invalid_argument& error) {
  io::fail("option at: ", error.what());
}

void add_sites(const Posterior& posterior, const at::Tensor& position, Evaluation& result) try {
  const ModelScope scope;
  for_each_term(posterior.traced(), position, [&](const SiteTerms& part) {
    at::Tensor terms = part.terms;
    if (part.site.has_parameter()) {
      // Its terms include a Jacobian, or are one.
      if (part.distribution == nullptr) return;
      terms = part.distribution->log_prob(part.value);
    }
    if (result.sites.empty() || result.sites.back().first != part.site.name) {
      result.sites.emplace_back(part.site.name, 0);
    }
    result.sites.back().second += terms.sum().item<double>();
  });
} catch (const std::exception& error) {
  if (!is_rejection(error)) throw;
  result.notices.push_back("The model rejects this point: " + message_of(error));
}

ValueAndGradient evaluate(Engine& engine, const EngineSettings& settings,
                          const at::Tensor& position) {
  const at::Tensor positions =
      position.to(settings.device).unsqueeze(1).repeat({1, settings.width});
  const at::Tensor log_densities = positions.new_empty({settings.width});
  const at::Tensor gradients = positions.new_empty(positions.sizes());
  engine.evaluate(positions, log_densities, gradients);
  if (const auto fault = engine.find_fault(positions.t().narrow(0, 0, 1).contiguous())) {
    throw sampling::EngineFault(*fault);
  }
  return {log_densities[0].cpu(), gradients.select(1, 0).contiguous().cpu()};
}

}  // namespace

std::vector<Variable> variables_of(const Model& model, const Data& data) {
  const c10::InferenceMode ordinary_tensors(false);
  return Posterior(model, data).variables();
}

Evaluation logp(const Model& model, const Data& data, const std::map<std::string, at::Tensor>& at,
                const Options& options) {
  sampling::validate(options);
  const c10::InferenceMode ordinary_tensors(false);
  const Posterior posterior(model, data);
  const at::Tensor position = position_of(posterior, at);
  const EngineSettings settings{
      sampling::choose_device(options.device, /*chains=*/1, sampling::measure(posterior, data)),
      sampling::padded_width(1)};
  const c10::DeviceGuard device(settings.device);
  RunInfo info{.notices = posterior.notices()};
  const ValueAndGradient total =
      sampling::with_best_engine(options.engine, info, [&](sampling::EngineFactory make_engine) {
        return evaluate(*make_engine(posterior.log_density(), settings), settings, position);
      });

  Evaluation result{.log_density = total.value.item<double>(), .notices = info.notices};
  add_sites(posterior, position, result);
  for (const Site& site : posterior.traced().sites) {
    if (!site.has_parameter()) continue;
    result.gradient.emplace_back(site.name, site.position.in(total.gradient));
  }
  return result;
}

}  // namespace bayesgpu
