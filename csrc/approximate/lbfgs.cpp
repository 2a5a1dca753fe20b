#include "csrc/approximate/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bayesgpu::approximate {
namespace {

constexpr double kSufficientGain = 1e-4;
/// In a logarithm or logit, a longer step may land where the transform is flat.
constexpr double kLongestConstrainedStep = 2;
/// Where such a coordinate's slope says little about what lies further in.
constexpr double kFarOut = 5;
constexpr size_t kMostPulls = 3;
/// The quadratic's word that little is left counts only after two steps that gained less than this.
constexpr double kQuietGain = 1e-5;
/// A search that can do no more, with no more than this left to gain, is limited by rounding.
constexpr double kNegligibleGain = 1e-4;
/// Scales that were learned where the value was this many times as low say nothing about here.
constexpr double kStaleRatio = 1e8;

}  // namespace

Lbfgs::Lbfgs(View start, const Limits& limits, int64_t history,
             const std::vector<bool>& constrained, Vector diagonal, double alike_within)
    : Search(start, limits),
      history_(history),
      alike_within_(alike_within),
      diagonal_(std::move(diagonal)),
      weights_(history),
      direction_(start.size()) {
  for (size_t i = 0; i < constrained.size(); ++i) {
    if (constrained[i]) constrained_.push_back(i);
  }
}

void Lbfgs::resume() {
  trial_ = best_.position;
  best_.value = -HUGE_VAL;
  state_ = State::kClimbing;
  quiet_iterations_ = 0;
  boost_ = 1;
  probed_at_.reset();
}

// On any quadratic with its top at the leader, the slope towards that is twice the height to go.
bool Lbfgs::follows(const Search& leader) {
  constexpr double kMostMismatch = 0.03;
  const Point& top = leader.best();
  const double deficit = top.value - best_.value;
  const bool is_near = leader.gain_left() < 1 && deficit < 20 + 5.0 * trial_.size();
  double slope = 0;
  for (size_t i = 0; is_near && i < trial_.size(); ++i) {
    slope += best_.gradient[i] * (top.position[i] - best_.position[i]);
  }
  if (!is_near || std::abs(slope / 2 - deficit) > kMostMismatch * deficit) {
    following_since_.reset();
    return false;
  }
  // At one point, that could be chance.
  following_since_ = following_since_.value_or(iterations_);
  return iterations_ > *following_since_;
}

void Lbfgs::advance(double value, View gradient) {
  const double gain = value - best_.value + rounding_of(best_.value);
  if (!has_begun()) {
    if (value > -HUGE_VAL) begin(value, gradient);
  } else if (const auto refuting = std::exchange(refuting_gain_, std::nullopt)) {
    if (gain > *refuting) {
      keep(value, gradient);
      ++iterations_;
      forget();
    } else if (slope_ / 2 < std::max(kNegligibleGain, least_gain())) {
      finish();
    } else {
      state_ = State::kStalled;
    }
  } else if (std::exchange(pulling_, false)) {
    const size_t i = pulled_.back();
    if (gain >= 0 && gradient[i] * trial_[i] < 0) {
      pulled_.pop_back();
      pairs_.clear();
      diagonal_[i] = std::max(diagonal_[i], 1.0);
      quiet_iterations_ = 0;
      ++iterations_;
      begin(value, gradient);
    } else {
      finish();
    }
  } else if (gain >= kSufficientGain * length_ * slope_) {
    accept(value, gradient);
  } else {
    reject(value, gradient);
  }
}

void Lbfgs::begin(double value, View gradient) {
  keep(value, gradient);
  if (diagonal_.empty()) guess_diagonal();
  aim();
}

// A guess that is too large is soon put right, and one that is too small only slowly.
void Lbfgs::guess_diagonal() {
  const double steepest = largest_magnitude(best_.gradient);
  diagonal_.clear();
  for (const double slope : best_.gradient) {
    const double counted = std::min(steepest, alike_within_ * std::abs(slope));
    diagonal_.push_back(counted > 1e-100 ? 0.5 / counted : 1);
  }
  guessed_at_ = best_.value;
}

void Lbfgs::forget() {
  pairs_.clear();
  quiet_iterations_ = 0;
  boost_ = 1;
  guess_diagonal();
  aim();
}

void Lbfgs::accept(double value, View gradient) {
  const double gain = value - best_.value;
  boost_ = learn(gradient) ? 1 : 4 * length_;
  keep(value, gradient);
  ++iterations_;
  quiet_iterations_ = gain < std::max(least_gain(), kQuietGain) ? quiet_iterations_ + 1 : 0;
  if (guessed_at_.value_or(0) < -kStaleRatio * (100 + std::abs(value))) {
    forget();
  } else {
    aim();
  }
}

void Lbfgs::reject(double value, View gradient) {
  // The top of the cubic through both ends, if it has one.
  const double end_slope = dot(gradient, direction_);
  const double bend = 3 * (value - best_.value) / length_ - slope_ - end_slope;
  const double root = std::sqrt(bend * bend - slope_ * end_slope);
  const double fraction = 1 - (root - end_slope - bend) / (slope_ - end_slope + 2 * root);
  const double length = length_ * (std::isfinite(fraction) ? std::clamp(fraction, 0.02, 0.5) : 0.1);
  if (length * slope_ > rounding_of(best_.value)) {
    try_length(length);
  } else if (slope_ / 2 < kNegligibleGain) {
    finish();
  } else if (!pairs_.empty()) {
    pairs_.clear();
    boost_ = 1;
    aim();
  } else if (!probe()) {
    state_ = State::kStalled;
  }
}

bool Lbfgs::learn(View gradient) {
  const size_t dim = trial_.size();
  Vector& step = newest_.step = trial_;
  Vector& fall = newest_.fall = best_.gradient;
  add_scaled(step, -1, best_.position);
  add_scaled(fall, -1, gradient);
  const double curvature = newest_.curvature = dot(step, fall);
  double falls = 0;
  double steps = 0;
  for (size_t i = 0; i < dim; ++i) {
    falls += diagonal_[i] * fall[i] * fall[i];
    steps += step[i] * step[i] / diagonal_[i];
  }
  const bool is_curved = curvature > 1e-10 * std::sqrt(falls) * std::sqrt(steps) && falls > 0;
  if (!is_curved) return false;

  const double per_step = 1 / steps;
  for (size_t i = 0; i < dim; ++i) {
    const double precision = 1 / diagonal_[i];
    const double unseen = std::max(1 - step[i] * step[i] * precision * per_step, 1e-8);
    const double updated = curvature / (falls * precision * unseen + fall[i] * fall[i]);
    diagonal_[i] = std::clamp(updated, 1e-150, 1e150);
  }
  if (pairs_.size() < history_) {
    pairs_.emplace_back();
  } else {
    std::ranges::rotate(pairs_, pairs_.begin() + 1);
  }
  std::swap(pairs_.back(), newest_);
  return true;
}

void Lbfgs::aim() {
  direction_ = best_.gradient;
  for (size_t k = pairs_.size(); k-- > 0;) {
    weights_[k] = dot(pairs_[k].step, direction_) / pairs_[k].curvature;
    add_scaled(direction_, -weights_[k], pairs_[k].fall);
  }
  for (size_t i = 0; i < direction_.size(); ++i) direction_[i] *= diagonal_[i];
  for (size_t k = 0; k < pairs_.size(); ++k) {
    const double excess = dot(pairs_[k].fall, direction_) / pairs_[k].curvature;
    add_scaled(direction_, weights_[k] - excess, pairs_[k].step);
  }
  slope_ = dot(best_.gradient, direction_);

  if (!std::isfinite(slope_) || slope_ < 0) {
    state_ = pairs_.empty() ? State::kStalled : state_;
    pairs_.clear();
    if (is_climbing()) aim();
    return;
  }
  if (slope_ == 0 || (quiet_iterations_ >= 2 && slope_ / 2 < least_gain())) {
    finish();
    return;
  }
  double longest = 0;
  for (const size_t i : constrained_) longest = std::max(longest, std::abs(direction_[i]));
  try_length(std::min(boost_, kLongestConstrainedStep / longest));
}

void Lbfgs::try_length(double length) {
  length_ = length;
  trial_ = best_.position;
  add_scaled(trial_, length, direction_);
}

// Scales that are far too small make any point look like the top, so one step is tried that owes
// nothing to them: along the gradient, as far as promises twice some gain. On a quadratic it yields
// that gain just if a whole line search would. Returns whether there is such a step to try.
bool Lbfgs::probe() {
  if (std::exchange(probed_at_, best_.value) == best_.value) return false;
  const double gain = 10 * least_gain();
  const double length = 2 * gain / dot(best_.gradient, best_.gradient);
  // So gentle a slope is level, and so long a step might reach another mode.
  if (!std::isfinite(length) || length * largest_magnitude(best_.gradient) > 1) return false;
  refuting_gain_ = gain;
  trial_ = best_.position;
  add_scaled(trial_, length, best_.gradient);
  return true;
}

// Near a bound the transform flattens the function, so a search can come to rest there although the
// slope points inwards. It has converged only if a long step that way gains nothing.
void Lbfgs::finish() {
  if (probe()) return;
  const Vector& position = best_.position;
  double furthest = kFarOut;
  size_t chosen = 0;
  for (const size_t i : constrained_) {
    if (std::abs(position[i]) > furthest && position[i] * best_.gradient[i] < 0 &&
        std::ranges::find(pulled_, i) == pulled_.end()) {
      chosen = i;
      furthest = std::abs(position[i]);
    }
  }
  if (furthest == kFarOut || pulled_.size() == kMostPulls) {
    state_ = State::kConverged;
    return;
  }
  pulled_.push_back(chosen);
  pulling_ = true;
  trial_ = position;
  trial_[chosen] *= 0.75;
}

int64_t default_history(const Evaluator& evaluator) {
  const double dim = evaluator.dim();
  // With a few more pairs than dimensions the whole Hessian is learned, and iterations plunge.
  if (dim <= 32) return std::clamp<double>(2.5 * dim, 10, 64);
  return std::clamp<double>(evaluator.work() / (8 * dim), 10, dim <= 64 ? 64 : 20);
}

Searches make_lbfgs(const Evaluator& evaluator, const at::Tensor& starts, const Limits& limits,
                    int64_t history) {
  Searches searches;
  searches.reserve(starts.size(0));
  for (int64_t i = 0; i < starts.size(0); ++i) {
    const View start = entries_of(starts).subspan(i * evaluator.dim(), evaluator.dim());
    // Half suit a badly scaled model, and half a well scaled one.
    searches.push_back(std::make_unique<Lbfgs>(start, limits, history, evaluator.constrained(),
                                               Vector(), i % 2 == 0 ? 1 : 1000));
  }
  return searches;
}

}  // namespace bayesgpu::approximate
