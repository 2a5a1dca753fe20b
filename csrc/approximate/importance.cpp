#include "csrc/approximate/importance.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "csrc/fit/wording.h"
#include "csrc/mcmc/setup.h"
#include "csrc/workflow/psis.h"

namespace bayesgpu::approximate {
namespace {

using Indices = std::vector<int64_t>;
using wording::fixed;
using wording::grouped;

/// Fewer say too little of the ratios' tail.
constexpr int64_t kFewestCandidates = 1000;
constexpr double kMostCandidatesPerDraw = 4;
/// Below this effective number, the approximation's own draws are the better guess.
constexpr double kFewestToResample = 50;
constexpr double kFewestToTrust = 100;
/// Weights this even move no mean by more than a third of a standard deviation.
constexpr double kEvenEnough = 0.9;
constexpr int64_t kProbes = 240;
constexpr double kMostMassMissed = 0.05;

constexpr const char* kAdvice =
    "Use mcmc, or reparameterise so that the posterior is nearer normal.";

double log_mean_exp(View logs) {
  const double largest = std::ranges::max(logs);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double log : logs) sum += std::exp(log - largest);
  return largest + std::log(sum / logs.size());
}

/// Draws from a mixture, whose parts take turns.
struct Sample {
  at::Tensor positions;
  Vector lp;
  /// `[draw, part]`: the squared length of the z by which each part would give the draw.
  Vector distances;

  int64_t size() const { return std::ssize(lp); }
};

/// Each round of the parts has its z widened by the next of `widths`.
Sample draw(const Session& session, const std::vector<Gaussian>& parts, Stream stream,
            int64_t first, int64_t count, View widths = {}) {
  // Small enough to stay in the cache from one pass to the next.
  constexpr int64_t kEntriesAtOnce = 1 << 17;
  const int64_t dim = session.evaluator.dim();
  const int64_t turns = std::ssize(parts);
  const int64_t rounds = std::max<int64_t>(kEntriesAtOnce / dim / turns, 128 / turns + 1);
  Sample sample{at::empty({count, dim}, at::kDouble), {}, Vector(count * turns)};
  for (int64_t from = 0; from < count; from += rounds * turns) {
    const at::Tensor positions = sample.positions.slice(0, from, from + rounds * turns);
    const int64_t rows = positions.size(0);
    const at::Tensor normals = standard_normals(session.seed, stream, first + from, rows, dim);
    for (int64_t i = 0; i < rows && !widths.empty(); ++i) {
      const double width = widths[(from + i) / turns % widths.size()];
      for (double& z : entries_of(normals).subspan(i * dim, dim)) z *= width;
    }
    for (int64_t part = 0; part < turns; ++part) {
      positions.slice(0, part, {}, turns)
          .copy_(parts[part].colour(normals.slice(0, part, {}, turns)));
    }
    for (int64_t part = 0; part < turns; ++part) {
      const at::Tensor white =
          turns == 1 ? normals
                     : parts[part].inverse.times_rows(positions - as_tensor(parts[part].mean));
      for (int64_t i = 0; i < rows; ++i) {
        // A draw's own part knows its z, without rounding.
        const View z = entries_of(i % turns == part ? normals : white).subspan(i * dim, dim);
        const double distance = dot(z, z);
        sample.distances[(from + i) * turns + part] = std::isnan(distance) ? HUGE_VAL : distance;
      }
    }
  }
  sample.lp = session.evaluator.values_at(sample.positions);
  return sample;
}

/// Of the posterior to the mixture of all parts at all `widths`, less a constant.
Vector log_ratios(const Sample& sample, const std::vector<Gaussian>& parts,
                  const Vector& widths = {1}) {
  Vector log_volumes;
  for (const double width : widths)
    log_volumes.push_back(sample.positions.size(1) * std::log(width));
  Vector ratios(sample.size());
  Vector terms(parts.size() * widths.size());
  for (int64_t i = 0; i < sample.size(); ++i) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const double distance = sample.distances[i * parts.size() + part];
      for (size_t k = 0; k < widths.size(); ++k) {
        terms[part * widths.size() + k] =
            -distance / (2 * widths[k] * widths[k]) - log_volumes[k] - parts[part].log_determinant;
      }
    }
    ratios[i] = sample.lp[i] - (terms.size() == 1 ? terms[0] : log_mean_exp(terms));
  }
  return ratios;
}

/// Relative to the largest. All are 0 if no ratio is finite.
Vector weights_of(Vector ratios) {
  const double largest = std::ranges::max(ratios);
  for (double& ratio : ratios) ratio = std::isfinite(largest) ? std::exp(ratio - largest) : 0;
  return ratios;
}

double effective_size(const Vector& weights) {
  const double sum = std::reduce(weights.begin(), weights.end());
  return sum > 0 ? sum * sum / dot(weights, weights) : 0;
}

/// Smooths the largest weights, and returns the shape of their tail.
double smooth(const Vector& ratios, Vector& weights) {
  const int64_t count = std::ssize(ratios);
  const at::Tensor tail_length = workflow::tail_lengths(count, at::ones({1}, at::kDouble));
  const int64_t kept = tail_length.item<int64_t>() + 1;
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + kept, {}, [&](int64_t i) { return -ratios[i]; });
  if (!std::isfinite(ratios[order[0]])) return HUGE_VAL;
  // An exact approximation leaves no tail to fit, only rounding.
  if (ratios[order[0]] - ratios[order[kept - 1]] < 1e-3) return 0;

  Vector sorted(kept);
  for (int64_t i = 0; i < kept; ++i) sorted[i] = -ratios[order[i]];
  const workflow::Tail tail = workflow::smooth_tail(as_tensor(sorted).unsqueeze(0), tail_length);
  const View logs = entries_of(tail.log_weights);
  for (int64_t i = 0; i < kept; ++i) weights[order[i]] = std::exp(logs[i]);
  return tail.pareto_k.item<double>();
}

/// Pareto k sees only where the draws went, and passes a funnel in some runs. So look further out,
/// for the share of the posterior whose ratio is above all of theirs.
double mass_beyond(const Session& session, const std::vector<Gaussian>& parts,
                   const Vector& ratios) {
  Vector widths{1.5, 3, 6};
  for (double& width : widths) width = 1 + width / std::sqrt(session.evaluator.dim());
  const int64_t cycle = std::ssize(parts) * std::ssize(widths);
  const Sample probes =
      draw(session, parts, Stream::kProbes, 0, (kProbes + cycle - 1) / cycle * cycle, widths);
  const Vector reach = log_ratios(probes, parts);
  Vector masses = log_ratios(probes, parts, widths);
  // A ratio that is merely as large as the others would not have changed the result.
  const double found = log_mean_exp(ratios);
  const double limit = std::max(std::ranges::max(ratios), found + std::log(10.0));
  for (int64_t i = 0; i < probes.size(); ++i) {
    if (reach[i] <= limit) masses[i] = -HUGE_VAL;
  }
  return 1 / (1 + std::exp(found - log_mean_exp(masses)));
}

/// Systematic resampling, in a random order but with a draw's copies together. Estimates of the ESS
/// from autocorrelations, here and in other programs, then do not count copies as news.
Outcome pick(const Session& session, const Sample& sample, const Vector& weights, int64_t draws) {
  Indices order(sample.size());
  for (int64_t i = 0; i < sample.size(); ++i) {
    const int64_t place = standard_uniform(session.seed, Stream::kOrder, i + 1) * (i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  std::erase_if(order, [&](int64_t i) { return weights[i] == 0; });
  const double spacing = std::reduce(weights.begin(), weights.end()) / draws;
  const double offset = standard_uniform(session.seed, Stream::kOrder, 0);
  Indices chosen(draws);
  auto next = order.begin();
  double passed = weights[*next];
  for (int64_t i = 0; i < draws; ++i) {
    while (passed < (i + offset) * spacing && next + 1 != order.end()) passed += weights[*++next];
    chosen[i] = *next;
  }
  const at::Tensor rows = at::tensor(chosen);
  return {sample.positions.index_select(0, rows), as_tensor(sample.lp).index_select(0, rows)};
}

/// Leaves out only the draws that the posterior rules out, unless those are all.
Outcome pick_evenly(const Session& session, const Sample& sample, int64_t draws) {
  const bool has_any = std::isfinite(std::ranges::max(sample.lp));
  Vector weights;
  for (const double lp : sample.lp) weights.push_back(std::isfinite(lp) || !has_any ? 1 : 0);
  return pick(session, sample, weights, draws);
}

/// The parts whose evidence lower bounds are near the best.
std::vector<Gaussian> best_of(std::vector<Gaussian> parts, const Sample& sample) {
  const size_t turns = parts.size();
  Vector bounds(turns);
  for (size_t i = 0; i < sample.lp.size(); ++i) {
    const size_t part = i % turns;
    bounds[part] +=
        (sample.lp[i] + sample.distances[i * turns + part] / 2 + parts[part].log_determinant) *
        turns / sample.size();
  }
  const double least = std::ranges::max(bounds) - kNegligibleLogMass;
  std::vector<Gaussian> best;
  for (size_t part = 0; part < turns; ++part) {
    if (bounds[part] >= least) best.push_back(std::move(parts[part]));
  }
  return best;
}

void judge(const Session& session, const std::vector<Gaussian>& parts, const Vector& ratios,
           double effective, bool resample) {
  std::vector<std::string>& warnings = session.info.warnings;
  const int64_t count = std::ssize(ratios);
  const double k = session.info.pareto_k.value_or(HUGE_VAL);
  if (const double limit = workflow::pareto_k_limit(count); k > limit) {
    warnings.push_back("Pareto k is " + fixed(k, 2) + ", above " + fixed(limit, 2) +
                       ": the approximation misses much of the posterior. " + kAdvice);
  } else if (effective < kFewestToTrust) {
    warnings.push_back("The approximation is so unlike the posterior that " + grouped(count) +
                       " of its draws count as " + fixed(effective, 0) + ". " + kAdvice);
  } else if (const double missed = mass_beyond(session, parts, ratios); missed > kMostMassMissed) {
    warnings.push_back("Although Pareto k is " + fixed(k, 2) + ", about " + fixed(100 * missed, 0) +
                       "% of the posterior lies beyond the reach of the draws, as in a funnel or a "
                       "heavy tail. " +
                       kAdvice);
  } else if (!resample && effective < kEvenEnough * count) {
    warnings.push_back("The approximation differs from the posterior (" + grouped(count) +
                       " of its draws count as " + fixed(effective, 0) +
                       "), and was not corrected. Resampling would correct it.");
  }
}

int64_t whole_rounds(double count, const std::vector<Gaussian>& parts) {
  return std::ceil(count / parts.size()) * parts.size();
}

}  // namespace

Outcome draw_and_judge(const Session& session, std::vector<Gaussian> parts, int64_t draws,
                       bool resample) {
  const sampling::Stopwatch stopwatch(session.info.seconds.sampling);
  const int64_t first = whole_rounds(std::max(draws, kFewestCandidates), parts);
  Sample sample = draw(session, parts, Stream::kCandidates, 0, first);
  Vector ratios = log_ratios(sample, parts);
  // More candidates make up for uneven weights, unless those are hopeless.
  if (const double effective = effective_size(weights_of(ratios));
      resample && effective < kEvenEnough * first &&
      effective * kMostCandidatesPerDraw > kFewestToResample) {
    const double factor = std::min(first / effective, kMostCandidatesPerDraw);
    const Sample more =
        draw(session, parts, Stream::kCandidates, first, whole_rounds(first * (factor - 1), parts));
    const auto append = [](Vector& all, const Vector& part) {
      all.insert(all.end(), part.begin(), part.end());
    };
    sample.positions = at::cat({sample.positions, more.positions});
    append(sample.lp, more.lp);
    append(sample.distances, more.distances);
    append(ratios, log_ratios(more, parts));
  }
  Vector weights = weights_of(ratios);
  session.info.pareto_k = smooth(ratios, weights);
  const double effective = effective_size(weights);
  judge(session, parts, ratios, effective, resample);

  if (resample && effective >= kFewestToResample) return pick(session, sample, weights, draws);
  if (resample) {
    session.info.notices.emplace_back(
        "The importance weights are too uneven to resample by, so these draws are the "
        "approximation's own, and their ESS says nothing of the posterior.");
  }
  const size_t all = parts.size();
  parts = best_of(std::move(parts), sample);
  return parts.size() == all ? pick_evenly(session, sample, draws)
                             : draw_plainly(session, parts, draws);
}

Outcome draw_plainly(const Session& session, const std::vector<Gaussian>& parts, int64_t draws) {
  return pick_evenly(session, draw(session, parts, Stream::kFallback, 0, draws), draws);
}

void warn_of_modes(const Session& session) {
  session.info.warnings.emplace_back(
      "The posterior has several modes that matter, and this approximation covers one. Use "
      "pathfinder or mcmc, or choose one mode with init.");
}

}  // namespace bayesgpu::approximate
