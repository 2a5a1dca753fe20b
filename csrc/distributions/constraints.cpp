#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <bayesgpu/multivariate.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/constraints.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/random.h"

// Distributions that only restrict a value: the flat ones of each structure, and Ordered.

namespace bayesgpu {
namespace {

std::shared_ptr<const Family> define_flat(const char* name, Structure structure) {
  return define(
      {.name = name,
       .support = [=](const Arguments& /*a*/) { return Support{.structure = structure}; },
       .log_prob = [](const Variate& /*x*/, const Arguments& /*a*/) { return Operand(0).tensor(); },
       .event_shape =
           [=](const Arguments& /*a*/) {
             return at::DimVector(axes_of(structure), Family::kAnyLength);
           }});
}

const auto kFlatSimplex = define_flat("FlatSimplex", Structure::kSimplex);
const auto kFlatSumToZero = define_flat("FlatSumToZero", Structure::kSumToZero);
const auto kFlatCovariance = define_flat("FlatCovariance", Structure::kCovariance);
const auto kFlatCorrelation = define_flat("FlatCorrelation", Structure::kCorrelation);
const auto kFlatCovarianceCholesky =
    define_flat("FlatCovarianceCholesky", Structure::kCovarianceCholesky);
const auto kFlatCorrelationCholesky =
    define_flat("FlatCorrelationCholesky", Structure::kCorrelationCholesky);

// Draws whole vectors until they come in order, for each row more at a time as fewer rows remain.
at::Tensor draw_until_ordered(const Distribution& ordered, at::IntArrayRef shape,
                              const at::Generator& generator) {
  constexpr int64_t kMostEntries = int64_t{1} << 22;
  // Below this share of rows in a round of that size, the draw would take minutes.
  constexpr int64_t kLeastShare = 500;
  const at::IntArrayRef batch = batch_of(shape, 1);
  const int64_t length = shape.back();
  const auto options = at::device(generator.device());
  at::Tensor rows = at::arange(c10::multiply_integers(batch), options.dtype(at::kLong));
  const at::Tensor result = at::empty({rows.numel(), length}, options.dtype(at::kDouble));
  for (int64_t wanted = 1; rows.numel() > 0; wanted = std::min(2 * wanted, kMostEntries)) {
    const int64_t count = rows.numel();
    const int64_t tries = std::clamp<int64_t>(kMostEntries / (count * length), 1, wanted);
    const at::Tensor proposals =
        ordered.take(batch, rows).arguments().inner[0].draw({tries, count, length}, generator);
    const auto [found, first] = (proposals.diff() < 0).any(-1).logical_not().max(0);
    const at::Tensor done = random::indices_of(found);
    if (tries < wanted && done.numel() * kLeastShare < count) {
      throw std::invalid_argument(
          "Ordered: independent draws of these entries are too seldom in order. Give all entries "
          "the same arguments, or arguments that set them further apart.");
    }
    result.index_put_({rows.index({done})}, proposals.index({first.index({done}), done}));
    rows = rows.index({found.logical_not()});
  }
  return result.view(shape);
}

at::Tensor draw_ordered(const Arguments& a, at::IntArrayRef shape, const at::Generator& generator) {
  const Distribution& entries = a.inner[0];
  if (has_identical_entries(entries)) return std::get<0>(entries.draw(shape, generator).sort(-1));
  return draw_until_ordered(Ordered(entries), shape, generator);
}

at::DimVector ordered_shape(const Arguments& a) {
  const Distribution& entries = a.inner[0];
  if (entries.event_axes() > 0 || entries.support().integer) {
    throw std::invalid_argument(c10::str("Ordered: ", entries.family().name,
                                         " is not a distribution of continuous numbers. Give one "
                                         "that is, such as Normal."));
  }
  const bool sized = !entries.shape().empty() && entries.shape().back() != 1;
  return {sized ? entries.shape().back() : Family::kAnyLength};
}

const auto kOrdered = std::make_shared<const Family>(
    Family{.name = "Ordered",
           .support =
               [](const Arguments& a) {
                 Support support = a.inner[0].support();
                 support.structure = Structure::kOrdered;
                 return support;
               },
           .log_prob =
               [](const Variate& x, const Arguments& a) {
                 const at::Tensor terms = a.inner[0].unchecked_log_prob(x);
                 return terms.expand(joined(batch_of(terms.sizes(), 1), x.value.size(-1))).sum(-1);
               },
           .draw = draw_ordered,
           .event_shape = ordered_shape,
           .inner_axes = 1});

const bool kOrderedOffered = offer(
    {"Ordered", {{"dist", Constructor::Kind::kDistribution}}, [](const Constructor::Arguments& a) {
       return Ordered(std::get<Distribution>(a[0]));
     }});

}  // namespace

bool has_identical_entries(const Distribution& entries) {
  return std::ranges::all_of(entries.inputs(), [](const Distribution::Input& input) {
    const at::Tensor& tensor = input.operand.tensor();
    return tensor.dim() <= input.event_axes ||
           (tensor == tensor.narrow(-1 - input.event_axes, 0, 1)).all().item<bool>();
  });
}

FlatSimplex::FlatSimplex() : Distribution(kFlatSimplex, {}) {}

FlatSumToZero::FlatSumToZero() : Distribution(kFlatSumToZero, {}) {}

FlatCovariance::FlatCovariance() : Distribution(kFlatCovariance, {}) {}

FlatCorrelation::FlatCorrelation() : Distribution(kFlatCorrelation, {}) {}

FlatCovarianceCholesky::FlatCovarianceCholesky() : Distribution(kFlatCovarianceCholesky, {}) {}

FlatCorrelationCholesky::FlatCorrelationCholesky() : Distribution(kFlatCorrelationCholesky, {}) {}

Ordered::Ordered(const Distribution& dist) : Distribution(kOrdered, {}, {dist}) {}

}  // namespace bayesgpu
