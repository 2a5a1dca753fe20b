#include "csrc/approximate/mode.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "csrc/fit/wording.h"
#include "csrc/mcmc/setup.h"

namespace bayesgpu::approximate {
namespace {

using State = Search::State;
using wording::fixed;

/// Log densities that differ by less are alike for all purposes.
constexpr double kAlike = 0.01;

constexpr const char* kRemedy =
    "Add priors that rule this out, write a hierarchy as mean + scale * z, or use mcmc.";

/// The coordinates that have gone furthest, which for constrained ones means nearest to a bound.
std::vector<int64_t> furthest_out(const Evaluator& evaluator, const Vector& position) {
  constexpr double kNearBound = 8;
  std::vector<int64_t> found;
  for (size_t i = 0; i < position.size(); ++i) {
    const double limit = evaluator.constrained()[i] ? kNearBound : 1e10;
    if (std::abs(position[i]) > limit) found.push_back(i);
  }
  std::ranges::stable_sort(found, std::greater{}, [&](int64_t i) { return std::abs(position[i]); });
  return found;
}

std::string explain_unfinished(const Session& session, const Search& search) {
  const std::vector<int64_t> runaways = furthest_out(session.evaluator, search.best().position);
  if (!runaways.empty()) {
    return "the log density kept rising as " + session.name_coordinates(runaways) +
           " went towards a bound or infinity, so it seems to have no maximum. " + kRemedy;
  }
  if (search.state() == State::kOutOfIterations) {
    return "it was still climbing after " + wording::count_of(search.iterations(), "iteration") +
           ". Raise max_iterations, or centre and scale the predictors.";
  }
  return "no step gained what the gradient promised. The density may have a kink, a jump or no "
         "maximum there; optimize has algorithm=nelder_mead for the first two.";
}

Vector find_rivals(const Session& session, const Searches& searches, const Point& best) {
  std::vector<const Point*> ends;
  std::vector<const Vector*> positions;
  for (const auto& search : searches) {
    if (search->state() != State::kConverged || search->best().position == best.position) continue;
    ends.push_back(&search->best());
    positions.push_back(&search->best().position);
  }
  const std::vector<bool> apart = lie_apart(session.evaluator, best.position, positions, kAlike);
  Vector rivals;
  for (size_t i = 0; i < ends.size(); ++i) {
    if (apart[i]) rivals.push_back(ends[i]->value);
  }
  std::ranges::sort(rivals, std::greater{});
  return rivals;
}

std::string describe_rivals(const Mode& mode, int64_t starts) {
  constexpr size_t kMostListed = 4;
  std::vector<std::string> heights;
  for (const double value : mode.rivals) {
    const std::string height = fixed(value, 2);
    if (heights.empty() || heights.back() != height) heights.push_back(height);
  }
  const int64_t total = std::ssize(heights);
  heights.resize(std::min(heights.size(), kMostListed));
  return "The starts reached different optima. The best has log density " +
         fixed(mode.point.value, 2) + "; " + wording::grouped(std::ssize(mode.rivals)) + " of " +
         wording::grouped(starts) + " ended elsewhere, at " + wording::list_of(heights, total) +
         ". More starts may find a better one.";
}

/// Walks far along each loose direction, to learn why it is so. Moves the optimum onto a bound that
/// it was approaching.
void explain_loose(const Session& session, Mode& mode) {
  constexpr double kFar = 20;
  constexpr double kLevel = 1e-6;
  std::set<int64_t> at_bound;
  std::set<int64_t> endless;
  std::set<int64_t> undetermined;
  Point& point = mode.point;
  for (size_t k = 0; k < mode.curvature.involved.size(); ++k) {
    const at::Tensor centre = as_tensor(point.position);
    at::Tensor step = mode.curvature.loose[k];
    step = step / step.abs().max();
    // Backwards, this leads to the origin's neighbourhood.
    const auto distance = (centre.dot(step) / step.dot(step)).item<double>();
    step *= std::copysign(std::max(kFar, std::abs(distance)), distance);
    const at::Tensor line = at::cat({centre - step, centre, centre + step}).view({3, -1});
    const Vector values = session.evaluator.values_at(line);
    const double least = point.value - kLevel - rounding_of(point.value);
    const std::vector<int64_t>& involved = mode.curvature.involved[k];
    std::set<int64_t>* kind = &undetermined;
    // A search that rests against a bound with the slope pointing inwards has found no maximum.
    if (values[0] < least && values[2] >= least &&
        (involved.size() > 1 || dot(point.gradient, entries_of(step)) >= 0)) {
      const bool is_bounded = std::ranges::all_of(
          involved, [&](int64_t i) { return session.evaluator.constrained()[i]; });
      const at::Tensor moves = session.posterior.constrain(line).diff(1, 0).abs();
      const bool settles = is_bounded && (moves[1].max() <= 1e-2 * moves[0].max()).item<bool>();
      kind = settles ? &at_bound : &endless;
      if (settles && values[2] >= point.value) {
        add_scaled(point.position, 1, entries_of(step));
        point.value = values[2];
      }
    }
    kind->insert(involved.begin(), involved.end());
  }

  const auto names = [&](const std::set<int64_t>& coordinates) {
    return session.name_coordinates({coordinates.begin(), coordinates.end()});
  };
  if (!at_bound.empty()) {
    session.info.notices.push_back("The optimum is on the boundary for " + names(at_bound) +
                                   ". There is no standard error there, and the others take that "
                                   "boundary as known.");
  }
  if (!endless.empty()) {
    session.info.warnings.push_back(
        "There is no finite optimum: the log density keeps rising as " + names(endless) +
        " grows in size, as when a predictor separates the outcomes. Add a proper prior.");
  }
  if (!undetermined.empty()) {
    session.info.warnings.push_back(
        "The Hessian is singular or indefinite in " + names(undetermined) +
        ", so the optimum is not unique, not smooth or not a maximum. Look for redundant or unused "
        "parameters, or add a proper prior.");
  }
}

}  // namespace

std::vector<bool> lie_apart(Evaluator& evaluator, const Vector& from,
                            const std::vector<const Vector*>& others, double depth) {
  // Not halfway, where a symmetric density may have another peak. A low one's dip is close to it.
  constexpr std::array kParts{0.382, 0.9, 0.99, 1.0};
  if (others.empty()) return {};
  Vector positions = from;
  for (const Vector* other : others) {
    for (const double part : kParts) {
      for (size_t i = 0; i < from.size(); ++i) {
        positions.push_back(from[i] + part * ((*other)[i] - from[i]));
      }
    }
  }
  Vector values(1 + kParts.size() * others.size());
  evaluator.evaluate_rows(positions, values, {});
  std::vector<bool> apart(others.size());
  for (size_t k = 0; k < others.size(); ++k) {
    const View line = View(values).subspan(1 + k * kParts.size(), kParts.size());
    apart[k] = std::ranges::min(line) < std::min(values[0], line.back()) - depth;
  }
  return apart;
}

Mode find_mode(const Session& session, const Searches& searches, bool with_hessian) {
  RunInfo& info = session.info;
  const auto height = [](const auto& search) { return search->best().value; };
  const auto rank = [&](const auto& search) {
    return std::pair(search->state() == State::kConverged, height(search));
  };
  Mode mode;
  const Search* chosen = nullptr;
  {
    const sampling::Stopwatch stopwatch(info.seconds.warmup);
    climb(session.evaluator, searches);
    chosen = std::ranges::max_element(searches, {}, rank)->get();
    mode.point = chosen->best();
    mode.rivals = find_rivals(session, searches, mode.point);
    info.warmup = chosen->iterations();
  }
  if (!mode.rivals.empty()) info.notices.push_back(describe_rivals(mode, std::ssize(searches)));
  if (chosen->state() != State::kConverged) {
    info.warnings.push_back("The search did not converge: " + explain_unfinished(session, *chosen));
    return mode;
  }

  const sampling::Stopwatch stopwatch(info.seconds.sampling);
  if (with_hessian) {
    mode.curvature = measure_curvature(session.evaluator, mode.point, session.seed);
    if (mode.curvature.gain > kAlike) {
      info.warnings.push_back(
          "The search stopped short: the Hessian says that the log density "
          "could rise by " +
          fixed(mode.curvature.gain, 2) +
          " more. Try another algorithm, or centre and scale the predictors.");
    }
    explain_loose(session, mode);
  }
  const Search& highest = **std::ranges::max_element(searches, {}, height);
  if (highest.best().value > mode.point.value + kAlike) {
    info.warnings.push_back("This optimum is only a local one. Another search rose to " +
                            fixed(highest.best().value, 2) +
                            " without converging: " + explain_unfinished(session, highest));
  }
  return mode;
}

}  // namespace bayesgpu::approximate
