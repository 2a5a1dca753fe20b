#include "csrc/approximate/paths.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "csrc/approximate/lbfgs.h"
#include "kernels/platform.h"

namespace bayesgpu::approximate {
namespace {

constexpr int64_t kMostIterations = 1000;
/// The mean is then within a 200th of a standard deviation of the mode.
constexpr double kTolerance = 1e-5;
/// Neighbouring iterates are much alike, so candidates lie this many times further on each.
constexpr double kSpacing = 1.15;
/// A path has left the posterior's bulk for a spike once it is this many times as long as it was at
/// its best candidate, and longer than kFewestToEnd.
constexpr int64_t kPatience = 3;
constexpr int64_t kFewestToEnd = 40;
/// One batch of draws screens each candidate, and more then decide among a path's best.
constexpr size_t kFinalists = 2;
constexpr int64_t kScreeningPairs = kTileLanes / 2;
constexpr int64_t kFinalPairs = 16;

/// Estimates the candidates' bounds, all with the same pairs of opposite draws.
void score(const Session& session, const std::vector<Path*>& candidates,
           const at::Tensor& normals) {
  const int64_t dim = session.evaluator.dim();
  const int64_t draws = 2 * normals.size(0);
  const View all_normals = entries_of(normals);
  Vector positions(candidates.size() * draws * dim);
  share_out(std::ssize(candidates), 20.0 * draws * dim, [&](int64_t k) {
    const Gaussian& gaussian = candidates[k]->gaussian;
    for (int64_t i = 0; i < draws; i += 2) {
      const Vector offset = gaussian.factor.times(all_normals.subspan(i / 2 * dim, dim));
      double* pair = &positions[(k * draws + i) * dim];
      for (int64_t j = 0; j < dim; ++j) {
        pair[j] = gaussian.mean[j] + offset[j];
        pair[dim + j] = gaussian.mean[j] - offset[j];
      }
    }
  });
  Vector values(candidates.size() * draws);
  session.evaluator.evaluate_rows(positions, values, {});
  const double entropy = dot(all_normals, all_normals) / draws;
  for (size_t k = 0; k < candidates.size(); ++k) {
    // A draw outside the support makes every bound -inf. Importance sampling merely loses it.
    double sum = 0;
    double inside = 0;
    for (const double value : View(values).subspan(k * draws, draws)) {
      sum += std::isfinite(value) ? value : 0;
      inside += std::isfinite(value) ? 1 : 0;
    }
    const double elbo = sum / inside + 2 * std::log(inside / draws) + entropy +
                        candidates[k]->gaussian.log_determinant;
    candidates[k]->elbo = std::isfinite(elbo) && 2 * inside >= draws ? elbo : -HUGE_VAL;
  }
}

/// Chooses candidates along one search.
class Scout {
 public:
  explicit Scout(Lbfgs& search) : search_(search) {}

  /// Whether the search's present iterate is a candidate. Call it once a tick.
  bool is_due() {
    if (has_ended_ || !search_.has_begun()) return false;
    has_ended_ = !search_.is_climbing();
    const double gain = search_.best().value - last_value_;
    last_value_ = search_.best().value;
    // While one step gains more than a draw's whole deficit, the bulk is still far away.
    const bool is_near = gain > 0 && gain < 10 + std::ssize(search_.trial());
    return has_ended_ || (is_near && search_.iterations() >= next_iteration_);
  }

  Path* propose() {
    next_iteration_ = std::max(search_.iterations() * kSpacing, search_.iterations() + 1.0);
    return &finalists_.emplace_back(Path{gaussian_of(search_), -HUGE_VAL});
  }

  /// Once the proposal has been scored.
  void review() {
    const int64_t now = search_.iterations();
    if (finalists_.back().elbo >= finalists_.front().elbo) best_iteration_ = now;
    std::ranges::sort(finalists_, std::greater{}, &Path::elbo);
    if (finalists_.size() > kFinalists) finalists_.pop_back();
    if (now > std::max(kFewestToEnd, kPatience * best_iteration_) && !has_ended_) {
      search_.abandon();
      has_ended_ = true;
    }
  }

  std::vector<Path>& finalists() { return finalists_; }

 private:
  Lbfgs& search_;
  std::vector<Path> finalists_;
  double last_value_ = -HUGE_VAL;
  int64_t next_iteration_ = 1;
  int64_t best_iteration_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::vector<Path> follow_paths(const Session& session, int64_t count, const Init& init,
                               std::optional<int64_t> max_iterations,
                               std::optional<int64_t> history) {
  Evaluator& evaluator = session.evaluator;
  const int64_t dim = evaluator.dim();
  const int64_t pairs = history.value_or(default_history(evaluator));
  const Searches searches =
      make_lbfgs(evaluator, session.find_starts(count, init),
                 {max_iterations.value_or(kMostIterations), kTolerance}, pairs);
  std::vector<Scout> scouts;
  scouts.reserve(searches.size());
  for (const auto& search : searches) scouts.emplace_back(static_cast<Lbfgs&>(*search));
  const at::Tensor normals =
      standard_normals(session.seed, Stream::kElbo, 0, kScreeningPairs + kFinalPairs, dim);
  const at::Tensor screening = normals.slice(0, 0, kScreeningPairs);

  std::vector<Scout*> due;
  std::vector<Path*> candidates;
  climb(evaluator, searches, [&] {
    due.clear();
    for (Scout& scout : scouts) {
      if (scout.is_due()) due.push_back(&scout);
    }
    if (due.empty()) return;
    candidates.resize(due.size());
    share_out(std::ssize(due), 3.0 * pairs * pairs * dim,
              [&](int64_t i) { candidates[i] = due[i]->propose(); });
    score(session, candidates, screening);
    for (Scout* scout : due) scout->review();
  });

  std::vector<Path> paths;
  for (Scout& scout : scouts) {
    if (scout.finalists().empty()) continue;
    candidates.clear();
    for (Path& finalist : scout.finalists()) candidates.push_back(&finalist);
    score(session, candidates, normals.slice(0, kScreeningPairs));
    paths.push_back(std::move(*std::ranges::max_element(scout.finalists(), {}, &Path::elbo)));
  }
  std::ranges::stable_sort(paths, std::greater{}, &Path::elbo);
  for (const auto& search : searches) {
    session.info.warmup = std::max(session.info.warmup, search->iterations());
  }
  return paths;
}

}  // namespace bayesgpu::approximate
