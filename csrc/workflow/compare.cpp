#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/stack.h>
#include <bayesgpu/criteria.h>

#include <algorithm>
#include <ostream>

#include "csrc/fit/text_table.h"
#include "csrc/fit/wording.h"
#include "csrc/io/text.h"
#include "csrc/workflow/lineage.h"
#include "csrc/workflow/standard_error.h"

namespace bayesgpu {
namespace {

using Row = Comparison::Row;
using wording::fixed;

/// The weights that maximise the mean log of the mixture's density, from `[observation, model]`.
///
/// With the sum of the weights subtracted, the maximum over all positive weights is the same. A
/// primal-dual interior-point method finds it, also where weights are 0 or models are alike.
at::Tensor stacking_weights(const at::Tensor& elpd) {
  constexpr int kMostSteps = 200;
  constexpr double kFinalBarrier = 1e-12;
  const at::Tensor density = (elpd - elpd.amax(1, true)).exp();
  at::Tensor weights = elpd.new_full({elpd.size(1)}, 1.0 / elpd.size(1));
  at::Tensor slack = weights.new_ones(weights.sizes());
  for (int step = 0; step < kMostSteps; ++step) {
    const at::Tensor shares = density / density.mv(weights).unsqueeze(1);
    const at::Tensor gradient = 1 - shares.mean(0);
    const double barrier = std::max(0.2 * (weights * slack).mean().item<double>(), kFinalBarrier);
    const at::Tensor curvature = shares.t().mm(shares) / elpd.size(0) + (slack / weights).diag();
    const at::Tensor residual = barrier / weights - gradient;
    if (barrier == kFinalBarrier && (residual * weights).abs().max().item<double>() < barrier)
      break;
    const at::Tensor move = at::linalg_solve(curvature, residual);
    const at::Tensor slack_move = (barrier - slack * (weights + move)) / weights;
    const auto shrinking = (-move / weights).maximum(-slack_move / slack).max().item<double>();
    const double length = 0.9 / std::max(shrinking, 0.9);
    weights = weights + length * move;
    slack = slack + length * slack_move;
  }
  return weights / weights.sum();
}

void check_alike(const Row& first, const Row& other) {
  const Criterion& a = first.criterion;
  const Criterion& b = other.criterion;
  const std::string both =
      "compare: " + io::in_quotes(first.name) + " and " + io::in_quotes(other.name);
  if (a.kind != b.kind) io::fail(both, " have different criteria. Use loo, or waic, for all.");
  const char* remedy = " Fit every model to the same outcome, on one scale and in the same rows.";
  if (a.pointwise_elpd.numel() != b.pointwise_elpd.numel()) {
    io::fail(both, " are of different observations: ", a.pointwise_elpd.numel(), " and ",
             b.pointwise_elpd.numel(), " of them.", remedy);
  }
  if (a.observed.defined() && b.observed.defined() &&
      !workflow::same_values(a.observed.flatten(), b.observed.flatten())) {
    io::fail(both, " are of different observations: their values are not the same.", remedy);
  }
}

}  // namespace

Comparison compare(const std::vector<std::pair<std::string, Criterion>>& models) {
  if (models.size() < 2) io::fail("compare: it takes two models at least. Give another.");
  Comparison comparison;
  std::vector<Row>& rows = comparison.rows;
  for (const auto& [name, criterion] : models) {
    if (!criterion.pointwise_elpd.defined()) {
      io::fail("compare: ", io::in_quotes(name), " is empty. Give the result of loo or waic.");
    }
    const Row row{name, criterion};
    for (const Row& earlier : rows) check_alike(earlier, row);
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return -row.criterion.elpd; });
  std::vector<at::Tensor> pointwise;
  pointwise.reserve(rows.size());
  for (const Row& row : rows) pointwise.push_back(row.criterion.pointwise_elpd);
  const at::Tensor weights = stacking_weights(at::stack(pointwise, 1));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const at::Tensor differences = pointwise[i] - pointwise[0];
    rows[i].elpd_diff = differences.sum().item<double>();
    rows[i].se_diff = i == 0 ? 0 : workflow::standard_error_of_sum(differences);
    rows[i].weight = weights[i].item<double>();
  }
  return comparison;
}

Comparison compare(const std::vector<std::pair<std::string, Fit>>& fits,
                   const LikelihoodOptions& options) {
  if (options.model) {
    io::fail("compare: one model cannot serve all fits. Compare the results of loo for each.");
  }
  std::vector<std::pair<std::string, Criterion>> models;
  models.reserve(fits.size());
  for (const auto& [name, fit] : fits) models.emplace_back(name, loo(fit, options));
  return compare(models);
}

Comparison compare(const std::vector<Fit>& fits, const LikelihoodOptions& options) {
  std::vector<std::pair<std::string, Fit>> named;
  named.reserve(fits.size());
  for (const Fit& fit : fits) named.emplace_back("model " + std::to_string(named.size() + 1), fit);
  return compare(named, options);
}

std::string Comparison::to_string() const {
  const bool is_loo = rows.empty() || rows[0].criterion.kind == Criterion::Kind::kLoo;
  std::vector<std::vector<std::string>> table{
      {"", is_loo ? "elpd_loo" : "elpd_waic", "se", "p", "elpd_diff", "se_diff", "weight"}};
  std::string warnings;
  for (const auto& [name, criterion, elpd_diff, se_diff, weight] : rows) {
    table.push_back({name, fixed(criterion.elpd, 1), fixed(criterion.se, 1), fixed(criterion.p, 1),
                     fixed(elpd_diff, 1), fixed(se_diff, 1), fixed(weight, 2)});
    for (const std::string& warning : criterion.warnings) {
      warnings += wrap("Warning: ", io::in_quotes(name) + ": " + warning);
    }
  }
  return align_table(table) + (warnings.empty() ? "" : '\n' + warnings);
}

std::ostream& operator<<(std::ostream& stream, const Comparison& comparison) {
  return stream << comparison.to_string();
}

}  // namespace bayesgpu
