#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <bayesgpu/multivariate.h>

#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/categories.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/known.h"
#include "csrc/distributions/random.h"
#include "csrc/distributions/special.h"

// Distributions of categories, of their counts and of their probabilities.

namespace bayesgpu {
namespace {

using Shape = at::IntArrayRef;

Family::Argument vector_of(const char* name, Domain domain) { return {name, domain, false, 1}; }

Support categories(int64_t count) { return {0, static_cast<double>(count - 1), true}; }

// A family of one category, whose last argument has `extra` entries fewer than there are.
Family category_family(Family family, int64_t extra = 0) {
  family.support = [extra](const Arguments& a) {
    return categories(a.back().tensor().size(-1) + extra);
  };
  family.event_shape = [name = family.name,
                        argument = family.arguments.back().name](const Arguments& a) {
    vector_size(name.c_str(), argument.c_str(), a.back());
    return at::DimVector();
  };
  return family;
}

at::Tensor categorical(const Variate& x, const Arguments& a) {
  const at::Tensor& probs = a[0].tensor();
  const bool fewer_logs = probs.numel() < x.value.numel() ||
                          KnownTensors::about(probs).structure == Structure::kSimplex;
  return fewer_logs ? pick(log_of(probs), x.value) : log_of(pick(probs, x.value));
}

const auto kCategorical = define(
    category_family({.name = "Categorical",
                     .arguments = {vector_of("probs", Domain::kSimplex)},
                     .log_prob = categorical,
                     .draw = [](const Arguments& a, Shape shape, const at::Generator& generator) {
                       return draw_categories(a[0].tensor(), shape, generator);
                     }}));

const auto kCategoricalLogit = define(
    category_family({.name = "CategoricalLogit",
                     .arguments = {vector_of("logits", Domain::kReal)},
                     .log_prob =
                         [](const Variate& x, const Arguments& a) {
                           return pick(a[0].tensor(), x.value) - log_sum_exp(a[0].tensor());
                         },
                     .draw =
                         [](const Arguments& a, Shape shape, const at::Generator& generator) {
                           return draw_categories(a[0].tensor().softmax(-1), shape, generator);
                         }}));

// sigmoid(b) - sigmoid(a) is sigmoid(b) sigmoid(-a) (1 - exp(a - b)), in which nothing cancels, and
// the last factor depends on the category alone.
at::Tensor ordered_logistic(const Variate& x, const Arguments& a) {
  const at::Tensor& predictor = a[0].tensor();
  const at::Tensor& cutpoints = a[1].tensor();
  const auto of_category = [&](const at::Tensor& table, int64_t before, int64_t after) {
    return pick(at::constant_pad_nd(table, {before, after}), x.value);
  };
  at::Tensor result;
  std::vector<at::Tensor> odds;
  const auto multiply_by_sigmoid = [&](const at::Tensor& logit, const at::Tensor& open_end) {
    const FoldedLogit folded(logit);
    const at::Tensor linear = at::where(folded.positive.logical_or(open_end), 0.0, logit);
    result = result.defined() ? result + linear : linear;
    odds.push_back(at::where(open_end, 0.0, folded.odds));
  };
  multiply_by_sigmoid(of_category(cutpoints, 0, 1) - predictor, x.value == cutpoints.size(-1));
  multiply_by_sigmoid(predictor - of_category(cutpoints, 1, 0), x.value == 0);
  result = result - (odds[0] + odds[1] + odds[0] * odds[1]).log1p();
  if (cutpoints.size(-1) == 1) return result;
  const at::Tensor widths = -(cutpoints.slice(-1, 0, -1) - cutpoints.slice(-1, 1)).expm1();
  return result + of_category(log_of(widths), 1, 1);
}

at::Tensor draw_ordered_logistic(const Arguments& a, Shape shape, const at::Generator& generator) {
  const at::Tensor latent = a[0].tensor() + random::uniform(shape, generator).logit();
  at::Tensor category = latent.new_zeros(shape);
  for (const at::Tensor& cutpoint : a[1].tensor().unbind(-1)) category += latent > cutpoint;
  return category;
}

const auto kOrderedLogistic =
    define(category_family({.name = "OrderedLogistic",
                            .arguments = {{"predictor"}, vector_of("cutpoints", Domain::kOrdered)},
                            .log_prob = ordered_logistic,
                            .draw = draw_ordered_logistic},
                           /*extra=*/1));

// One number serves any number of entries.
at::DimVector concentration_shape(const Arguments& a) {
  const int64_t length = with_axes(a[0].tensor(), 1).size(-1);
  return {length == 1 ? Family::kAnyLength : length};
}

at::Tensor for_each_entry(const Operand& concentration, const at::Tensor& value) {
  const int64_t length = value.size(-1);
  if (const auto number = concentration.number())
    return at::full({length}, *number, value.options());
  const at::Tensor& given = concentration.tensor();
  return given.expand(joined(batch_of(given.sizes(), 1), length));
}

at::Tensor dirichlet(const Variate& x, const Arguments& a) {
  const at::Tensor alpha = for_each_entry(a[0], x.value);
  const at::Tensor powers =
      x.log_above_lower.defined() ? (alpha - 1) * x.log_above_lower : times_log(alpha - 1, x.value);
  return alpha.sum(-1).lgamma() - alpha.lgamma().sum(-1) + powers.sum(-1);
}

at::Tensor draw_dirichlet(const Arguments& a, Shape shape, const at::Generator& generator) {
  return random::log_gamma(a[0].tensor(), shape, generator).softmax(-1);
}

const auto kDirichlet = define(
    {.name = "Dirichlet",
     .arguments = {vector_of("concentration", Domain::kPositive)},
     .support = [](const Arguments& /*a*/) { return Support{.structure = Structure::kSimplex}; },
     .log_prob = dirichlet,
     .draw = draw_dirichlet,
     .event_shape = concentration_shape});

at::Tensor log_arrangements(const at::Tensor& counts) {
  return (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1);
}

at::Tensor multinomial(const Variate& x, const Arguments& a) {
  const at::Tensor logs = at::where(x.value == 0, 0.0, log_of(a[0].tensor()));
  return log_arrangements(x.value) + (x.value * logs).sum(-1);
}

at::Tensor dirichlet_multinomial(const Variate& x, const Arguments& a) {
  const at::Tensor alpha = for_each_entry(a[0], x.value);
  return log_arrangements(x.value) + log_rising(alpha, x.value).sum(-1) -
         log_rising(alpha.sum(-1), x.value.sum(-1));
}

// Each category in turn takes a binomial share of the trials that are left.
at::Tensor draw_counts(const at::Tensor& probs, const Arguments& a, Shape shape,
                       const at::Generator& generator) {
  if (a.size() == 1) {
    throw std::invalid_argument(
        "Counts cannot be drawn without their total. Give Multinomial or DirichletMultinomial its "
        "second argument, trials.");
  }
  const Shape batch = batch_of(shape, 1);
  const at::Tensor remaining = probs.flip(-1).cumsum(-1).flip(-1);
  const at::Tensor shares = at::where(remaining > 0, probs / remaining, 0.0);
  at::Tensor left = random::entries(a[1].tensor(), batch, generator).view(batch);
  std::vector<at::Tensor> counts;
  for (int64_t k = 0; k + 1 < shape.back(); ++k) {
    counts.push_back(random::binomial(left, shares.select(-1, k), batch, generator));
    left = left - counts.back();
  }
  counts.push_back(left);
  return at::stack(counts, -1);
}

// The families of counts, without the argument `trials` and with it.
class Counts {
 public:
  explicit Counts(Family family) {
    family.support = [](const Arguments& a) {
      Support support{.lower = 0, .integer = true};
      if (a.size() > 1) support.total = a[1].tensor().unsqueeze(-1);
      return support;
    };
    open_ = std::make_shared<const Family>(family);
    family.arguments.push_back({"trials", Domain::kCount});
    with_trials_ = std::make_shared<const Family>(family);
    offer({family.name,
           {{family.arguments[0].name}, {"trials", Constructor::Kind::kOptionalOperand}},
           [this](const Constructor::Arguments& a) {
             return make(std::get<Operand>(a[0]), if_given(a[1]));
           }});
  }

  Distribution make(const Operand& vector, const std::optional<Operand>& trials) const {
    return trials ? Distribution(with_trials_, {vector, *trials}) : Distribution(open_, {vector});
  }

 private:
  std::shared_ptr<const Family> open_;
  std::shared_ptr<const Family> with_trials_;
};

const Counts kMultinomial({.name = "Multinomial",
                           .arguments = {vector_of("probs", Domain::kSimplex)},
                           .log_prob = multinomial,
                           .draw =
                               [](const Arguments& a, Shape shape, const at::Generator& generator) {
                                 return draw_counts(a[0].tensor(), a, shape, generator);
                               },
                           .event_shape =
                               [](const Arguments& a) {
                                 return at::DimVector{vector_size("Multinomial", "probs", a[0])};
                               }});

const Counts kDirichletMultinomial({.name = "DirichletMultinomial",
                                    .arguments = {vector_of("concentration", Domain::kPositive)},
                                    .log_prob = dirichlet_multinomial,
                                    .draw =
                                        [](const Arguments& a, Shape shape,
                                           const at::Generator& generator) {
                                          return draw_counts(draw_dirichlet(a, shape, generator), a,
                                                             shape, generator);
                                        },
                                    .event_shape = concentration_shape});

}  // namespace

Categorical::Categorical(const Operand& probs) : Distribution(kCategorical, {probs}) {}

CategoricalLogit::CategoricalLogit(const Operand& logits)
    : Distribution(kCategoricalLogit, {logits}) {}

OrderedLogistic::OrderedLogistic(const Operand& predictor, const Operand& cutpoints)
    : Distribution(kOrderedLogistic, {predictor, cutpoints}) {}

Multinomial::Multinomial(const Operand& probs, const std::optional<Operand>& trials)
    : Distribution(kMultinomial.make(probs, trials)) {}

DirichletMultinomial::DirichletMultinomial(const Operand& concentration,
                                           const std::optional<Operand>& trials)
    : Distribution(kDirichletMultinomial.make(concentration, trials)) {}

Dirichlet::Dirichlet(const Operand& concentration) : Distribution(kDirichlet, {concentration}) {}

}  // namespace bayesgpu
