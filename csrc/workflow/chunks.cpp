#include "csrc/workflow/chunks.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "csrc/distributions/axes.h"
#include "csrc/fit/fit_state.h"
#include "csrc/io/text.h"
#include "csrc/mcmc/device.h"
#include "csrc/support/parallel.h"

namespace bayesgpu::workflow {
namespace {

constexpr int64_t kKeptEntries = int64_t{1} << 26;

int64_t chunk_length(const Chunked& work) {
  const bool on_cpu = work.placement.device.is_cpu();
  // A core wants its tensors in cache, and a small job shared; a GPU wants few launches.
  const int64_t most_entries = int64_t{1} << (on_cpu ? 21 : 26);
  const int64_t most_draws = int64_t{1} << (on_cpu ? 11 : 20);
  int64_t entries = work.working_entries + 1;
  for (const Variable& variable : work.variables) entries += variable.size();
  return std::clamp<int64_t>(most_entries / entries, 1, most_draws);
}

/// Fills the defined `targets`, each `[draw, entry]`, with `count` draws from `first` on.
void fill(const Chunked& work, int64_t first, int64_t count, const Tensors& targets) {
  const int64_t length = chunk_length(work);
  const int64_t first_chunk = first / length;
  const ThreadLimit threads(work.placement.device.is_cpu() ? work.placement.threads : 1);
  parallel_for((first + count + length - 1) / length - first_chunk, [&](int64_t chunk) {
    // A sum that threads share could round differently.
    const ThreadLimit alone(1);
    const c10::InferenceMode ordinary_tensors(false);
    const c10::DeviceGuard device(work.placement.device);
    const int64_t start = (first_chunk + chunk) * length;
    const int64_t size = std::min(length, work.chains * work.draws - start);
    const Tensors results = work.compute(start, size);
    const int64_t from = std::max(start, first);
    const int64_t to = std::min(start + size, first + count);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!targets[i].defined()) continue;
      const at::Tensor part = results[i].slice(0, from - start, to - start);
      targets[i].slice(0, from - first, to - first).view(part.sizes()).copy_(part);
    }
  });
}

at::Tensor allocate(const Chunked& work, size_t variable, int64_t chains, int64_t draws) {
  const c10::InferenceMode ordinary_tensors(false);
  return at::empty({chains, draws, work.variables[variable].size()},
                   at::device(work.placement.device).dtype(at::kDouble));
}

}  // namespace

Placement place(const Fit& fit, const std::string& device, std::optional<int64_t> threads) {
  sampling::validate({.device = device, .threads = threads});
  const at::Tensor& values = fit.state().values;
  const at::Device home = values.defined() ? values.device() : at::Device(at::kCPU);
  return {device == "auto" ? home : sampling::choose_device(device, {}, {}),
          static_cast<int>(threads.value_or(thread_count()))};
}

DrawGroup posterior_of(const Fit& fit, const char* caller) {
  for (DrawGroup& group : fit.state().all_groups()) {
    if (group.name == "posterior" && group.draws > 0) return std::move(group);
  }
  io::fail(caller, ": this fit has no posterior draws; its groups are ", io::listed(fit.groups()),
           ". Give a fit that mcmc made.");
}

DrawGroup thinned(DrawGroup group, int64_t most) {
  if (most >= group.draws) return group;
  const int64_t step = group.draws / most;
  group.draws = most;
  for (Quantity& quantity : group.quantities) {
    quantity.source = [all = std::move(quantity.source), step](DrawBlock block) {
      block.first_draw *= step;
      block.draws = (block.draws - 1) * step + 1;
      return all(block).slice(1, 0, block.draws, step);
    };
  }
  return group;
}

const Quantity* find_quantity(const DrawGroup& group, const std::string& name) {
  const auto found = std::ranges::find(
      group.quantities, name, [](const Quantity& quantity) { return quantity.variable.name; });
  return found == group.quantities.end() ? nullptr : &*found;
}

at::Tensor take_draws(const DrawGroup& group, const Quantity& quantity, int64_t first,
                      int64_t count) {
  // The end of one chain, whole chains, and the start of another.
  Tensors parts;
  for (int64_t next = first; next < first + count; next += parts.back().size(0)) {
    const int64_t left = first + count - next;
    const int64_t draw = next % group.draws;
    const int64_t chains = draw == 0 ? std::max<int64_t>(left / group.draws, 1) : 1;
    parts.push_back(
        quantity.source({next / group.draws, chains, draw, std::min(left, group.draws - draw)})
            .flatten(0, 1));
  }
  return at::cat(parts).view(joined(count, quantity.variable.shape));
}

Tensors Chunked::compute_small() const {
  std::vector<size_t> order(variables.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return variables[i].size(); });
  Tensors kept(variables.size());
  Tensors targets(variables.size());
  int64_t room = kKeptEntries / (chains * draws);
  for (const size_t i : order) {
    room -= variables[i].size();
    if (room < 0) break;
    kept[i] = allocate(*this, i, chains, draws);
    targets[i] = kept[i].flatten(0, 1);
  }
  // Even with nothing to keep, a mistake should show now.
  fill(*this, 0, std::ranges::any_of(kept, &at::Tensor::defined) ? chains * draws : 1, targets);
  return kept;
}

DrawSource Chunked::source(size_t variable) const {
  return [work = *this, variable](const DrawBlock& block) {
    const c10::InferenceMode ordinary_tensors(false);
    at::Tensor result = allocate(work, variable, block.chains, block.draws);
    const int64_t chains_at_once = block.draws == work.draws ? block.chains : 1;
    Tensors targets(variable + 1);
    for (int64_t chain = 0; chain < block.chains; chain += chains_at_once) {
      targets.back() = result.narrow(0, chain, chains_at_once).flatten(0, 1);
      fill(work, (block.first_chain + chain) * work.draws + block.first_draw,
           chains_at_once * block.draws, targets);
    }
    return result;
  };
}

}  // namespace bayesgpu::workflow
