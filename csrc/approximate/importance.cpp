#include "csrc/approximate/importance.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <numbers>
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
constexpr int64_t kSecondOpinion = 4 * kFewestCandidates;
constexpr double kMostCandidatesPerDraw = 4;
/// Below this effective number, the approximation's own draws are the better guess.
constexpr double kFewestToResample = 50;
constexpr double kFewestToTrust = 100;
/// Weights this even move no mean by more than a third of a standard deviation.
constexpr double kEvenEnough = 0.9;
/// Below this Pareto k, the weights have a variance.
constexpr double kLightTail = 0.5;
constexpr double kMostMassMissed = 0.05;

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

/// The weighted draws so far.
struct Candidates {
  Sample sample;
  /// The first `plain` draws are the mixture's own. Any others take these widths in turn.
  Vector later_widths{1};
  int64_t plain = 0;
  /// Of all draws, in equal shares.
  Vector widths{1};
  Vector ratios;

  double width_of(int64_t draw, const Mixture& parts) const {
    return draw < plain ? 1 : later_widths[draw / parts.size() % later_widths.size()];
  }
};

int64_t whole_rounds(double count, int64_t round) { return std::ceil(count / round) * round; }

/// Takes more than `draws` where that makes up for uneven weights.
Candidates draw_candidates(const Session& session, const Mixture& parts, int64_t draws,
                           bool resample) {
  const int64_t first = whole_rounds(std::max(draws, kFewestCandidates), 2 * std::ssize(parts));
  Candidates result{.sample = draw(session, parts, {.stream = Stream::kCandidates, .count = first}),
                    .plain = first};
  result.ratios = log_ratios(result.sample, parts);
  if (!resample) return result;
  // Smoothed, so that one heavy draw does not decide what follows.
  Vector weights = weights_of(result.ratios);
  const double k = smooth(result.ratios, weights);
  const double effective = effective_size(weights);
  const bool is_hopeless = effective * kMostCandidatesPerDraw < kFewestToResample;
  if (is_hopeless || (effective > kEvenEnough * first && k < kLightTail)) return result;

  // An approximation that is good in the bulk still has lighter tails than most posteriors, which
  // makes Pareto k high by chance. Wider draws cure both.
  const bool widens = effective > first / 2.0;
  if (widens) {
    const double unit = 1 / std::sqrt(session.evaluator.dim());
    result.later_widths = {1 + unit, 1 + 2.5 * unit};
    result.widths = {1, 1, result.later_widths[0], result.later_widths[1]};
  }
  const double factor = widens ? 2 : std::min(first / effective, kMostCandidatesPerDraw);
  result.sample.append(draw(session, parts,
                            {.stream = Stream::kCandidates,
                             .first = first,
                             .count = whole_rounds(first * (factor - 1), std::ssize(parts)),
                             .reshape = [&](int64_t i, std::span<double> z) {
                               const double width = result.width_of(first + i, parts);
                               for (double& entry : z) entry *= width;
                             }}));
  result.ratios = log_ratios(result.sample, parts, result.widths);
  return result;
}

/// Pareto k sees only where the candidates went, and passes a funnel in some runs. This looks
/// further out, for the share of the posterior whose ratio is above all of theirs.
class Lookout {
 public:
  Lookout(const Session& session, const Mixture& parts, const Candidates& candidates)
      : session_(session), parts_(parts), candidates_(candidates), dim_(session.evaluator.dim()) {}

  double mass_all_around() const {
    Vector widths{1.5, 3, 6};
    for (double& width : widths) width = 1 + width / std::sqrt(dim_);
    const int64_t turns = std::ssize(parts_);
    const Sample probes = draw(session_, parts_,
                               {.stream = Stream::kProbes,
                                .count = whole_rounds(kProbesAround, turns * std::ssize(widths)),
                                .reshape = [&](int64_t i, std::span<double> z) {
                                  for (double& entry : z)
                                    entry *= widths[i / turns % widths.size()];
                                }});
    return share_beyond(probes, log_ratios(probes, parts_, widths));
  }

  /// In many dimensions, one narrow direction escapes the other search. It is where the ratio rises
  /// from the heaviest candidate.
  double mass_uphill() const {
    constexpr double kStretch = 3;
    const int64_t top = std::ranges::max_element(candidates_.ratios) - candidates_.ratios.begin();
    const int64_t source = top % std::ssize(parts_);
    const at::Tensor gradient =
        session_.evaluator.gradients_at(candidates_.sample.positions.slice(0, top, top + 1))
            .gradient;
    Vector uphill = parts_[source].pull_back(entries_of(gradient));
    add_scaled(uphill, candidates_.width_of(top, parts_),
               entries_of(standard_normals(session_.seed, Stream::kCandidates, top, 1, dim_)));
    const double square = dot(uphill, uphill);
    if (!std::isnormal(square)) return 0;

    Vector masses(kProbesUphill);
    const Sample probes =
        draw(session_, parts_,
             {.stream = Stream::kUphill,
              .count = kProbesUphill,
              .reshape =
                  [&](int64_t i, std::span<double> z) {
                    masses[i] = dot(z, z) / 2 + std::log(kStretch) + parts_[source].log_determinant;
                    add_scaled(z, (kStretch - 1) * dot(z, uphill) / square, uphill);
                  },
              .source = source});
    add_scaled(masses, 1, probes.lp);
    return share_beyond(probes, masses);
  }

 private:
  static constexpr int64_t kProbesAround = 240;
  static constexpr int64_t kProbesUphill = 96;

  /// `masses` are the logs of the probes' own importance ratios.
  double share_beyond(const Sample& probes, Vector masses) const {
    const Vector reach = log_ratios(probes, parts_, candidates_.widths);
    const double found = log_mean_exp(candidates_.ratios);
    // A ratio that is hardly larger than the usual one would not have changed the result.
    const double limit = std::max(std::ranges::max(candidates_.ratios), found + std::numbers::ln10);
    for (int64_t i = 0; i < probes.size(); ++i) {
      if (reach[i] <= limit) masses[i] = -HUGE_VAL;
    }
    return 1 / (1 + std::exp(found - log_mean_exp(masses)));
  }

  const Session& session_;
  const Mixture& parts_;
  const Candidates& candidates_;
  int64_t dim_;
};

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
  Vector weights = sample.lp;
  for (double& weight : weights) weight = std::isfinite(weight) || !has_any ? 1 : 0;
  return pick(session, sample, weights, draws);
}

/// The parts whose evidence lower bounds are near the best.
Mixture best_of(Mixture parts, const Sample& sample) {
  const size_t turns = parts.size();
  Vector bounds(turns);
  for (size_t i = 0; i < sample.lp.size(); ++i) {
    const size_t part = i % turns;
    bounds[part] +=
        (sample.lp[i] + sample.distances[i * turns + part] / 2 + parts[part].log_determinant) *
        turns / sample.size();
  }
  const double least = std::ranges::max(bounds) - kNegligibleLogMass;
  Mixture best;
  for (size_t part = 0; part < turns; ++part) {
    if (bounds[part] >= least) best.push_back(std::move(parts[part]));
  }
  return best;
}

std::optional<std::string> find_fault(const Session& session, const Mixture& parts,
                                      const Candidates& candidates, double k, double effective) {
  const int64_t count = candidates.sample.size();
  if (const double limit = workflow::pareto_k_limit(count); k > limit) {
    return "Pareto k is " + fixed(k, 2) + ", above " + fixed(limit, 2) +
           ": the approximation misses much of the posterior.";
  }
  if (effective < kFewestToTrust) {
    return "The approximation is so unlike the posterior that " + grouped(count) +
           " of its draws count as " + fixed(effective, 0) + ".";
  }
  const Lookout lookout(session, parts, candidates);
  const double missed = std::max(lookout.mass_all_around(), lookout.mass_uphill());
  if (missed <= kMostMassMissed) return std::nullopt;
  return "Although Pareto k is " + fixed(k, 2) + ", about " + fixed(100 * missed, 0) +
         "% of the posterior lies beyond the reach of the draws, as along a ridge, a funnel or a "
         "heavy tail.";
}

}  // namespace

Outcome draw_and_judge(const Session& session, Mixture parts, int64_t draws, bool resample) {
  RunInfo& info = session.info;
  const sampling::Stopwatch stopwatch(info.seconds.sampling);
  Candidates candidates;
  const Sample& sample = candidates.sample;
  Vector weights;
  double k = 0;
  for (const int64_t count : {draws, kSecondOpinion}) {
    candidates = draw_candidates(session, parts, count, resample);
    weights = weights_of(candidates.ratios);
    k = smooth(candidates.ratios, weights);
    // Where the bulk fits well, a high k from a short tail may be the work of one or two draws.
    const bool is_doubtful = resample && effective_size(weights) > sample.size() / 4.0 &&
                             k > workflow::pareto_k_limit(sample.size());
    if (!is_doubtful || count >= kSecondOpinion) break;
  }
  const double effective = effective_size(weights);
  info.pareto_k = k;
  if (const auto fault = find_fault(session, parts, candidates, k, effective)) {
    info.warnings.push_back(*fault +
                            " Use mcmc, or reparameterise so that the posterior is nearer normal.");
  } else if (!resample && effective < kEvenEnough * sample.size()) {
    info.warnings.push_back("The approximation differs from the posterior (" +
                            grouped(sample.size()) + " of its draws count as " +
                            fixed(effective, 0) + "). Resampling would correct it.");
  }

  if (resample && effective >= kFewestToResample) return pick(session, sample, weights, draws);
  if (resample) {
    info.notices.emplace_back(
        "The importance weights are too uneven to resample by, so these draws are the "
        "approximation's own, and their ESS says nothing of the posterior.");
  }
  const size_t all = parts.size();
  parts = best_of(std::move(parts), sample);
  return parts.size() == all ? pick_evenly(session, sample, draws)
                             : draw_plainly(session, parts, draws);
}

Outcome draw_plainly(const Session& session, const Mixture& parts, int64_t draws) {
  return pick_evenly(session, draw(session, parts, {.stream = Stream::kFallback, .count = draws}),
                     draws);
}

void warn_of_modes(const Session& session) {
  session.info.warnings.emplace_back(
      "The posterior seems to have several modes that matter, or a curved ridge, and this "
      "approximation covers one place. Use pathfinder or mcmc, or choose one mode with init.");
}

}  // namespace bayesgpu::approximate
