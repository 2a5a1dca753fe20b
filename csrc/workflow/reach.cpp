#include "csrc/workflow/reach.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>
#include <bayesgpu/load_model.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

#include "csrc/distributions/constants.h"

namespace bayesgpu::workflow {
namespace {

int64_t count(const at::Tensor& mask) { return mask.count_nonzero().item<int64_t>(); }

/// The inputs, by site and position, that together have entries for each row.
using Output = std::vector<std::pair<size_t, size_t>>;

std::vector<Output> outputs_by_row(const Survey& survey, int64_t rows, const Names& wanted) {
  // Lags leave some rows out.
  const auto are_rows = [&](int64_t length) { return 3 * length > 2 * rows && length <= rows + 1; };
  std::vector<Output> outputs;
  std::map<Site::Kind, std::pair<int64_t, Output>> small_sites;
  for (size_t i = 0; i < survey.sightings.size(); ++i) {
    const Site& site = survey.trace.sites[i];
    if (!wanted.contains(site.name)) continue;
    const bool has_rows = std::ranges::any_of(site.variable.shape, are_rows);
    auto& [sites, together] = small_sites[site.kind];
    sites += has_rows ? 0 : 1;
    const Tensors& inputs = survey.sightings[i].inputs;
    for (size_t j = 0; j < inputs.size(); ++j) {
      // In a matrix of pairs, every row meets every other.
      if (std::ranges::count(inputs[j].sizes(), rows) > 1) continue;
      (has_rows ? outputs.emplace_back() : together).emplace_back(i, j);
    }
  }
  // A loop may declare a site for each row.
  for (const auto& [kind, small] : small_sites) {
    if (3 * small.first > 2 * rows && !small.second.empty()) outputs.push_back(small.second);
  }
  return outputs;
}

/// What one row would have to change, to count as applied to the others.
struct Target {
  size_t output = 0;
  /// The change of each entry that other rows explain. Infinite for those that say nothing.
  at::Tensor explained;
  int64_t least_entries = 1;

  int64_t entries_in(const Tensors& effects) const { return count(effects[output] > explained); }
};

class Search {
 public:
  Search(const Experiment& experiment, const Survey& survey, const std::string& column,
         const Names& wanted)
      : experiment_(experiment),
        survey_(survey),
        column_(column),
        values_(experiment.data[column].to(at::kDouble)),
        rows_(values_.size(0)),
        outputs_(outputs_by_row(survey, rows_, wanted)) {
    experiment_.imposed = survey.statistics;
    for (const Output& output : outputs_) before_.push_back(entries_of(survey, output));
    const int64_t third = rows_ / 3;
    blocks_ = {at::arange(third, at::kLong), at::arange(third, rows_ - third, at::kLong),
               at::arange(rows_ - third, rows_, at::kLong)};
  }

  std::optional<Baseline> run(const at::Tensor& fresh) {
    if (outputs_.empty() || !move_blocks()) return std::nullopt;
    for (size_t output = 0; output < outputs_.size(); ++output) {
      for (const size_t block : {kMiddle, kFirst, kLast}) {
        const std::optional<Target> target = target_of(output, block);
        if (!target || target->entries_in(effects_[block]) < target->least_entries) continue;
        const at::Tensor suspects =
            block == kMiddle ? blocks_[block] : rows_that_differ(block, fresh, *target);
        if (const auto row = row_reaching(suspects, *target)) {
          return Baseline{&survey_.trace.sites[outputs_[output].back().first], *row};
        }
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kFirst = 0;
  static constexpr size_t kMiddle = 1;
  static constexpr size_t kLast = 2;

  static at::Tensor entries_of(const Survey& survey, const Output& output) {
    Tensors parts;
    for (const auto& [site, input] : output) {
      parts.push_back(survey.sightings[site].inputs[input].to(at::kDouble).flatten());
    }
    return at::cat(parts);
  }

  /// How far each output's entries move if `rows` have other values. Empty if the model refuses.
  std::optional<Tensors> effects_of(const at::Tensor& rows, const at::Tensor& replacements) {
    Data& data = experiment_.data;
    data.set(column_, values_.index_copy(0, rows, replacements).to(data[column_].scalar_type()),
             data.labels(column_));
    const std::optional<Survey> other = try_survey(experiment_);
    const auto is_alike = [](const Sighting& a, const Sighting& b) {
      return std::ranges::equal(a.inputs, b.inputs, {}, &at::Tensor::sizes, &at::Tensor::sizes);
    };
    if (!other || !std::ranges::equal(survey_.sightings, other->sightings, is_alike)) {
      return std::nullopt;
    }
    Tensors effects;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const at::Tensor after = entries_of(*other, outputs_[i]);
      if (!after.isfinite().equal(before_[i].isfinite())) return std::nullopt;
      const at::Tensor effect = (after - before_[i]).abs().nan_to_num(0, 0, 0);
      const at::Tensor scale = effect + before_[i].abs().nan_to_num(0, 0, 0);
      effects.push_back(effect.numel() == 0 ? effect : effect * (effect > 1e-11 * scale.max()));
    }
    return effects;
  }

  /// By uneven steps, so that differences of rows change too.
  std::optional<Tensors> effects_of(const at::Tensor& rows, double step) {
    std::vector<int64_t> shape(values_.dim(), 1);
    shape[0] = -1;
    at::Tensor steps = step * (1 + (rows.to(at::kDouble) * std::numbers::phi).frac()).view(shape);
    if (std::abs(step) >= 1) steps = steps.round();
    return effects_of(rows, (values_.index_select(0, rows) + steps).clamp(lowest_, highest_));
  }

  static void keep_larger(Tensors& most, const Tensors& effects) {
    if (most.empty()) most = effects;
    for (size_t i = 0; i < most.size(); ++i) most[i] = most[i].maximum(effects[i]);
  }

  /// Moves each block past all other rows, so that extremes respond, or else by a little.
  bool move_blocks() {
    const at::Tensor finite = values_.masked_select(values_.isfinite());
    if (finite.numel() == 0) return false;
    const auto least = finite.min().item<double>();
    const auto most = finite.max().item<double>();
    // C++ may use whole numbers as indices without checking them.
    if (!experiment_.data.labels(column_).empty() ||
        experiment_.data[column_].scalar_type() == at::kBool ||
        (file_of(experiment_.model) == nullptr && finite.equal(finite.round()))) {
      lowest_ = least;
      highest_ = most;
    }
    const double span = most - least + 1;
    for (const double size : {span, 1e-3 * span / static_cast<double>(rows_)}) {
      for (const double step : {size, -size}) {
        std::vector<Tensors> moved;
        for (const at::Tensor& block : blocks_) {
          std::optional<Tensors> effects = effects_of(block, step);
          if (!effects) break;
          moved.push_back(std::move(*effects));
        }
        if (moved.size() < blocks_.size()) continue;
        steps_.push_back(step);
        for (size_t i = 0; i < moved.size(); ++i) keep_larger(effects_[i], moved[i]);
      }
      if (!steps_.empty()) return true;
    }
    return false;
  }

  std::optional<Target> target_of(size_t output, size_t block) const {
    const at::Tensor& middle = effects_[kMiddle][output];
    const at::Tensor first = effects_[kFirst][output] > 0;
    const at::Tensor last = effects_[kLast][output] > 0;
    const at::Tensor nothing = at::zeros_like(middle);
    if (count(effects_[block][output]) == 0) return std::nullopt;
    const auto matters = [&](const Tensors& effects) { return count(effects[output]) > 0; };
    if (std::ranges::count_if(effects_, matters) == 1) {
      // A tensor that is used so is the first state of a recurrence.
      if (survey_.loops.at(column_) == Loop::kOverTensors) return std::nullopt;
      return Target{output, nothing, middle.numel() / 2 + 1};
    }
    if (block == kMiddle) {
      // Both ends matter alike, and to most of the same entries or, as rows of their own, to none.
      const int64_t fewer = std::min(count(first), count(last));
      const int64_t more = std::max(count(first), count(last));
      const int64_t shared = count(first & last);
      // Of three rows, the middle one is a neighbour of both ends.
      const bool are_apart = shared == 0 && fewer > 0 && rows_ > 3;
      if (!are_apart && (4 * fewer <= 3 * more || 2 * shared <= more)) return std::nullopt;
      const at::Tensor ends = are_apart ? first | last : first & last;
      return Target{output, nothing.masked_fill(~ends, kInfinity), count(ends)};
    }
    // A recurrence that forgets the middle has forgotten what came before it even more.
    constexpr double kMargin = 4;
    const at::Tensor& far = effects_[block == kFirst ? kLast : kFirst][output];
    at::Tensor owned = far > kMargin * middle;
    // The far end may hold a baseline too, so its own entries are told by their place, if the
    // output is in the order of the rows.
    const at::Tensor places = 2 * at::arange(far.numel(), at::kLong) + 1 - far.numel();
    const at::Tensor placed = owned & (block == kFirst ? places >= 0 : places <= 0);
    if (count(placed) > 0 || blocks_[block].numel() == 1) owned = placed;
    const at::Tensor faded = kMargin * middle <= middle.max();
    return Target{output, (kMargin * middle).masked_fill(~(owned & faded), kInfinity),
                  std::min(count(far), blocks_[block].numel()) / 2 + 1};
  }

  /// Those of an outer block, counted from its end of the data. None if their fresh values leave
  /// the target as it is, as two times with the same gap do.
  at::Tensor rows_that_differ(size_t block, const at::Tensor& fresh, const Target& target) {
    const at::Tensor& rows = blocks_[block];
    if (fresh.dim() == 0 || fresh.size(0) == 0 ||
        fresh.sizes().slice(1) != values_.sizes().slice(1)) {
      return rows;
    }
    const at::Tensor places = block == kFirst ? rows : rows + (fresh.size(0) - rows_);
    const at::Tensor nearest = places.clamp(0, fresh.size(0) - 1);
    const at::Tensor given = fresh.to(at::kDouble).index_select(0, nearest);
    if (experiment_.data.labels(column_).empty()) {
      const std::optional<Tensors> effects = effects_of(rows, given);
      if (effects && count((*effects)[target.output] * target.explained.isfinite()) == 0) {
        return rows.slice(0, 0, 0);
      }
    }
    const at::Tensor differs = (given != values_.index_select(0, rows)).reshape({rows.numel(), -1});
    return rows.masked_select(differs.any(1) | (places != nearest));
  }

  /// By bisection. Rows that reach the target only between them, as neighbours do, give none.
  std::optional<int64_t> row_reaching(const at::Tensor& rows, const Target& target) {
    if (rows.numel() == 0) return std::nullopt;
    Tensors parts{rows};
    while (true) {
      const auto reaches = [&](const at::Tensor& part) {
        Tensors most;
        return std::ranges::any_of(steps_, [&](double step) {
          if (const std::optional<Tensors> effects = effects_of(part, step))
            keep_larger(most, *effects);
          return !most.empty() && target.entries_in(most) >= target.least_entries;
        });
      };
      const auto found = std::ranges::find_if(parts, reaches);
      if (found == parts.end()) return std::nullopt;
      if (found->numel() == 1) return found->item<int64_t>();
      parts = found->chunk(2);
    }
  }

  Experiment experiment_;
  const Survey& survey_;
  const std::string& column_;
  at::Tensor values_;
  int64_t rows_;
  std::vector<Output> outputs_;
  Tensors before_;
  /// The rows of each third, and its effects on each output.
  std::array<at::Tensor, 3> blocks_;
  std::array<Tensors, 3> effects_;
  /// The moves that the model accepts, and their limits.
  std::vector<double> steps_;
  double lowest_ = -kInfinity;
  double highest_ = kInfinity;
};

}  // namespace

std::optional<Baseline> find_baseline(const Experiment& experiment, const Survey& survey,
                                      const std::string& column, const at::Tensor& fresh,
                                      const Names& wanted) {
  const at::Tensor values = experiment.data[column];
  if (values.dim() == 0 || values.size(0) < 3) return std::nullopt;
  return Search(experiment, survey, column, wanted).run(fresh);
}

}  // namespace bayesgpu::workflow
