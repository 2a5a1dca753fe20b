#include "csrc/approximate/search.h"

#include <algorithm>

#include "csrc/io/text.h"

namespace bayesgpu::approximate {

Search::Search(View start, const Limits& limits)
    : trial_(start.begin(), start.end()),
      best_{trial_, Vector(start.size()), -HUGE_VAL},
      limits_(limits) {}

void Search::report(double value, View gradient) {
  constexpr double kEndless = 1e50;
  advance(value, gradient);
  if (!is_climbing()) return;
  if (!has_begun()) {
    state_ = State::kStalled;
  } else if (best_.value > kEndless) {
    state_ = State::kEscaped;
  } else if (iterations_ >= limits_.iterations) {
    state_ = State::kOutOfIterations;
  }
}

void Search::keep(double value, View gradient) {
  best_.position = trial_;
  std::ranges::copy(gradient, best_.gradient.begin());
  best_.value = value;
}

double Search::least_gain() const {
  return std::max(limits_.tolerance, 10 * rounding_of(best_.value));
}

void climb(Evaluator& evaluator, const Searches& searches, c10::function_ref<void()> after_tick) {
  constexpr double kWorkPerCoordinate = 40;
  constexpr int64_t kGraceTicks = 50;
  const int64_t dim = evaluator.dim();
  std::vector<Search*> active;
  active.reserve(searches.size());
  for (const auto& search : searches) active.push_back(search.get());
  Vector positions(active.size() * dim);
  Vector gradients(positions.size());
  Vector values;
  double highest_end = -HUGE_VAL;
  int64_t deadline = 0;
  for (int64_t tick = 1; !active.empty(); ++tick) {
    for (size_t i = 0; i < active.size(); ++i) {
      std::ranges::copy(active[i]->trial(), positions.begin() + i * dim);
    }
    values.resize(active.size());
    evaluator.evaluate_rows(positions, values, gradients);
    share_out(std::ssize(active), kWorkPerCoordinate * dim, [&](int64_t i) {
      const View gradient = View(gradients).subspan(i * dim, dim);
      active[i]->report(std::isfinite(dot(gradient, gradient)) ? values[i] : -HUGE_VAL, gradient);
    });
    const Search& leader =
        **std::ranges::max_element(searches, {}, [](const auto& s) { return s->best().value; });
    for (Search* search : active) {
      const double value = search->best().value;
      if (search->state() == Search::State::kConverged) highest_end = std::max(highest_end, value);
      if (!search->is_climbing() || search == &leader) continue;
      const bool lags = deadline > 0 && tick > deadline && value < highest_end;
      if (lags || (!after_tick && search->follows(leader))) search->abandon();
    }
    if (after_tick) after_tick();
    std::erase_if(active, [](const Search* search) { return !search->is_climbing(); });
    if (deadline == 0 && 2 * active.size() <= searches.size()) deadline = 2 * tick + kGraceTicks;
  }
  if (std::ranges::none_of(searches, &Search::has_begun)) {
    io::fail(
        "no search could begin, because the gradient is too large to work with (over 1e154) "
        "at every start. Centre and scale the data, or give a better start with init.");
  }
}

}  // namespace bayesgpu::approximate
