#include <ATen/ExpandUtils.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <bayesgpu/loops.h>
#include <bayesgpu/multivariate.h>

#include <limits>
#include <stdexcept>

#include "csrc/distributions/axes.h"
#include "csrc/distributions/categories.h"
#include "csrc/distributions/components.h"
#include "csrc/distributions/formulas.h"
#include "csrc/distributions/known.h"
#include "csrc/distributions/matrix.h"

// The forward and backward algorithms (Rabiner, 1989). Tensors here have the step first, then the
// series, and the state last.

namespace bayesgpu {
namespace {

using Tensors = std::vector<at::Tensor>;
// Maps a state, a step's transition matrix and its emissions to the next state.
using Step = std::function<at::Tensor(const at::Tensor&, const at::Tensor&, const at::Tensor&)>;

// A matrix for every step after the first, or one for all.
class Transitions {
 public:
  Transitions(const at::Tensor& given, int64_t series_axes)
      : by_step_(given.dim() > 2 && given.size(-3) > 1) {
    if (by_step_) {
      matrices_ = with_axes(given, series_axes + 3).movedim(-3, 0).slice(0, 1);
    } else {
      matrices_ = given.dim() > 2 ? given.squeeze(-3) : given;
    }
  }

  at::Tensor into(int64_t step) const { return by_step_ ? matrices_[step - 1] : matrices_; }

  Transitions reversed() const {
    Transitions result = *this;
    result.matrices_ = (by_step_ ? matrices_.flip(0) : matrices_).mT();
    return result;
  }

  // The states after `first`, one for each of the emissions.
  at::Tensor run(const Step& step, const at::Tensor& first, const at::Tensor& emissions) const {
    const auto on_lists = [&](const Tensors& state, const Tensors& input) {
      return Tensors{step(state[0], by_step_ ? input[1] : matrices_, input[0])};
    };
    return scan(on_lists, {first},
                by_step_ ? Tensors{emissions, matrices_} : Tensors{emissions})[0];
  }

 private:
  bool by_step_;
  at::Tensor matrices_;
};

struct Series {
  Series(const Variate& x, const Arguments& a) {
    const Components components(a);
    const at::IntArrayRef steps = batch_of(x.value.sizes(), std::ssize(components.event_shape()));
    const at::Tensor& transition = a[1].tensor();
    const at::Tensor log_initial = log_of(a[0].tensor());
    at::DimVector rows = at::infer_size_dimvector(steps, batch_of(transition.sizes(), 2));
    rows = at::infer_size_dimvector(rows, joined(batch_of(log_initial.sizes(), 1), 1));
    const at::Tensor emissions = components.stacked(components.log_probs(x), rows).movedim(-2, 0);
    first = emissions[0] + log_initial;
    later = emissions.slice(0, 1);
  }

  Transitions transitions(const at::Tensor& matrices) const { return {matrices, first.dim() - 1}; }

  /// The joint log density of the first step's value and state.
  at::Tensor first;
  /// The log densities of the other steps' values under each state.
  at::Tensor later;
};

at::Tensor log_predicted(const at::Tensor& log_state, const at::Tensor& log_transition) {
  return log_sum_exp(log_state.unsqueeze(-2) + log_transition.mT());
}

at::Tensor forward_in_logs(const Series& series, const Transitions& log_transitions) {
  const auto step = [](const at::Tensor& state, const at::Tensor& matrix,
                       const at::Tensor& emission) {
    return log_predicted(state, matrix) + emission;
  };
  return log_transitions.run(step, series.first, series.later);
}

// One exp for each state and one log a step, all outside the recurrence, where logs take the square
// of that. A state's share may underflow, which does no harm only if every state can follow every
// other, and so is replenished at the next step.
at::Tensor forward_rescaled(const Series& series, const Transitions& transitions) {
  const auto shift_of = [](const at::Tensor& logs) {
    return logs.detach().amax(-1, true).clamp_min(std::numeric_limits<double>::lowest());
  };
  // The scales are constants to autograd, since the result does not depend on what they are.
  const auto scale_of = [](const at::Tensor& state) {
    return state.detach().sum(-1, true).clamp_min(std::numeric_limits<double>::min());
  };
  const auto step = [&](const at::Tensor& state, const at::Tensor& matrix,
                        const at::Tensor& emission) {
    return (state.unsqueeze(-1) * matrix).sum(-2) * (emission * scale_of(state).reciprocal());
  };
  const at::Tensor first_shift = shift_of(series.first);
  const at::Tensor shifts = shift_of(series.later);
  const at::Tensor first = (series.first - first_shift).exp();
  const at::Tensor states = transitions.run(step, first, (series.later - shifts).exp());
  const at::Tensor log_scale = first_shift + shifts.sum(0) + scale_of(first).log() +
                               scale_of(states.slice(0, 0, -1)).log().sum(0);
  return states[-1].sum(-1).log() + log_scale.squeeze(-1);
}

at::Tensor hidden_markov(const Variate& x, const Arguments& a) {
  const Series series(x, a);
  const at::Tensor& transition = a[1].tensor();
  if (series.later.size(0) == 0) return log_sum_exp(series.first);
  if (KnownTensors::about(transition).positive) {
    return forward_rescaled(series, series.transitions(transition));
  }
  return log_sum_exp(forward_in_logs(series, series.transitions(log_of(transition)))[-1]);
}

at::Tensor draw_series(const Arguments& a, at::IntArrayRef shape, const at::Generator& generator) {
  const Components components(a);
  const at::IntArrayRef steps = batch_of(shape, std::ssize(components.event_shape()));
  const at::IntArrayRef series = batch_of(steps, 1);
  const Transitions transitions(a[1].tensor(), std::ssize(series));
  Tensors states = {draw_categories(a[0].tensor(), series, generator)};
  for (int64_t step = 1; step < steps.back(); ++step) {
    const at::Tensor probs = pick(transitions.into(step).mT(), states.back().unsqueeze(-1));
    states.push_back(draw_categories(probs, series, generator));
  }
  return components.draw(at::stack(states, -1), shape, generator);
}

at::DimVector series_shape(const Arguments& a) {
  const int64_t states = vector_size("HiddenMarkov", "initial", a[0]);
  const at::Tensor& transition = a[1].tensor();
  if (square_size("HiddenMarkov", "transition", a[1]) != states) {
    throw std::invalid_argument(c10::str("HiddenMarkov: initial has ", states,
                                         " states but transition has shape ", transition.sizes(),
                                         ". Give it one row and one column for each state."));
  }
  const Components components(a);
  components.check("HiddenMarkov", "initial");
  const at::DimVector rows = components.rows();
  const int64_t emitted = rows.empty() ? 1 : rows.back();
  const int64_t led_into = transition.dim() > 2 ? transition.size(-3) : 1;
  if (emitted != led_into && emitted != 1 && led_into != 1) {
    throw std::invalid_argument(
        c10::str("HiddenMarkov: emission has ", emitted, " steps but transition has ", led_into,
                 ". Give both one entry for each step, the first included."));
  }
  const int64_t steps = emitted != 1 ? emitted : led_into;
  return joined(steps == 1 ? Family::kAnyLength : steps, components.event_shape());
}

const ComponentFamilies kHiddenMarkov({.name = "HiddenMarkov",
                                       .arguments = {{"initial", Domain::kSimplex, false, 1},
                                                     {"transition", Domain::kSimplex, false, 3}},
                                       .log_prob = hidden_markov,
                                       .draw = draw_series,
                                       .event_shape = series_shape,
                                       .inner_axes = 1},
                                      "emission");

}  // namespace

at::Tensor markov_state_probs(const Distribution& distribution, const Variate& x) {
  if (!kHiddenMarkov.made(distribution)) return {};
  const Series series(x, distribution.arguments());
  const Transitions logs = series.transitions(log_of(distribution.arguments()[1].tensor()));
  const at::Tensor forward = at::cat({series.first.unsqueeze(0), forward_in_logs(series, logs)});
  const auto step_back = [](const at::Tensor& state, const at::Tensor& matrix,
                            const at::Tensor& emission) {
    return log_predicted(state + emission, matrix);
  };
  const at::Tensor end = at::zeros_like(series.first);
  const at::Tensor backward = at::cat(
      {logs.reversed().run(step_back, end, series.later.flip(0)).flip(0), end.unsqueeze(0)});
  return (forward + backward).softmax(-1).movedim(0, -2);
}

HiddenMarkov::HiddenMarkov(const Operand& initial, const Operand& transition,
                           const Distribution& emission)
    : Distribution(kHiddenMarkov.make({initial, transition}, emission)) {}

HiddenMarkov::HiddenMarkov(const Operand& initial, const Operand& transition,
                           const std::vector<Distribution>& emission)
    : Distribution(kHiddenMarkov.make({initial, transition}, emission)) {}

}  // namespace bayesgpu
