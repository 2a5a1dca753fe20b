#include "csrc/approximate/evaluator.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>

#include "csrc/mcmc/setup.h"
#include "csrc/model/posterior.h"
#include "csrc/model/trace.h"
#include "csrc/support/parallel.h"
#include "kernels/platform.h"

namespace bayesgpu::approximate {
namespace {

std::vector<bool> find_constrained(const Trace& trace) {
  std::vector<bool> constrained(trace.dim);
  for (const Site& site : trace.sites) {
    if (!site.has_parameter()) continue;
    const std::optional<Support>& support = site.fixed_support;
    const bool is_plain =
        support && !support->lower && !support->upper &&
        (support->structure == Structure::kNone || support->structure == Structure::kSumToZero);
    std::fill_n(constrained.begin() + site.position.offset, site.position.size(), !is_plain);
  }
  return constrained;
}

}  // namespace

Evaluator::Evaluator(const Posterior& posterior, Engine& engine, const EngineSettings& settings)
    : engine_(engine),
      settings_(settings),
      constrained_(find_constrained(posterior.traced())),
      work_(posterior.traced().working_entries + posterior.dim() +
            sampling::measure(posterior, posterior.traced().data).data_entries) {
  batches_.push_back(make_batch(engine.make_tile_engine()));
  while (batches_.front().tile && std::ssize(batches_) < thread_count()) {
    batches_.push_back(make_batch(engine.make_tile_engine()));
  }
}

Evaluator::Batch Evaluator::make_batch(std::unique_ptr<TileEngine> tile) const {
  const int64_t width = tile ? kTileLanes : settings_.width;
  return {std::move(tile), at::empty({dim(), width}, at::kDouble), at::empty({width}, at::kDouble),
          at::zeros({dim(), width}, at::kDouble)};
}

void Evaluator::run(const Batch& batch) const {
  if (batch.tile) {
    batch.tile->evaluate(entries_of(batch.positions).data(), entries_of(batch.values).data(),
                         entries_of(batch.gradients).data());
    return;
  }
  // On a CPU these are the batch's own tensors, and the copies do nothing.
  const at::Tensor values = batch.values.to(settings_.device);
  const at::Tensor gradients = batch.gradients.to(settings_.device);
  engine_.evaluate(batch.positions.to(settings_.device), values, gradients);
  batch.values.copy_(values);
  batch.gradients.copy_(gradients);
}

void Evaluator::evaluate_rows(View positions, std::span<double> values,
                              std::span<double> gradients) {
  const int64_t count = std::ssize(values);
  const int64_t length = dim();
  const int64_t width = batches_.front().values.numel();
  const int64_t rounds = (count + width - 1) / width;
  const int64_t workers = std::min(std::ssize(batches_), rounds);
  count_ += count;
  share_out(workers, 2 * work_ * rounds / std::max<int64_t>(workers, 1), [&](int64_t worker) {
    const Batch& batch = batches_[worker];
    const std::span columns = entries_of(batch.positions);
    const View found_values = entries_of(batch.values);
    const View found_gradients = entries_of(batch.gradients);
    for (int64_t round = rounds * worker / workers; round < rounds * (worker + 1) / workers;
         ++round) {
      const int64_t first = round * width;
      const int64_t lanes = std::min(width, count - first);
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t lane = 0; lane < width; ++lane) {
          columns[i * width + lane] = positions[(first + std::min(lane, lanes - 1)) * length + i];
        }
      }
      run(batch);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        values[first + lane] = std::isfinite(found_values[lane]) ? found_values[lane] : -HUGE_VAL;
        if (gradients.empty()) continue;
        for (int64_t i = 0; i < length; ++i) {
          gradients[(first + lane) * length + i] = found_gradients[i * width + lane];
        }
      }
    }
  });
}

Vector Evaluator::values_at(const at::Tensor& positions) {
  Vector values(positions.size(0));
  evaluate_rows(entries_of(positions.contiguous()), values, {});
  return values;
}

ValueAndGradient Evaluator::gradients_at(const at::Tensor& positions) {
  ValueAndGradient result{at::empty({positions.size(0)}, at::kDouble),
                          at::empty(positions.sizes(), at::kDouble)};
  evaluate_rows(entries_of(positions.contiguous()), entries_of(result.value),
                entries_of(result.gradient));
  return result;
}

void Evaluator::evaluate(const at::Tensor& positions, const at::Tensor& log_densities,
                         const at::Tensor& gradients) {
  const auto [value, gradient] = gradients_at(positions.t());
  log_densities.copy_(value);
  gradients.copy_(gradient.t());
}

}  // namespace bayesgpu::approximate
