#include "csrc/distributions/inversion.h"

#include <ATen/ops/logaddexp.h>

#include <cmath>
#include <stdexcept>

#include "csrc/distributions/scalar_family.h"

namespace bayesgpu {
namespace {

// Halfway in the order of all doubles, so that 64 halvings close any bracket.
at::Tensor middle_double(const at::Tensor& low, const at::Tensor& high) {
  const auto rank = [](const at::Tensor& x) {
    const at::Tensor bits = x.abs().view(at::kLong);
    return at::where(x < 0, -bits, bits);
  };
  const at::Tensor a = rank(low);
  const at::Tensor b = rank(high);
  const at::Tensor middle = (a & b) + (a ^ b).bitwise_right_shift(1);
  return middle.abs().view(at::kDouble) * middle.sign();
}

// Finds for each entry the least x in (low, high] whose tail has reached a target.
class Search {
 public:
  Search(Distribution distribution, Tail tail, at::Tensor target, at::Tensor low, at::Tensor high)
      : distribution_(std::move(distribution)),
        tail_(tail),
        target_(std::move(target)),
        low_(std::move(low)),
        high_(std::move(high)),
        result_(high_.clone()),
        rows_(random::indices_of(low_ < high_)) {}

  at::Tensor run() && {
    const bool integer = distribution_.support().integer;
    const at::Tensor& near = tail_ == Tail::kUpper ? low_ : high_;
    x_ = at::where(near.isfinite(), near, middle_double(low_, high_));
    // Enough to gallop past the largest double and halve the way back.
    constexpr int kMaxSteps = 1100;
    for (int step = 0; step < kMaxSteps && rows_.numel() > 0; ++step) {
      keep(integer ? gallop(step) : newton(step));
    }
    return result_;
  }

 private:
  // Narrows the bracket, and returns how far the tail at x is past the target.
  at::Tensor narrow(const at::Tensor& log_tail_at_x) {
    at::Tensor excess = tail_ == Tail::kLower ? log_tail_at_x - target_ : target_ - log_tail_at_x;
    const at::Tensor reached = excess >= 0;
    high_ = at::where(reached, x_, high_);
    low_ = at::where(reached, low_, x_);
    return excess;
  }

  // A draw in a tail is near the bound on the bulk's side, so steps double from there. Like
  // `newton`, this marks the entries that are still open.
  at::Tensor gallop(int step) {
    const double reach = std::ldexp(1.0, step);
    const at::Tensor middle = (0.5 * low_ + 0.5 * high_).floor();
    const at::Tensor upwards = tail_ == Tail::kUpper ? low_.isfinite() : high_.isinf();
    x_ = at::where(upwards, (low_ + reach).minimum(middle), (high_ - reach).maximum(middle));
    narrow(log_tail(distribution_, x_, tail_));
    result_.index_copy_(0, rows_, high_);
    return high_ - low_ > (low_.abs().minimum(high_.abs()) * 0x1p-52).clamp_min(1);
  }

  // Newton's method on the logarithm of the tail, which is nearly straight. Halving takes over
  // where a step leaves the bracket, and at every other step once it has proved slow.
  at::Tensor newton(int step) {
    const at::Tensor log_tail_at_x = log_tail(distribution_, x_, tail_);
    const at::Tensor excess = narrow(log_tail_at_x);
    const at::Tensor change = excess * (log_tail_at_x - distribution_.log_prob(x_)).exp();
    const at::Tensor next = x_ - change;
    const at::Tensor inside = (next > low_) & (next < high_);
    // The error after a step is about the square of the one before.
    const at::Tensor converged =
        (inside & (excess.abs() < 1e-8)) | (excess == 0) | ((next == x_) & (change != 0));
    const at::Tensor middle = middle_double(low_, high_);
    result_.index_copy_(0, rows_, at::where(converged, at::where(inside, next, x_), high_));
    x_ = step >= 8 && step % 2 == 0 ? middle : at::where(inside, next, middle);
    return ~converged & (middle > low_);
  }

  void keep(const at::Tensor& open) {
    const at::Tensor kept = random::indices_of(open);
    if (kept.numel() == rows_.numel()) return;
    distribution_ = distribution_.take(rows_.sizes(), kept);
    for (at::Tensor* state : {&rows_, &target_, &low_, &high_, &x_}) *state = state->take(kept);
  }

  Distribution distribution_;
  Tail tail_;
  at::Tensor target_;
  at::Tensor low_;
  at::Tensor high_;
  at::Tensor result_;
  /// Where in `result_` the open entries belong.
  at::Tensor rows_;
  at::Tensor x_;
};

}  // namespace

at::Tensor draw_by_inversion(const Distribution& distribution, const at::Tensor& below,
                             const at::Tensor& upper, int64_t count,
                             const at::Generator& generator) {
  const at::Tensor u = random::uniform({count}, generator);
  at::Tensor has_mass = u < 0;
  const auto target_of = [&](Tail tail) {
    const at::Tensor first = log_tail(distribution, below, tail);
    const at::Tensor last = log_tail(distribution, upper, tail);
    has_mass |= tail == Tail::kLower ? first < last : first > last;
    return at::logaddexp(u.log() + first, (-u).log1p() + last);
  };
  const at::Tensor log_cdf = target_of(Tail::kLower);
  const at::Tensor log_sf = target_of(Tail::kUpper);
  if (!has_mass.all().item<bool>()) {
    throw std::invalid_argument(c10::str("Truncated: ", distribution.family().name,
                                         " has no probability between the bounds. Widen them."));
  }
  const at::Tensor low = random::entries(below, {count}, generator);
  const at::Tensor high = random::entries(upper, {count}, generator);
  at::Tensor draws = u.new_empty({count});
  const auto solve = [&](Tail tail, const at::Tensor& target, const at::Tensor& mask) {
    const at::Tensor rows = random::indices_of(mask);
    Search search(distribution.take({count}, rows), tail, target.take(rows), low.take(rows),
                  high.take(rows));
    draws.index_copy_(0, rows, std::move(search).run());
  };
  solve(Tail::kLower, log_cdf, log_cdf <= log_sf);
  solve(Tail::kUpper, log_sf, log_cdf > log_sf);
  return draws;
}

}  // namespace bayesgpu
