#include <algorithm>
#include <cmath>
#include <functional>

#include "csrc/approximate/search.h"

namespace bayesgpu::approximate {
namespace {

class NelderMead : public Search {
 public:
  NelderMead(View start, const Limits& limits)
      : Search(start, limits),
        corners_(start.size() + 1, {trial_}),
        centre_(start.size()),
        order_(std::max<double>(start.size(), 2)) {
    surround();
  }

 private:
  enum class Move { kCorner, kReflect, kExpand, kContract };

  struct Corner {
    Vector position;
    double value = -HUGE_VAL;
  };

  void advance(double value, View gradient) override {
    if (value > best_.value) keep(value, gradient);
    switch (move_) {
      case Move::kCorner:
        corners_[next_corner_].value = value;
        visit(next_corner_ + 1);
        break;
      case Move::kReflect:
        reflected_ = {trial_, value};
        if (value > corners_.front().value) {
          try_along(Move::kExpand, 1 + 2 / order_);
        } else if (value > corners_.end()[-2].value) {
          replace_worst(reflected_);
        } else {
          const double reach = 0.75 - 0.5 / order_;
          try_along(Move::kContract, value > corners_.back().value ? reach : -reach);
        }
        break;
      case Move::kExpand:
        replace_worst(value > reflected_.value ? Corner{trial_, value} : reflected_);
        break;
      case Move::kContract:
        if (value > std::max(reflected_.value, corners_.back().value)) {
          replace_worst({trial_, value});
        } else {
          shrink();
        }
    }
  }

  /// Makes a fresh simplex around the best point.
  void surround() {
    for (Corner& corner : corners_) corner.position = best_.position;
    for (size_t i = 0; i < centre_.size(); ++i) {
      corners_[i + 1].position[i] += std::max(0.5, 0.05 * std::abs(best_.position[i]));
    }
    before_restart_ = best_.value;
    visit(0);
  }

  void shrink() {
    ++iterations_;
    const Vector& top = corners_.front().position;
    for (size_t k = 1; k < corners_.size(); ++k) {
      Vector& position = corners_[k].position;
      for (size_t i = 0; i < top.size(); ++i) position[i] += (top[i] - position[i]) / order_;
    }
    visit(1);
  }

  /// Evaluates the corners from this one on.
  void visit(size_t corner) {
    if (corner == corners_.size()) {
      reflect();
      return;
    }
    move_ = Move::kCorner;
    next_corner_ = corner;
    trial_ = corners_[corner].position;
  }

  void replace_worst(const Corner& corner) {
    ++iterations_;
    corners_.back() = corner;
    reflect();
  }

  void reflect() {
    std::ranges::sort(corners_, std::greater{}, &Corner::value);
    if (corners_.front().value - corners_.back().value < least_gain()) {
      // A simplex can collapse short of the top, so only one that gained nothing is believed.
      if (best_.value - before_restart_ < least_gain()) {
        state_ = State::kConverged;
      } else {
        surround();
      }
      return;
    }
    std::ranges::fill(centre_, 0);
    for (size_t k = 0; k < centre_.size(); ++k) {
      add_scaled(centre_, 1.0 / centre_.size(), corners_[k].position);
    }
    try_along(Move::kReflect, 1);
  }

  /// Tries a point on the line from the worst corner through the centre of the others.
  void try_along(Move move, double reach) {
    move_ = move;
    const Vector& worst = corners_.back().position;
    for (size_t i = 0; i < trial_.size(); ++i) {
      trial_[i] = centre_[i] + reach * (centre_[i] - worst[i]);
    }
  }

  /// From the best to the worst, between moves.
  std::vector<Corner> corners_;
  Vector centre_;
  /// The dimension that the coefficients are for.
  double order_;
  Corner reflected_;
  Move move_ = Move::kCorner;
  size_t next_corner_ = 0;
  double before_restart_ = -HUGE_VAL;
};

}  // namespace

std::unique_ptr<Search> make_nelder_mead(View start, const Limits& limits) {
  return std::make_unique<NelderMead>(start, limits);
}

}  // namespace bayesgpu::approximate
