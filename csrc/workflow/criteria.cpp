#include <ATen/TensorOperators.h>
#include <bayesgpu/criteria.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <utility>

#include "csrc/fit/text_table.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/support/parallel.h"
#include "csrc/workflow/chunks.h"
#include "csrc/workflow/log_likelihood.h"
#include "csrc/workflow/pointwise.h"
#include "csrc/workflow/psis.h"
#include "csrc/workflow/results.h"
#include "csrc/workflow/standard_error.h"

namespace bayesgpu {
namespace {

using namespace workflow;
using Kind = Criterion::Kind;
using wording::count_of;
using wording::fixed;

constexpr double kMostVariance = 0.4;
constexpr double kMostK = 0.7;

const char* name_of(Kind kind) { return kind == Kind::kLoo ? "loo" : "waic"; }

void flag_unreliable(Criterion& criterion) {
  constexpr size_t kNamed = 5;
  const bool is_loo = criterion.kind == Kind::kLoo;
  criterion.threshold = is_loo ? pareto_k_limit(criterion.draws) : kMostVariance;
  const auto scores = (is_loo ? criterion.pareto_k : criterion.pointwise_p).accessor<double, 1>();
  for (int64_t i = 0; i < scores.size(0); ++i) {
    if (scores[i] > criterion.threshold) criterion.unreliable.push_back(i);
  }
  if (criterion.unreliable.empty()) return;

  std::vector<int64_t> worst = criterion.unreliable;
  std::ranges::stable_sort(worst, {}, [&](int64_t i) { return -scores[i]; });
  const bool more_draws_help = is_loo && scores[worst[0]] <= kMostK;
  worst.resize(std::min(worst.size(), kNamed));
  std::vector<std::string> names;
  names.reserve(worst.size());
  for (const int64_t i : worst) {
    names.push_back(criterion.site.label(i) + " (" + fixed(scores[i], 2) + ")");
  }
  const int64_t count = std::ssize(criterion.unreliable);
  criterion.warnings.push_back(c10::str(
      is_loo ? "LOO" : "WAIC", " is unreliable for ", wording::grouped(count), " of ",
      count_of(scores.size(0), "observation"), ", whose ", is_loo ? "Pareto k" : "p", " is above ",
      fixed(criterion.threshold, 2), ": ", wording::list_of(names, count), ". ",
      !is_loo           ? "Use loo, which copes better with influential observations."
      : more_draws_help ? "Take more draws."
                        : "The fit hangs on these: look for outliers or a parameter for each row, "
                          "or refit without each one."));
}

Criterion assess(Kind kind, const Likelihoods& likelihoods) {
  Criterion criterion{.kind = kind,
                      .draws = likelihoods.group.chains * likelihoods.group.draws,
                      .site = likelihoods.group.quantities[0].variable};
  if (criterion.draws < 2 || criterion.site.size() == 0) {
    io::fail(name_of(kind), ": got ", count_of(criterion.draws, "draw"), " of ",
             count_of(criterion.site.size(), "observation"),
             ". Give two draws and one observation at least.");
  }
  auto [elpd, p, k] = kind == Kind::kLoo ? pointwise_loo(likelihoods) : pointwise_waic(likelihoods);
  const ThreadLimit alone(1);  // For the same sums with any threads.
  criterion.elpd = elpd.sum().item<double>();
  criterion.se = standard_error_of_sum(elpd);
  criterion.p = p.sum().item<double>();
  criterion.pointwise_elpd = std::move(elpd);
  criterion.pointwise_p = std::move(p);
  criterion.pareto_k = std::move(k);
  flag_unreliable(criterion);
  return criterion;
}

Criterion assess(Kind kind, const Fit& fit, const LikelihoodOptions& options) {
  const Placement placement = place(fit, options.device, options.threads);
  const ThreadLimit threads(placement.threads);
  Criterion criterion =
      assess(kind, {site_likelihood(fit, options, name_of(kind)), placement.device});
  for (std::string& warning : inherited_warnings(fit)) {
    criterion.warnings.push_back(std::move(warning));
  }
  const std::string& name = criterion.site.name;
  const Data& observed = fit.state().origin.observed;
  if (observed.contains(name) || fit.data().contains(name)) {
    criterion.observed = (observed.contains(name) ? observed : fit.data())[name];
  }
  return criterion;
}

Criterion assess(Kind kind, const at::Tensor& values) {
  if (!values.defined() || values.dim() < 2 || values.is_complex()) {
    io::fail(name_of(kind), ": the log-likelihoods must be real numbers, as [draw, observation] ",
             "or [chain, draw, observation].");
  }
  const bool in_chains = values.dim() > 2;
  const at::Tensor draws = (in_chains ? values : values.unsqueeze(0)).detach().resolve_neg();
  const Variable site{"observation", draws.sizes().slice(2).vec()};
  const DrawGroup group{"", draws.size(0), draws.size(1), {{site, source_of(draws.flatten(2))}}};
  return assess(kind, {group, values.device(), in_chains});
}

}  // namespace

Criterion waic(const Fit& fit, const LikelihoodOptions& options) {
  return assess(Kind::kWaic, fit, options);
}

Criterion loo(const Fit& fit, const LikelihoodOptions& options) {
  return assess(Kind::kLoo, fit, options);
}

Criterion waic(const at::Tensor& log_likelihood) { return assess(Kind::kWaic, log_likelihood); }

Criterion loo(const at::Tensor& log_likelihood) { return assess(Kind::kLoo, log_likelihood); }

std::string Criterion::to_string() const {
  const std::string name = name_of(kind);
  std::string text = align_table({
      {"", "estimate", "se"},
      {"elpd_" + name, fixed(elpd, 1), fixed(se, 1)},
      {"p_" + name, fixed(p, 1), fixed(standard_error_of_sum(pointwise_p), 1)},
      {kind == Kind::kLoo ? "looic" : "waic", fixed(deviance(), 1), fixed(2 * se, 1)},
  });
  std::string extent = count_of(site.size(), "observation") + " of " + io::in_quotes(site.name) +
                       "; " + count_of(draws, "draw");
  if (kind == Kind::kLoo) extent += "; largest Pareto k " + fixed(pareto_k.max().item<double>(), 2);
  text += '\n' + wrap("", extent + '.');
  for (const std::string& warning : warnings) text += wrap("Warning: ", warning);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Criterion& criterion) {
  return stream << criterion.to_string();
}

}  // namespace bayesgpu
