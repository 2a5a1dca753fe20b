#include <bayesgpu/multivariate.h>

#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/categories.h"
#include "csrc/distributions/components.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/known.h"

namespace bayesgpu {
namespace {

// The log of the weighted sum, from logs in either of the forms that Components gives.
at::Tensor mix(std::vector<at::Tensor> terms, const Arguments& a) {
  const at::Tensor log_weights = log_of(a[0].tensor());
  if (terms.size() == 1) return log_sum_exp(terms[0] + log_weights);
  for (int64_t k = 0; k < std::ssize(terms); ++k) terms[k] = terms[k] + log_weights.select(-1, k);
  return log_sum_exp(terms);
}

const ComponentFamilies kMixture(
    {.name = "Mixture",
     .arguments = {{"weights", Domain::kSimplex, false, 1}},
     .log_prob = [](const Variate& x,
                    const Arguments& a) { return mix(Components(a).log_probs(x), a); },
     .draw =
         [](const Arguments& a, at::IntArrayRef shape, const at::Generator& generator) {
           const at::IntArrayRef rows = batch_of(shape, a.inner[0].event_axes());
           return Components(a).draw(draw_categories(a[0].tensor(), rows, generator), shape,
                                     generator);
         },
     .log_cdf =
         [](const at::Tensor& x, const Arguments& a) {
           return mix(Components(a).each(x, &Distribution::log_cdf), a);
         },
     .log_sf =
         [](const at::Tensor& x, const Arguments& a) {
           return mix(Components(a).each(x, &Distribution::log_sf), a);
         },
     .event_shape =
         [](const Arguments& a) {
           vector_size("Mixture", "weights", a[0]);
           const Components components(a);
           components.check("Mixture", "weights");
           return at::DimVector(components.event_shape());
         }},
    "components");

}  // namespace

Mixture::Mixture(const Operand& weights, const Distribution& components)
    : Distribution(kMixture.make({weights}, components)) {}

Mixture::Mixture(const Operand& weights, const std::vector<Distribution>& components)
    : Distribution(kMixture.make({weights}, components)) {}

at::Tensor state_probs(const Distribution& dist, const Operand& value) {
  const at::Tensor& x = value.tensor();
  if (!dist.fits(x.sizes())) {
    throw std::invalid_argument(c10::str("state_probs: the value has shape ", x.sizes(), " but ",
                                         dist.family().name, " has shape ", dist.shape(),
                                         ". Give the value that it is observed at."));
  }
  const Variate variate{.value = x, .missing = x.isnan()};
  if (kMixture.made(dist)) {
    const Components components(dist.arguments());
    const at::Tensor terms =
        components.stacked(components.log_probs(variate), batch_of(x.sizes(), dist.event_axes()));
    return (terms + log_of(dist.arguments()[0].tensor())).softmax(-1);
  }
  at::Tensor probs = markov_state_probs(dist, variate);
  if (probs.defined()) return probs;
  throw std::invalid_argument("state_probs: " + dist.family().name +
                              " has no hidden states. Give a Mixture or a HiddenMarkov.");
}

}  // namespace bayesgpu
