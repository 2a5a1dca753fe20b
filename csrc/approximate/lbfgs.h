#pragma once
#include <optional>
#include <vector>

#include "csrc/approximate/search.h"

namespace bayesgpu::approximate {

/// Limited-memory BFGS, on a diagonal that is learned too (Gilbert and Lemaréchal, 1989), so that
/// parameters of very different scales do no harm.
class Lbfgs : public Search {
 public:
  /// One step, and by how much the gradient fell over it.
  struct Pair {
    Vector step;
    Vector fall;
    /// Their product, which is positive.
    double curvature = 0;
  };

  /// `constrained` marks coordinates in which the function may level off far from 0. Without a
  /// first `diagonal` of the inverse Hessian, one is guessed from the gradient, with one scale
  /// for all slopes that are `alike_within` this factor of the steepest.
  Lbfgs(View start, const Limits& limits, int64_t history, const std::vector<bool>& constrained,
        Vector diagonal, double alike_within = 1);

  /// Goes on from the best point, with what it has learned, on a function that has changed a
  /// little.
  void resume();
  bool follows(const Search& leader) override;
  double gain_left() const override {
    return pairs_.size() < 3 && is_climbing() ? HUGE_VAL : slope_ / 2;
  }

  // The inverse Hessian is this diagonal, updated by the pairs in order.
  const Vector& diagonal() const { return diagonal_; }
  const std::vector<Pair>& pairs() const { return pairs_; }
  /// From the best point to the top of that quadratic.
  const Vector& direction() const { return direction_; }

 private:
  void advance(double value, View gradient) override;
  void begin(double value, View gradient);
  void guess_diagonal();
  /// Begins again at the best point, with nothing learned.
  void forget();
  void accept(double value, View gradient);
  void reject(double value, View gradient);
  /// Returns whether the step to the trial showed curvature to learn from.
  bool learn(View gradient);
  void aim();
  void try_length(double length);
  void finish();
  bool probe();

  size_t history_;
  double alike_within_;
  std::vector<size_t> constrained_;
  Vector diagonal_;
  std::vector<Pair> pairs_;
  Pair newest_;
  Vector weights_;
  Vector direction_;
  double slope_ = 0;
  double length_ = 1;
  /// Lengthens steps through a region with no curvature to go by.
  double boost_ = 1;
  int quiet_iterations_ = 0;
  /// Coordinates that were pulled towards 0 in vain, and last the one being tried, if `pulling_`.
  std::vector<size_t> pulled_;
  bool pulling_ = false;
  /// The gain at the trial that would refute convergence, while that is being tried.
  std::optional<double> refuting_gain_;
  /// The values at which the diagonal was last guessed, and at which convergence was last tried.
  std::optional<double> guessed_at_;
  std::optional<double> probed_at_;
  std::optional<int64_t> following_since_;
};

/// Enough pairs for a small model's whole Hessian, or else as many as cost about one evaluation.
int64_t default_history(const Evaluator& evaluator);

/// A search from each row of `starts`.
Searches make_lbfgs(const Evaluator& evaluator, const at::Tensor& starts, const Limits& limits,
                    int64_t history);

}  // namespace bayesgpu::approximate
