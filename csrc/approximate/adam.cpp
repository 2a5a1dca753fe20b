#include <algorithm>
#include <cmath>
#include <optional>

#include "csrc/approximate/lbfgs.h"
#include "csrc/approximate/search.h"

namespace bayesgpu::approximate {
namespace {

constexpr double kMeanDecay = 0.9;
/// Below the usual 0.999, so that the huge gradients of a far start are soon forgotten.
constexpr double kSquareDecay = 0.99;
constexpr int64_t kWindow = 100;
/// Windows in a row that gain nothing, each at half the last one's rate, before it ends.
constexpr int kMostIdleWindows = 10;

class Adam : public Search {
 public:
  Adam(const Evaluator& evaluator, View start, const Limits& limits, double rate)
      : Search(start, limits),
        evaluator_(evaluator),
        rate_(rate),
        mean_(start.size()),
        square_(start.size()) {}

 private:
  void advance(double value, View gradient) override {
    ++iterations_;
    if (ending_) {
      ending_->report(value, gradient);
      mirror(*ending_);
      return;
    }
    if (value > best_.value) keep(value, gradient);
    const bool ends_window = iterations_ % kWindow == 0;
    if (value == -HUGE_VAL || (ends_window && best_.value - before_window_ < least_gain())) {
      retreat();
      gradient = best_.gradient;
      if (value > -HUGE_VAL && ++idle_windows_ == kMostIdleWindows) {
        ending_.emplace(trial_, limits_, default_history(evaluator_), evaluator_.constrained(),
                        Vector());
        return;
      }
    } else if (ends_window) {
      idle_windows_ = 0;
    }
    if (ends_window) before_window_ = best_.value;

    mean_bias_ *= kMeanDecay;
    square_bias_ *= kSquareDecay;
    for (size_t i = 0; i < trial_.size(); ++i) {
      mean_[i] += (1 - kMeanDecay) * (gradient[i] - mean_[i]);
      square_[i] += (1 - kSquareDecay) * (gradient[i] * gradient[i] - square_[i]);
      const double size = std::sqrt(square_[i] / (1 - square_bias_));
      if (size > 0) trial_[i] += rate_ * mean_[i] / (1 - mean_bias_) / size;
    }
  }

  void mirror(const Search& other) {
    trial_ = other.trial();
    best_ = other.best();
    state_ = other.state();
  }

  void retreat() {
    trial_ = best_.position;
    rate_ /= 2;
    std::ranges::fill(mean_, 0);
    mean_bias_ = 1;
  }

  const Evaluator& evaluator_;
  std::optional<Lbfgs> ending_;
  double rate_;
  Vector mean_;
  Vector square_;
  double mean_bias_ = 1;
  double square_bias_ = 1;
  double before_window_ = -HUGE_VAL;
  int idle_windows_ = 0;
};

}  // namespace

std::unique_ptr<Search> make_adam(const Evaluator& evaluator, View start, const Limits& limits,
                                  double rate) {
  return std::make_unique<Adam>(evaluator, start, limits, rate);
}

}  // namespace bayesgpu::approximate
