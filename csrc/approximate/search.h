#pragma once
#include <c10/util/FunctionRef.h>

#include <cmath>
#include <memory>
#include <vector>

#include "csrc/approximate/evaluator.h"

namespace bayesgpu::approximate {

struct Limits {
  int64_t iterations;
  /// Of the gain that is left.
  double tolerance;
};

/// One search for a maximum, as a state machine that asks for one evaluation a tick. So many
/// searches share each batch, and none waits for another's line search.
class Search {
 public:
  enum class State {
    kClimbing,
    kConverged,
    /// No step gains anything, though the slope promises it.
    kStalled,
    /// The value rises without end.
    kEscaped,
    kOutOfIterations,
    /// It lagged, or was about to end where another does.
    kAbandoned,
  };

  virtual ~Search() = default;

  /// Where the next evaluation is wanted: at first, the start.
  const Vector& trial() const { return trial_; }
  /// Takes the result at `trial`. The value is -inf if it or the gradient is not finite.
  void report(double value, View gradient);
  /// Whether it is on the `leader`'s slope, and would only end where that does. Ask once a tick.
  virtual bool follows(const Search& /*leader*/) { return false; }
  /// What it still expects to gain, if it can tell.
  virtual double gain_left() const { return HUGE_VAL; }
  void abandon() { state_ = State::kAbandoned; }

  const Point& best() const { return best_; }
  State state() const { return state_; }
  bool is_climbing() const { return state_ == State::kClimbing; }
  /// Whether its start has been evaluated, and was usable.
  bool has_begun() const { return best_.value > -HUGE_VAL; }
  int64_t iterations() const { return iterations_; }

 protected:
  Search(View start, const Limits& limits);

  /// Makes the trial the best point.
  void keep(double value, View gradient);
  /// The least gain that counts: the tolerance, or what rounding leaves of it.
  double least_gain() const;

  Vector trial_;
  /// Its value is -inf until the start has been evaluated.
  Point best_;
  State state_ = State::kClimbing;
  int64_t iterations_ = 0;
  Limits limits_;

 private:
  virtual void advance(double value, View gradient) = 0;
};

using Searches = std::vector<std::unique_ptr<Search>>;

/// How much two values near this one may differ by rounding alone.
inline double rounding_of(double value) { return 4e-15 * (1 + std::abs(value)); }

/// Runs the searches to their ends, calling `after_tick` after each batch. One that lags far behind
/// the others, and below them, is abandoned. So is one that follows the highest, unless there is an
/// `after_tick` to see its path. Fails if none of them could begin.
void climb(Evaluator& evaluator, const Searches& searches,
           c10::function_ref<void()> after_tick = {});

/// Adam (Kingma and Ba, 2015), whose rate is halved whenever it stops gaining. L-BFGS ends the
/// search, because Adam also comes to rest on a narrow ridge, far from the top.
std::unique_ptr<Search> make_adam(const Evaluator& evaluator, View start, const Limits& limits,
                                  double rate);

/// Nelder and Mead's simplex, with Gao and Han's (2012) coefficients. It reads no gradient.
std::unique_ptr<Search> make_nelder_mead(View start, const Limits& limits);

}  // namespace bayesgpu::approximate
